from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.support.helpers import (
    TINY_OVERRIDES,
    edit_table,
    encode_png,
    raises_pipeline_error,
    read_weight_bytes,
    replace_7z_images,
    snapshot_files,
    train_tiny,
)


def test_matching_run_is_reused_unless_retrain(trained_run):
    initial_files = snapshot_files(trained_run.folder)
    assert train_tiny(num_workers=1, test_sample_fraction=0.5).name == trained_run.name
    retrained_run = train_tiny(retrain=True)
    assert retrained_run.name == f"{trained_run.name}-2"
    assert read_weight_bytes(retrained_run) == read_weight_bytes(trained_run)
    assert snapshot_files(trained_run.folder) == initial_files
    assert train_tiny().name == retrained_run.name


def test_another_seed_shares_the_validation_images(trained_run):
    other = train_tiny(seed=1)
    assert read_weight_bytes(other) != read_weight_bytes(trained_run)
    assert other.validation.labels.equals(trained_run.validation.labels)


def test_changed_labels_or_images_create_a_new_run(trained_run):
    edit_table("input/trainLabels.csv", lambda table: table.assign(label=np.roll(table["label"], 1)))
    with raises_pipeline_error("have changed since"):
        pipeline.predict()
    relabelled = train_tiny()
    replace_7z_images("input/train.7z", _9=encode_png(np.zeros((32, 32, 3), np.uint8)))
    assert len({trained_run.name, relabelled.name, train_tiny().name}) == 3


def test_train_copies_named_runs_and_rejects_invalid_names(trained_run):
    assert read_weight_bytes(train_tiny(name="mine")) == read_weight_bytes(trained_run)
    with raises_pipeline_error("never overwritten"):
        train_tiny(name="MINE", seed=5)
    for name in ("../out", "top", "submission", "a b", ".hidden", "猫" * 80, "\udce9"):
        with raises_pipeline_error("not a valid run name"):
            train_tiny(name=name)


def test_train_rejects_run_as_a_new_name(trained_run):
    for command in (train_tiny, pipeline.quick, pipeline.blend):
        with raises_pipeline_error("use NAME instead of RUN"):
            command(run="mine")
    assert train_tiny(run=trained_run.name).name == train_tiny(run="top").name == trained_run.name


@pytest.mark.parametrize("recipe", ["deep", "deep-classic"])
def test_plateau_schedule_requires_validation(project_directory, recipe):
    with raises_pipeline_error("needs validation"):
        pipeline.train(recipe, validation_fraction=0)


def test_start_from_excludes_parent_training_images_from_validation(trained_run):
    child = train_tiny(start_from=trained_run.name, split_seed=3, num_epochs=1)
    assert set(trained_run.trained_on.index) < set(child.trained_on.index)
    assert 0 < len(child.validation.labels) < 80
    assert not child.validation.labels.index.isin(child.trained_on.index).any()
    assert child.history["training_loss"][1] < trained_run.history["training_loss"][1]
    with raises_pipeline_error("Cannot load the state_dict"):
        train_tiny(start_from=trained_run.name, model={"widths": [8]})


def test_added_images_make_a_run_stale(project_directory):
    labels = Path("input/trainLabels.csv").read_text()
    edit_table("input/trainLabels.csv", lambda table: table[:390])
    train_tiny()
    Path("input/trainLabels.csv").write_text(labels)
    with raises_pipeline_error("have changed"):
        pipeline.predict()


def test_folds_can_start_from_a_run(project_directory):
    folds = train_tiny(start_from=train_tiny(sample_fraction=0.3), folds=2, num_epochs=1)
    assert len(folds.validation.labels) == 400 - 90
    assert pipeline.predict().exists()


def test_start_from_rejects_a_fold_without_validation_images(trained_run):
    with raises_pipeline_error("all the images of a fold"):
        train_tiny(start_from=trained_run, folds=5)


def test_reuse_message_suggests_another_seed(trained_run, capsys):
    train_tiny()
    assert "SEED=43 trains a different one" in capsys.readouterr().out


def test_start_from_uses_the_parents_model(project_directory):
    parent = pipeline.train("small", num_epochs=1)
    assert pipeline.train(start_from=parent, num_epochs=1).metadata.recipe_name == "small"
    assert pipeline.train("fast", start_from=parent, num_epochs=2).recipe.model == parent.recipe.model


def test_repeats_train_a_seed_ensemble(project_directory, capsys):
    run = train_tiny(repeats=2)
    assert "standard deviation" in capsys.readouterr().out
    members = [train_tiny(seed=seed) for seed in (42, 43)]
    assert list(map(read_weight_bytes, run.members)) == list(map(read_weight_bytes, members))
    assert np.allclose(
        pipeline.probabilities(**TINY_OVERRIDES, repeats=2), sum(map(pipeline.probabilities, members)) / 2
    )
