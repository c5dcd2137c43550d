import os

# Tests run in parallel processes, where OpenMP threads would contend for cores.
os.environ["OMP_NUM_THREADS"] = "1"

import shutil

import pytest
import torch
from hypothesis import settings

import pipeline
import pipeline.commands.report  # binds the real write_report before it is stubbed
from pipeline.config.settings import SETTING_FIELDS
from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes
from tests.support.helpers import train_tiny

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
for variable in [*map(str.upper, SETTING_FIELDS), "MAKEFLAGS", "MAKELEVEL"]:
    os.environ.pop(variable, None)


@pytest.fixture(autouse=True)
def stub_reports(request, monkeypatch):
    """Rendering a report takes longer than training the tiny model."""
    if not request.node.get_closest_marker("report"):
        monkeypatch.setattr("pipeline.experiments.report_run.write_report", lambda *_: None)
        monkeypatch.setattr("pipeline.experiments.monitoring.plot_history", lambda *_: None)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def competition_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("competition")
    write_competition(directory, "kaggle", generate_shapes(400, seed=1), generate_shapes(120, seed=2), compress=True)
    (directory / "origin.txt").unlink()
    return directory


@pytest.fixture
def project_directory(competition_directory, tmp_path, monkeypatch):
    """The current directory, with a space in its name, and Kaggle's four files in input/."""
    directory = tmp_path / "my project"
    shutil.copytree(competition_directory, directory / "input")
    (directory / "input/solution.csv").rename(directory / "solution.csv")
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def trained_run(project_directory):
    return train_tiny()


@pytest.fixture
def submission_path(trained_run):
    return pipeline.predict()
