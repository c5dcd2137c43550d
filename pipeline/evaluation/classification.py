"""Predicted labels, the confusion matrix and summary statistics, always joined by id and class name.

Importing scikit-learn takes longer than `compare` does, so these are computed directly and tested against it.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.utils.files import hash_parts

# Keeps the log loss finite when a probability underflows.
MIN_PROBABILITY = 1e-12


class EvaluationMetrics(BaseModel):
    accuracy: float
    loss: float
    count: int
    # A hash of the ids and labels. Results are comparable only if it is equal.
    images: str


def get_predicted_labels(probabilities: pd.DataFrame) -> pd.Series:
    names = probabilities.columns.to_numpy(object)[probabilities.to_numpy().argmax(axis=1)]
    return pd.Series(names, index=probabilities.index, dtype=object, name="label")


def get_correct_mask(probabilities: pd.DataFrame, labels: pd.Series) -> pd.Series:
    return get_predicted_labels(probabilities.loc[labels.index]) == labels


def get_label_probabilities(probabilities: pd.DataFrame, labels: pd.Series) -> np.ndarray:
    """The probability of each image's label, at least MIN_PROBABILITY."""
    rows, columns = probabilities.index.get_indexer(labels.index), probabilities.columns.get_indexer(pd.Index(labels))
    return probabilities.to_numpy()[rows, columns].clip(MIN_PROBABILITY)


def compute_log_loss(probabilities: pd.DataFrame, labels: pd.Series) -> float:
    return float(-np.log(get_label_probabilities(probabilities, labels)).mean())


def compute_metrics(probabilities: pd.DataFrame, labels: pd.Series) -> EvaluationMetrics:
    return EvaluationMetrics(
        accuracy=get_correct_mask(probabilities, labels).mean(),
        loss=compute_log_loss(probabilities, labels),
        count=len(labels),
        images=hash_parts(repr(sorted(labels.items()))),
    )


def compute_class_accuracy(probabilities: pd.DataFrame, labels: pd.Series) -> pd.Series:
    return get_correct_mask(probabilities, labels).groupby(labels).mean()


def compute_confusion_matrix(probabilities: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Counts, with a row per true class and a column per predicted class."""
    classes = probabilities.columns
    counts = pd.crosstab(labels, get_predicted_labels(probabilities.loc[labels.index]))
    return counts.reindex(index=classes, columns=classes, fill_value=0)


def compute_class_metrics(confusion_matrix: pd.DataFrame) -> pd.DataFrame:
    true_positives = np.diag(confusion_matrix)
    predicted_counts, support = confusion_matrix.sum(), confusion_matrix.sum(axis=1)
    columns = {
        "precision": true_positives / predicted_counts,
        "recall": true_positives / support,
        "f1-score": 2 * true_positives / (predicted_counts + support),
        "support": support,
    }
    return pd.DataFrame(columns).fillna(0).rename_axis("class")


def compute_calibration_curve(probabilities: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Mean confidence, accuracy and image count in ten confidence bins."""
    confidence = probabilities.loc[labels.index].max(axis=1)
    table = pd.DataFrame({"confidence": confidence, "accuracy": get_correct_mask(probabilities, labels)})
    bins = table.groupby((confidence * 10).clip(upper=9).astype(int))
    return bins.mean().assign(count=bins.size())


def get_solution_if_covered(probabilities: pd.DataFrame | None, solution: pd.Series | None) -> pd.Series | None:
    """The answer key, if every id in it has a prediction."""
    if probabilities is None or solution is None or not solution.index.isin(probabilities.index).all():
        return None
    return solution
