import shutil
from pathlib import Path

import numpy as np

import pipeline
from pipeline.runs.store import RunStore
from pipeline.submission.writer import read_submission_metadata
from tests.support.helpers import (
    TINY_OVERRIDES,
    edit_table,
    raises_pipeline_error,
    read_weight_bytes,
    train_tiny,
    train_until_interrupt,
)


def test_resolve_run_precedence(project_directory, capsys):
    def get_selected_name(**settings):
        capsys.readouterr()
        pipeline.predict(**settings)
        return capsys.readouterr().out.split()[2]

    with raises_pipeline_error("Run make train first"):
        pipeline.predict()
    accurate, inaccurate = train_tiny(num_epochs=5), train_tiny(num_epochs=1, learning_rate=1e-6)
    assert get_selected_name() == inaccurate.name
    assert (
        get_selected_name(**TINY_OVERRIDES | {"num_epochs": 5})
        == get_selected_name(run=accurate.name)
        == get_selected_name(run="top")
        == accurate.name
    )
    pipeline.quick(**TINY_OVERRIDES | {"sample_fraction": 0.2})
    assert get_selected_name() == inaccurate.name
    pipeline.predict("top")
    assert "Not ranked" in capsys.readouterr().out
    with raises_pipeline_error("No run matches"):
        pipeline.predict(num_epochs=77)
    with raises_pipeline_error(f"Did you mean {accurate.name}"):
        pipeline.predict(accurate.name + "x")


def test_top_skips_stale_runs_and_ranks_by_accuracy(project_directory):
    accurate, _ = train_tiny(num_epochs=5), train_tiny(validation_fraction=0.5, learning_rate=1e-6)
    assert pipeline.report("top").parent == accurate.folder
    edit_table("input/trainLabels.csv", lambda table: table.assign(label=np.roll(table["label"], 1)))
    current = train_tiny()
    assert pipeline.report("top").parent == current.folder


def test_submission_commands_resolve_the_described_run(trained_run, submission_path):
    pipeline.predict(train_tiny(seed=1))
    assert pipeline.check(**TINY_OVERRIDES).name == f"{trained_run.name}.csv"
    with raises_pipeline_error("preview"):
        pipeline.score(solution="solution.csv", test_sample_fraction=0.5)


def test_runs_that_name_no_existing_blend_are_rejected(trained_run):
    other = train_tiny(seed=1)
    pipeline.predict(pipeline.blend([trained_run, other]))
    for command in (pipeline.predict, pipeline.check, pipeline.report, pipeline.submit, pipeline.load):
        for settings in ({"runs": [other, trained_run]}, {"runs": [trained_run, other], "rule": "fitted"}):
            with raises_pipeline_error("There is no blend"):
                command(**settings)
        with raises_pipeline_error("no run nosuch"):
            command(runs="nosuch")


def test_top_names_a_run_that_it_cannot_rank(trained_run):
    train_tiny(recipe="fast", validation_fraction=0, name="final")
    with raises_pipeline_error("cannot rank final"):
        pipeline.predict("top")


def test_submission_of_a_deleted_run_is_rejected_after_name_reuse(project_directory):
    first = train_tiny(name="a")
    pipeline.predict()
    shutil.rmtree(first.folder)
    train_tiny(name="a", seed=1)
    with raises_pipeline_error("written by an earlier run named a"):
        pipeline.score(run="a", solution="solution.csv")
    with raises_pipeline_error("was deleted"):
        pipeline.predict(first)


def test_predict_after_a_study_uses_its_best_run_or_raises(project_directory):
    Path("s.toml").write_text("[variants.low-lr]\nlearning_rate = 1e-7\n[variants.default]\n")
    pipeline.study("s.toml", **TINY_OVERRIDES)
    best_name = read_submission_metadata(pipeline.predict(**TINY_OVERRIDES)).run
    assert best_name.startswith("s-default")
    with raises_pipeline_error("No run matches"):
        pipeline.predict(**TINY_OVERRIDES, image_size=16)
    train_tiny(name="mine", seed=1)
    pipeline.study("s.toml", **TINY_OVERRIDES)
    with raises_pipeline_error(f"{best_name}, and the last from train or blend is mine"):
        pipeline.predict()
    assert read_submission_metadata(pipeline.predict(study="s.toml")).run == best_name


def test_run_setting_that_cannot_take_effect_is_rejected_before_training(trained_run):
    for command, settings in [
        (train_tiny, {"run": trained_run.name, "num_epochs": 1}),
        (train_tiny, {"run": trained_run.name, "name": "other"}),
        (pipeline.study, {"name": "other"}),
        (pipeline.study, {"run": trained_run.name}),
        (pipeline.blend, {"run": trained_run.name}),
    ]:
        with raises_pipeline_error("(RUN|NAME)="):
            command(**settings)
    assert RunStore(Path("working")).list_names() == [trained_run.name]


def test_train_with_run_resumes_that_run(project_directory, monkeypatch):
    train_until_interrupt(monkeypatch, 1, name="a", seed=5)
    assert read_weight_bytes(pipeline.train(run="a")) == read_weight_bytes(train_tiny(seed=5, retrain=True))


def test_name_and_study_in_config_do_not_block_other_runs(trained_run):
    Path("c.toml").write_text('study = "ladder"')
    assert read_submission_metadata(pipeline.predict(config="c.toml")).run == trained_run.name
    Path("c.toml").write_text('name = "other"')
    assert read_submission_metadata(pipeline.predict(trained_run, config="c.toml")).run == trained_run.name
