import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.evaluation.calibration import apply_temperature, fit_temperature
from tests.support.helpers import train_tiny


def sample_calibrated_predictions(image_count, seed):
    generator = np.random.default_rng(seed)
    probabilities = pd.DataFrame(torch.tensor(3 * generator.normal(size=(image_count, 5))).softmax(1).numpy())
    labels = (probabilities.cumsum(axis=1).to_numpy() > generator.random((image_count, 1))).argmax(1)
    return probabilities, pd.Series(labels)


@given(st.floats(0.5, 3), st.integers(0, 9))
def test_fit_recovers_the_temperature(temperature, seed):
    probabilities, labels = sample_calibrated_predictions(4000, seed)
    distorted = apply_temperature(probabilities, 1 / temperature)
    assert fit_temperature(distorted, labels) == pytest.approx(temperature, rel=0.07)


@given(st.floats(0.05, 20), st.integers(0, 9))
def test_temperature_preserves_predictions(temperature, seed):
    probabilities, _ = sample_calibrated_predictions(200, seed)
    scaled = apply_temperature(probabilities.astype(np.float32), temperature)
    assert np.allclose(scaled.sum(axis=1), 1)
    assert scaled.idxmax(axis=1).equals(probabilities.idxmax(axis=1))


def test_prior_bounds_confidence_for_a_small_sample():
    probabilities = pd.DataFrame([[0.7, 0.3]] * 4)
    assert apply_temperature(probabilities, fit_temperature(probabilities, pd.Series([0] * 4)))[0].max() < 0.9


@pytest.mark.parametrize("validation_fraction", [0.2, 0])
def test_confidence_matches_accuracy_despite_label_smoothing(project_directory, validation_fraction):
    train_tiny(recipe="fast", num_epochs=4, validation_fraction=validation_fraction)
    pipeline.predict()
    confidence = pipeline.probabilities().max(axis=1).mean()
    assert confidence == pytest.approx(pipeline.score(solution="solution.csv"), abs=0.12)
