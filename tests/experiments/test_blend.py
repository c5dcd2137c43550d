import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import pipeline
from pipeline.data.competition import Competition
from pipeline.experiments.predict_run import predict_pixels, read_cached_predictions
from pipeline.experiments.runtime import Runtime
from tests.support.helpers import TINY_OVERRIDES, edit_table, raises_pipeline_error, train_tiny


def read_test_pixels():
    return np.stack([image for image, _ in pipeline.dataset("test")])


def test_folds_validate_each_image_out_of_fold(project_directory, capsys):
    run = train_tiny(folds=3)
    probabilities, labels = run.validation
    assert len(labels) == len(run.trained_on) == 400
    assert "standard deviation" in capsys.readouterr().out
    for fold in run.members:
        validation_ids = labels.index.difference(fold.training_labels.index)
        assert np.allclose(probabilities.loc[validation_ids], fold.validation.probabilities.loc[validation_ids])
    members = [predict_pixels(fold, read_test_pixels(), Runtime()) for fold in run.members]
    assert np.allclose(pipeline.probabilities(), sum(members) / 3, atol=1e-6)
    assert pipeline.check(pipeline.predict())


def test_blend_averages_members_and_survives_their_deletion(trained_run):
    other = train_tiny(seed=1)
    expected = (pipeline.probabilities(trained_run) + pipeline.probabilities(other)) / 2
    blend = pipeline.blend([trained_run, other])
    assert pipeline.blend([trained_run, other]).name == blend.name
    shutil.rmtree(trained_run.folder)
    assert np.allclose(pipeline.probabilities(), expected)
    assert pipeline.load(blend)(torch.zeros(1, 3, 32, 32)).exp().sum().item() == pytest.approx(1)
    assert blend.name in pipeline.compare().index


def test_blend_validates_only_on_images_that_no_member_trained_on(trained_run):
    other = train_tiny(split_seed=1)
    blend = pipeline.blend([trained_run, other])
    training_ids = set(trained_run.trained_on.index) | set(other.trained_on.index)
    assert 0 < len(blend.validation.labels) == 400 - len(training_ids)
    assert training_ids.isdisjoint(pipeline.probabilities(blend, part="validation").index)
    full_data_run = train_tiny(recipe="fast", validation_fraction=0)
    assert pipeline.blend([trained_run, full_data_run]).accuracy is None
    with raises_pipeline_error("no member trained on"):
        pipeline.blend([trained_run, full_data_run], rule="fitted")


def test_blend_rejects_runs_with_other_labels(trained_run):
    edit_table("input/trainLabels.csv", lambda table: table.assign(label=np.roll(table["label"], 1)))
    with raises_pipeline_error("same data"):
        pipeline.blend([trained_run, train_tiny()])
    with raises_pipeline_error("two or more"):
        pipeline.blend([trained_run, trained_run])


def test_cascade_predicts_with_second_member_only_below_threshold(trained_run):
    cascade = pipeline.blend([trained_run, train_tiny(num_epochs=4)], rule="cascade")
    pipeline.predict()
    competition = Competition(Path("input"), Path("working/cache"))
    first, second = (read_cached_predictions(member, competition) for member in cascade.members)
    assert set(second.index) == set(first.index[first.max(axis=1) < cascade.metadata.ensemble.threshold])
    assert 0 < len(second) < 120


def test_predict_with_runs_selects_their_blend(project_directory, capsys):
    runs = [train_tiny().name, train_tiny(seed=1).name]
    blend = pipeline.blend(runs)
    pipeline.predict(runs=runs, **TINY_OVERRIDES)
    assert f"Using run {blend.name}" in capsys.readouterr().out
