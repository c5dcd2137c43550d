import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.submission.writer import read_submission_metadata
from tests.support.helpers import (
    needs_make,
    raises_pipeline_error,
    read_weight_bytes,
    run_make,
    train_tiny,
    train_until_interrupt,
    write_tiny_config,
)


def test_refit_replays_the_schedule_on_all_images(project_directory):
    original = train_tiny(num_epochs=4, sample_fraction=0.5, schedule={"threshold": 0.9, "patience": 0})
    refit = pipeline.refit(original)
    expected_lrs = original.history["learning_rate"].iloc[: original.result.best_epoch]
    assert expected_lrs.nunique() > 1
    assert np.allclose(refit.history["learning_rate"], expected_lrs)
    assert (len(refit.trained_on), refit.accuracy, refit.temperature) == (400, None, original.temperature)
    assert pipeline.refit(original).name == pipeline.refit().name == refit.name


def test_refit_is_ranked_by_its_original_even_after_that_is_deleted(trained_run):
    refit = pipeline.refit(name="final")
    assert read_submission_metadata(pipeline.predict("top")).run == "final"
    shutil.rmtree(trained_run.folder)
    row = pipeline.compare().loc[refit.name]
    assert (row["accuracy"], row["scores from"]) == (trained_run.accuracy, trained_run.name)


def test_interrupted_refit_resumes_deterministically(trained_run, monkeypatch):
    train_until_interrupt(monkeypatch, 1, pipeline.refit)
    with raises_pipeline_error("is a refit"):
        pipeline.finalize()
    assert read_weight_bytes(pipeline.refit()) == read_weight_bytes(pipeline.refit(trained_run, retrain=True))


@pytest.mark.slow
@needs_make
def test_commands_after_refit_on_a_make_line_use_the_refit(trained_run):
    result = run_make("train", "refit", "predict", "NAME=a", f"CONFIG={write_tiny_config()}")
    assert "Using run deep-refit" in result.stdout, result.stderr


def test_refit_rejects_a_new_class(project_directory):
    labels = pd.read_csv("input/trainLabels.csv")
    labels[labels["label"] != "ring"].to_csv("input/trainLabels.csv", index=False)
    original = train_tiny(allow_unlabelled=True)
    labels.to_csv("input/trainLabels.csv", index=False)
    with raises_pipeline_error("other images or labels"):
        pipeline.refit(original)


def test_refit_of_one_seed_is_not_ranked_by_the_ensembles_score(project_directory):
    ensemble = train_tiny(repeats=2)
    refit = pipeline.refit(ensemble)
    assert refit.scored_run.validation.probabilities.equals(ensemble.members[0].validation.probabilities)


def test_refit_of_a_constant_schedule_ends_at_the_best_epoch(project_directory, monkeypatch):
    monkeypatch.setattr("pipeline.training.trainer.is_best_epoch", lambda checkpoint, _: not checkpoint.best_epoch)
    original = train_tiny(num_epochs=3, resolutions=[], schedule={"kind": "constant"})
    assert len(pipeline.refit(original).history) == 1


def test_seed_applies_to_the_refit_beside_training_settings(trained_run):
    assert pipeline.refit(config=write_tiny_config(), seed=7).recipe.seed == 7
