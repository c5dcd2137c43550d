"""Detecting probable label errors from calibrated held-out probabilities."""

import pandas as pd

from pipeline.evaluation.classification import get_label_probabilities, get_predicted_labels

MIN_CONFIDENCE = 0.9


def find_label_errors(probabilities: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Images for which another class than the label has at least MIN_CONFIDENCE, by decreasing margin."""
    probabilities = probabilities.loc[labels.index]
    predictions, confidence = get_predicted_labels(probabilities), probabilities.max(axis=1)
    margin = confidence - get_label_probabilities(probabilities, labels)
    table = pd.DataFrame({"label": labels, "suggested": predictions, "confidence": confidence, "margin": margin})
    return table[(predictions != labels) & (confidence >= MIN_CONFIDENCE)].sort_values("margin", ascending=False)
