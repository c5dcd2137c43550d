"""Combining the probabilities of member runs, and fitting the combination."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.evaluation.classification import get_correct_mask, get_label_probabilities
from pipeline.evaluation.metrics import METRICS, Metric

# Half of the 0.1 points that a cascade may lose, since its threshold is fitted on a sample.
CASCADE_TOLERANCE = 0.0005
CROSS_VALIDATION_FOLDS = 5
EM_ITERATIONS = 200
HILL_CLIMBING_STEPS = (0.5, 0.25, 0.25, 0.1, 0.1, 0.05)
# Maximum likelihood is optimal for log loss, and less noisy than a direct search for accuracy.
LIKELIHOOD_METRICS = ("accuracy", "micro_f1", "log_loss")


class EnsembleConfig(BaseModel):
    """How the runs in members/1, members/2, ... are combined."""

    kind: Literal["folds", "seeds", "mean", "fitted", "cascade"]
    members: list[str] = Field(min_length=2)
    weights: list[float]
    threshold: float = 0
    # Whether the members are calibrated before they are combined. In format 1 the result is calibrated instead.
    calibrated: bool = False

    @classmethod
    def create_uniform(cls, kind: Any, members: list[str]) -> "EnsembleConfig":
        return cls(kind=kind, members=members, weights=[1 / len(members)] * len(members), calibrated=True)

    def compute_member_weights(self, first_confidence: Any) -> list[Any]:
        """Each member's per-image weight, given the first member's top probability as an array or a tensor."""
        if self.kind == "cascade":
            return [first_confidence >= self.threshold, first_confidence < self.threshold]
        return [0 * first_confidence + weight for weight in self.weights]


def combine_probabilities(
    config: EnsembleConfig, ids: pd.Index, predict_member: Callable[[int, pd.Index], pd.DataFrame]
) -> pd.DataFrame:
    """`predict_member(member_index, ids)` is called only for the ids where that member has weight."""
    first = predict_member(0, ids)
    weights = config.compute_member_weights(first.to_numpy().max(axis=1, keepdims=True))
    combined = first.to_numpy() * weights[0]
    for member_index, weight in enumerate(weights[1:], start=1):
        if (mask := weight[:, 0] > 0).any():
            combined[mask] += predict_member(member_index, ids[mask])[first.columns].to_numpy() * weight[mask]
    return pd.DataFrame(combined, index=ids, columns=first.columns)


def fit_ensemble(
    config: EnsembleConfig, members: Sequence[pd.DataFrame], labels: pd.Series, metric_name: str = "accuracy"
) -> tuple[EnsembleConfig, pd.DataFrame]:
    """The configuration fitted on all of `labels`, and cross-validated probabilities for them."""
    folds = labels.groupby(labels).cumcount().to_numpy() % CROSS_VALIDATION_FOLDS
    out_of_fold = [
        combine_probabilities(
            _fit_parameters(config, members, labels[folds != fold], metric_name),
            labels.index[folds == fold],
            lambda member_index, ids: members[member_index].loc[ids],
        )
        for fold in np.unique(folds)
    ]
    return _fit_parameters(config, members, labels, metric_name), pd.concat(out_of_fold).loc[labels.index]


def _fit_parameters(
    config: EnsembleConfig, members: Sequence[pd.DataFrame], labels: pd.Series, metric_name: str
) -> EnsembleConfig:
    if labels.empty:
        return config
    if config.kind == "fitted":
        weights = _fit_mixture_weights(members, labels)
        if metric_name not in LIKELIHOOD_METRICS:
            weights = _refine_weights(weights, members, labels, METRICS[metric_name])
        return config.model_copy(update={"weights": weights})
    if config.kind == "cascade":
        return config.model_copy(update={"threshold": _fit_cascade_threshold(members[0], members[1], labels)})
    return config


def _fit_mixture_weights(members: Sequence[pd.DataFrame], labels: pd.Series) -> list[float]:
    """Maximum-likelihood weights, by expectation-maximisation."""
    likelihoods = np.stack([get_label_probabilities(member, labels) for member in members], axis=1).astype(float)
    weights = np.full(len(members), 1 / len(members))
    for _ in range(EM_ITERATIONS):
        joint = likelihoods * weights
        weights = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    return [float(weight) for weight in weights]


def _refine_weights(
    weights: list[float], members: Sequence[pd.DataFrame], labels: pd.Series, metric: Metric
) -> list[float]:
    """Hill climbing: move towards one member at a time while the metric improves."""
    tables = [member.loc[labels.index, members[0].columns] for member in members]

    def compute_objective(candidate: np.ndarray) -> float:
        combined = reduce(pd.DataFrame.add, (table * weight for table, weight in zip(tables, candidate, strict=True)))
        return metric.sign * metric.compute(combined, labels)

    best = np.array(weights)
    for step in HILL_CLIMBING_STEPS:
        best = max([best, *((1 - step) * best + step * np.eye(len(members)))], key=compute_objective)
    return best.tolist()


def _fit_cascade_threshold(first: pd.DataFrame, second: pd.DataFrame, labels: pd.Series) -> float:
    """The lowest threshold whose accuracy loss is within CASCADE_TOLERANCE."""
    confidence = first.loc[labels.index].max(axis=1)
    gain = get_correct_mask(second, labels).astype(int) - get_correct_mask(first, labels).astype(int)
    loss_by_threshold = gain.groupby(confidence).sum().iloc[::-1].cumsum()
    thresholds = loss_by_threshold.index[loss_by_threshold <= CASCADE_TOLERANCE * len(labels)]
    return float(thresholds.min()) if len(thresholds) else 2.0  # above 1: every image goes to the second member
