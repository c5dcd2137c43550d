"""The competition metrics. A new one gets a name in `MetricName` and an entry in METRICS."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.ids import sort_naturally
from pipeline.evaluation.classification import compute_log_loss, get_correct_mask


class Metric(NamedTuple):
    title: str
    compute: Callable[[pd.DataFrame, pd.Series], float]
    # 1 if a higher score is better, and -1 otherwise.
    sign: int = 1

    def format_score(self, score: float) -> str:
        return f"{score:.2%}" if self.title == "accuracy" else f"{score:.4f}"


def _compute_accuracy(probabilities: pd.DataFrame, labels: pd.Series) -> float:
    return float(get_correct_mask(probabilities, labels).mean())


def _get_class_indices(probabilities: pd.DataFrame, labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and true class indices, with numbered classes in numeric order."""
    classes = probabilities.columns
    classes = (
        pd.Index(sort_naturally(classes))
        if all(isinstance(name, str) and name.isdigit() for name in classes)
        else classes
    )
    return probabilities.loc[labels.index, classes].to_numpy(), classes.get_indexer(pd.Index(labels))


def _compute_roc_auc(probabilities: pd.DataFrame, labels: pd.Series) -> float:
    """The mean one-vs-rest area over the classes that occur."""
    from sklearn.metrics import roc_auc_score

    values, targets = _get_class_indices(probabilities, labels)
    present = np.unique(targets)
    return (
        float(np.mean([roc_auc_score(targets == index, values[:, index]) for index in present]))
        if len(present) > 1
        else 0.5
    )


def _compute_f1(probabilities: pd.DataFrame, labels: pd.Series, average: str) -> float:
    from sklearn.metrics import f1_score

    values, targets = _get_class_indices(probabilities, labels)
    return float(f1_score(targets, values.argmax(1), average=average, zero_division=0))


def _compute_quadratic_kappa(probabilities: pd.DataFrame, labels: pd.Series) -> float:
    from sklearn.metrics import cohen_kappa_score

    values, targets = _get_class_indices(probabilities, labels)
    kappa = cohen_kappa_score(targets, values.argmax(1), labels=range(values.shape[1]), weights="quadratic")
    return float(np.nan_to_num(kappa))


METRICS = {
    "accuracy": Metric("accuracy", _compute_accuracy),
    "log_loss": Metric("log loss", compute_log_loss, sign=-1),
    "roc_auc": Metric("ROC AUC", _compute_roc_auc),
    "micro_f1": Metric("micro F1", partial(_compute_f1, average="micro")),
    "macro_f1": Metric("macro F1", partial(_compute_f1, average="macro")),
    "quadratic_kappa": Metric("quadratic kappa", _compute_quadratic_kappa),
}
