import signal

import pytest

import pipeline
from pipeline.runs.run import Run
from tests.support.helpers import (
    flip_byte,
    needs_posix,
    raises_pipeline_error,
    read_weight_bytes,
    start_cli_process,
    train_tiny,
    train_until_interrupt,
    write_tiny_config,
)

RESUME_SETTINGS = {
    "plateau": {"schedule": {"threshold": 0.9}},
    "muon": {"recipe": "fast", "validation_fraction": 0},
    "sgd": {"recipe": "pooled", "model": {"stages": [[8]]}, "augmentation": {"mixup": 0.2, "cutmix": 1}},
    "folds": {"folds": 2},
}


@pytest.mark.parametrize("kind", RESUME_SETTINGS)
def test_resume_is_bitwise_deterministic(project_directory, monkeypatch, capsys, kind):
    settings = RESUME_SETTINGS[kind] | {"num_epochs": 4, "sample_fraction": 0.4}
    train_until_interrupt(monkeypatch, 6 if kind == "folds" else 2, **settings)
    with raises_pipeline_error("unfinished"):
        pipeline.predict(run=next(project_directory.glob("working/runs/[a-z]*")).name)
    capsys.readouterr()
    resumed = train_tiny(**settings)
    assert capsys.readouterr().out.count("Epoch ") == 2
    assert pipeline.probabilities(resumed).equals(pipeline.probabilities(train_tiny(**settings, retrain=True)))


def test_time_budget_plan_is_kept_on_resume(project_directory, monkeypatch):
    monkeypatch.setattr("pipeline.training.time_budget._measure_median_seconds", lambda *_: 1.0)
    directory = train_until_interrupt(monkeypatch, minutes=1).parent
    plan = Run(directory).metadata.plan
    monkeypatch.setattr("pipeline.training.time_budget._measure_median_seconds", lambda *_: 0.1)
    assert train_tiny(minutes=1).metadata.plan == plan


def test_interrupted_retrain_is_resumed(trained_run, monkeypatch):
    train_until_interrupt(monkeypatch, 1, retrain=True)
    assert train_tiny(retrain=True).name == f"{trained_run.name}-2"


def test_corrupt_checkpoint_restarts_training(trained_run, monkeypatch, capsys):
    flip_byte(train_until_interrupt(monkeypatch, 1, retrain=True))
    assert read_weight_bytes(train_tiny()) == read_weight_bytes(trained_run)
    assert "restarts" in capsys.readouterr().out


@pytest.mark.slow
@needs_posix
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_resume_after_signal_is_bitwise_deterministic(project_directory, signal_name):
    process = start_cli_process("train", "--config", write_tiny_config(num_epochs=4), until="Epoch 1")
    process.send_signal(getattr(signal, signal_name))
    assert "Traceback" not in process.communicate()[1]
    assert read_weight_bytes(train_tiny(num_epochs=4)) == read_weight_bytes(train_tiny(num_epochs=4, retrain=True))
