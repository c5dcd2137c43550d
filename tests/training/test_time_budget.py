import pytest

import pipeline
from tests.support.helpers import TINY_OVERRIDES, raises_pipeline_error, train_tiny


def test_insufficient_time_budget_raises(project_directory):
    with raises_pipeline_error("Raise MINUTES"):
        train_tiny(minutes=0.01)


def test_time_budget_determines_the_plan(project_directory, monkeypatch):
    monkeypatch.setattr("pipeline.training.time_budget._measure_median_seconds", lambda *_: 10.0)  # a step of 20 images
    settings = TINY_OVERRIDES | {
        "recipe": "fast",
        "validation_fraction": 0,
        "resolutions": [],
        "selection": {"keep": 1},
    }
    for minutes in (4, 10):
        plan = pipeline.train(**settings, minutes=minutes).metadata.plan
        assert sum(epoch.images for epoch in plan) / 2 == pytest.approx(60 * minutes, rel=0.1)
