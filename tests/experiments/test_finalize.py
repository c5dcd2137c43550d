from unittest.mock import Mock

import pytest
import torch

import pipeline
from pipeline.runs.run import Run
from pipeline.runs.weights import read_state_dict
from pipeline.submission.writer import read_submission_metadata
from pipeline.training.checkpoint import load_checkpoint
from tests.support.helpers import raises_pipeline_error, train_tiny, train_until_interrupt


def test_finalize_keeps_the_best_epoch_and_survives_an_interruption(project_directory, monkeypatch):
    checkpoint = load_checkpoint(train_until_interrupt(monkeypatch, 2, num_epochs=5, resolutions=[], name="a"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "save_result", Mock(side_effect=KeyboardInterrupt))
        pipeline.finalize()
    run = pipeline.finalize("a")
    torch.testing.assert_close(
        read_state_dict(run), {key: value.cpu() for key, value in checkpoint.best_state_dict.items()}
    )
    assert len(run.history) == 2
    assert read_submission_metadata(pipeline.predict()).run == "a"
    assert len(train_tiny(num_epochs=5, resolutions=[]).history) == 5


def test_run_without_a_full_resolution_epoch_keeps_its_last(project_directory, monkeypatch):
    train_until_interrupt(monkeypatch, 1, num_epochs=5)
    assert pipeline.finalize().result.best_epoch == 1
    with raises_pipeline_error("no unfinished run"):
        pipeline.finalize()


def test_compare_reports_an_interrupted_ensemble_as_unfinished(trained_run, monkeypatch, capsys):
    train_until_interrupt(monkeypatch, 1, repeats=2, name="seeds")
    assert pipeline.compare().index.tolist() == [trained_run.name]
    assert "corrupt" not in "".join(capsys.readouterr())
