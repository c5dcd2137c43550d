"""Compatibility with release 0.1.0, which wrote every file under fixtures/format-1."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import pipeline
from pipeline.runs.run import Run
from tests.support.helpers import ROOT

FIXTURE_DIRECTORY = ROOT / "tests/fixtures/format-1"
RELEASED_RECIPES = tomllib.loads((FIXTURE_DIRECTORY / "recipes.toml").read_text())
RUNS_DIRECTORY = Path("working/runs")


@pytest.fixture(autouse=True)
def released_project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "project"))
    # The fixtures were computed in float32.
    monkeypatch.setattr("pipeline.hardware.device._cpu_has_bfloat16", lambda: False)


def read_metadata(run_name):
    return json.loads((RUNS_DIRECTORY / run_name / "run.json").read_text())


def read_state_dict(run_name):
    return safetensors.numpy.load_file(RUNS_DIRECTORY / run_name / "weights.safetensors")


def read_cached_predictions(run_name):
    with np.load(next((RUNS_DIRECTORY / run_name).glob("test/*/*.npz"))) as arrays:
        return arrays["probabilities"]


def train_stored_recipe(run_name, **settings):
    return pipeline.train(config=RUNS_DIRECTORY / run_name / "recipe.toml", device="cpu", **settings)


@pytest.mark.parametrize("recipe_name", RELEASED_RECIPES)
def test_released_recipe_keeps_its_identity(monkeypatch, recipe_name):
    def interrupt(*_):
        raise KeyboardInterrupt

    recipe = dict(RELEASED_RECIPES[recipe_name])
    expected_identity = recipe.pop("identity")
    monkeypatch.setattr("pipeline.experiments.train_model.train_model", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(recipe_name, name="new", **recipe)
    assert read_metadata("new")["identity"] == expected_identity


@pytest.mark.parametrize(
    ("run_name", "settings"), [("adamw", {}), ("muon", {}), ("folds", {}), ("child", {"start_from": "adamw"})]
)
def test_finished_run_is_reused(run_name, settings):
    for directory in RUNS_DIRECTORY.glob("*-interrupted"):
        shutil.rmtree(directory)
    assert train_stored_recipe(run_name, **settings).name == run_name


def test_stored_recipe_keeps_its_name():
    assert train_stored_recipe("muon", num_epochs=1).name.startswith("fast-")


def test_latest_run_is_read():
    assert pipeline.predict().read_bytes() == (FIXTURE_DIRECTORY / "submissions/blend.csv").read_bytes()
    assert not list(Path("submissions").glob("*backup*"))


def test_stored_run_is_calibrated():
    assert pipeline.compare(["muon"])["loss"]["muon"] < read_metadata("muon")["result"]["validation"]["loss"]


def test_blend_keeps_its_identity():
    assert pipeline.blend(["adamw", "muon"]).name == "blend"


@pytest.mark.parametrize("run_name", ["adamw", "muon", "folds", "child", "blend"])
def test_every_stored_metadata_key_is_read(run_name):
    def assert_contains(actual, expected):
        for key, value in expected.items():
            if isinstance(value, dict):
                assert_contains(actual[key], value)
            else:
                assert actual[key] == value, key

    rewritten = json.loads(Run(RUNS_DIRECTORY / run_name).metadata.model_dump_json())
    assert_contains(rewritten, read_metadata(run_name))


@pytest.mark.parametrize("run_name", ["adamw", "muon", "folds", "blend"])
def test_stored_weights_reproduce_stored_predictions(run_name):
    from_cache = pipeline.probabilities(run_name)
    assert from_cache.to_numpy().argmax(1).tolist() == read_cached_predictions(run_name).argmax(1).tolist()
    for directory in list((RUNS_DIRECTORY / run_name).rglob("test")):
        shutil.rmtree(directory)
    assert np.allclose(pipeline.probabilities(run_name, device="cpu"), from_cache, atol=1e-3)
    expected = Path(f"submissions/{run_name}.csv").read_bytes()
    assert pipeline.predict(run_name).read_bytes() == expected


def test_stored_runs_blend_and_compare():
    expected = (pipeline.probabilities("adamw") + pipeline.probabilities("folds")) / 2
    assert np.allclose(pipeline.probabilities(pipeline.blend(["adamw", "folds"])), expected, atol=1e-6)
    accuracies = pipeline.compare()["accuracy"]
    for run_name in ("adamw", "muon", "folds", "child", "blend"):
        assert accuracies[run_name] == read_metadata(run_name)["result"]["validation"]["accuracy"]


def test_stored_run_renders_a_report():
    best_epoch = read_metadata("adamw")["result"]["kept_epoch"]
    assert f"epoch {best_epoch} of 4" in pipeline.report("adamw").read_text("utf-8")


@pytest.mark.parametrize("run_name", ["adamw", "muon"])
def test_checkpoint_resumes_to_the_released_weights(capsys, run_name):
    resumed = train_stored_recipe(run_name)
    assert resumed.name == f"{run_name}-interrupted"
    assert capsys.readouterr().out.count("Epoch ") == 2
    actual, expected = read_state_dict(resumed.name), read_state_dict(run_name)
    assert actual.keys() == expected.keys()
    for key in expected:
        assert np.allclose(actual[key], expected[key], atol=2e-3), key
    expected_history = pd.read_csv(RUNS_DIRECTORY / run_name / "history.csv", index_col="epoch")
    assert np.allclose(resumed.history.drop(columns="seconds"), expected_history.drop(columns="seconds"), atol=2e-3)
