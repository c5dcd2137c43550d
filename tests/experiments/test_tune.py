import tomllib
from pathlib import Path

import pandas as pd
import pytest
from torch import nn

import pipeline
from pipeline.config.catalog import build_recipe
from pipeline.config.loading import flatten_config
from pipeline.config.overrides import nest_dotted_keys
from pipeline.config.search_space import load_search_space
from pipeline.runs.store import RunStore
from tests.support.helpers import (
    TINY_OVERRIDES,
    needs_posix,
    raises_pipeline_error,
    start_cli_process,
    train_tiny,
    train_until_interrupt,
    write_tiny_config,
)

pytest.importorskip("optuna")
SETTINGS = TINY_OVERRIDES | {"model": {"widths": [8], "depth": 1}, "sample_fraction": 0.3, "num_epochs": 3, "trials": 6}


def read_trials(recipe_path):
    return pd.read_csv(recipe_path.with_name("trials.csv"), index_col="trial").drop(columns="seconds")


@pytest.mark.slow
def test_search_prunes_resumes_and_writes_a_recipe(project_directory, monkeypatch, capsys):
    Path("space.toml").write_text(
        "learning_rate = { low = 1e-4, high = 0.1, log = true }\naugmentation.cutout = [0, 4]"
    )
    settings = SETTINGS | {"search_space": "space.toml", "learning_rate": 1e-5, "seed": 3}
    expected = read_trials(pipeline.tune(**settings, working_dir="reference"))
    for epoch_count in (5, 2, 2):
        train_until_interrupt(monkeypatch, epoch_count, pipeline.tune, **settings)
    recipe_path = pipeline.tune(**settings)
    assert read_trials(recipe_path).equals(expected)
    assert set(expected["state"]) == {"complete", "pruned"}
    assert "on 150 held-out images. Corrected for 6 trials" in capsys.readouterr().out
    assert RunStore(Path("working")).list_names() == []
    run = pipeline.train(config=recipe_path)
    best = expected.sort_values(["final_score", "score"], kind="stable", ascending=False).iloc[0]
    assert (run.recipe.learning_rate, len(run.split)) == (best["learning_rate"], 400)


@pytest.mark.slow
@needs_posix
def test_search_resumes_after_sigkill(project_directory):
    config = write_tiny_config(**SETTINGS | {"trials": 3})
    process = start_cli_process("tune", "--config", config, until="Trial 1")
    process.kill()
    process.communicate()
    assert read_trials(pipeline.tune(config=config)).index.tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", ["deep", "fast", "basic", "pooled", "transfer"])
def test_default_search_space_is_valid(name):
    space = load_search_space(None, build_recipe(name, {}))
    for key, values in space.items():
        bounds = values if isinstance(values, list) else [values.low, values.high]
        for value in bounds if isinstance(values, list) or not values.is_integer else map(round, bounds):
            assert dict(flatten_config(build_recipe(name, nest_dotted_keys({key: value})).model_dump()))[key] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimizer.decay = [1, 2]", "no setting optimizer.decay"),
        ("label_smoothing = { low = 0, high = 2 }", "not allowed"),
        ("learning_rate = { low = 0, high = 1, log = true }", "not a valid range"),
        ("learning_rate = 0.1", "not a valid range"),
        ("split_seed = [1, 2]", "same for every trial"),
    ],
)
def test_invalid_search_space_fails_before_training(project_directory, text, message):
    Path("space.toml").write_text(text)
    with raises_pipeline_error(message):
        pipeline.tune(**SETTINGS, search_space="space.toml")
    assert not Path("working/tuning").exists()


def build_linear_model(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, num_classes))


def test_tuned_recipe_has_all_images_the_factory_and_values_within_bounds(project_directory):
    Path("space.toml").write_text("optimizer.second_momentum = { low = 0.9996, high = 0.9999 }")
    path = pipeline.tune("small", model_factory=build_linear_model, search_space="space.toml", trials=2, num_epochs=1)
    assert read_trials(path)["optimizer.second_momentum"].between(0.9996, 0.9999).all()
    config = tomllib.loads(path.read_text())
    assert (config["sample_fraction"], config["model_factory"]) == (1, f"{__name__}:build_linear_model")


def test_tuned_recipe_keeps_the_named_recipe_of_start_from(project_directory):
    parent = train_tiny(recipe="fast", num_epochs=1)
    path = pipeline.tune(start_from=parent, trials=2, num_epochs=1)
    assert tomllib.loads(path.read_text())["recipe"] == "fast"
    with raises_pipeline_error("one validation split"):
        pipeline.tune(start_from=pipeline.refit(parent))


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
def test_trial_with_an_unbuildable_model_is_pruned(project_directory):
    Path("space.toml").write_text("model.stages = [[[4], [4], [4], [4], [4], [4], [4], [4]], [[4]]]")
    path = pipeline.tune("small", search_space="space.toml", trials=5, num_epochs=1)
    assert set(read_trials(path)["state"]) == {"complete", "pruned"}
