"""Temperature scaling (Guo et al., 2017) of stored probabilities. It never changes the predicted class."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.evaluation.classification import MIN_PROBABILITY, get_correct_mask

TEMPERATURE_BOUNDS = (0.05, 20.0)
# The weight of the prior on log(temperature), which matters only for a few dozen images.
PRIOR_PRECISION = 2.0
BISECTION_STEPS = 16
# The margin that calibrates a fully trained model on CIFAR-10.
REFERENCE_MARGIN, REFERENCE_IMAGE_COUNT, MAX_MARGIN = 0.035, 45_000, 0.1


def apply_temperature(probabilities: pd.DataFrame, temperature: float) -> pd.DataFrame:
    """In float64, so that rounding creates no ties."""
    scaled = _compute_softmax(_compute_logits(probabilities) / temperature)
    return pd.DataFrame(scaled, index=probabilities.index, columns=probabilities.columns)


def fit_temperature(probabilities: pd.DataFrame, labels: pd.Series, prior: float = 1) -> float:
    """Minimise the log loss on held-out images, with a log-normal prior around `prior`."""
    logits = _compute_logits(probabilities.loc[labels.index])
    label_logit_sum = logits[np.arange(len(labels)), probabilities.columns.get_indexer(pd.Index(labels))].sum()

    def compute_derivative(temperature: float) -> float:
        expected_logit_sum = (_compute_softmax(logits / temperature) * logits).sum()
        return (label_logit_sum - expected_logit_sum) / temperature + PRIOR_PRECISION * math.log(temperature / prior)

    return _find_root(compute_derivative)


def estimate_temperature_from_training(
    probabilities: pd.DataFrame, labels: pd.Series, training_image_count: int, label_smoothing: float
) -> float:
    """Make the mean confidence on a sample of the training images equal their accuracy minus an overfitting margin."""
    logits, accuracy = _compute_logits(probabilities), get_correct_mask(probabilities, labels).mean()
    margin = min(REFERENCE_MARGIN * (REFERENCE_IMAGE_COUNT / training_image_count) ** (1 / 3), MAX_MARGIN) * accuracy**2
    temperature = _find_root(lambda value: accuracy - margin - _compute_softmax(logits / value).max(axis=1).mean())
    return temperature if label_smoothing else max(1, temperature)  # plain cross-entropy is not underconfident


def estimate_temperature_from_smoothing(label_smoothing: float, num_classes: int) -> float:
    """Scale the logit gap of the smoothed target to that of a confident, calibrated model."""
    if not label_smoothing:
        return 1
    return min(1, math.log(1 + num_classes * (1 - label_smoothing) / label_smoothing) / (math.log(num_classes) + 4.7))


def _find_root(increasing_function: Callable[[float], float]) -> float:
    """Bisection on a logarithmic scale; importing SciPy would take longer."""
    low, high = TEMPERATURE_BOUNDS
    for _ in range(BISECTION_STEPS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if increasing_function(middle) > 0 else (middle, high)
    return middle


def _compute_logits(probabilities: pd.DataFrame) -> np.ndarray:
    return np.log(np.ascontiguousarray(probabilities, np.float64).clip(MIN_PROBABILITY))  # sums depend on the layout


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
