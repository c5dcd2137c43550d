"""Confidence intervals and significance tests."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from pipeline.evaluation.classification import get_correct_mask
from pipeline.evaluation.metrics import METRICS, Metric

Z_95 = NormalDist().inv_cdf(0.975)
SIGNIFICANCE_LEVEL = 0.05
BOOTSTRAP_SAMPLES = 100


def compute_wilson_interval(accuracy: float, image_count: int) -> tuple[float, float]:
    """The 95% Wilson score interval, which remains valid for small samples and near 100%."""
    z_squared_over_n = Z_95**2 / image_count
    center = accuracy + z_squared_over_n / 2
    half_width = math.sqrt(z_squared_over_n * accuracy * (1 - accuracy) + z_squared_over_n**2 / 4)
    scale = 1 + z_squared_over_n
    return max(0, (center - half_width) / scale), min(1, (center + half_width) / scale)


def compute_mcnemar_p_value(first_correct: pd.Series, second_correct: pd.Series) -> float:
    """McNemar's exact two-sided test, on the ids that both boolean series have."""
    first, second = first_correct.align(second_correct, join="inner")
    first_only, second_only = int((first & ~second).sum()), int((~first & second).sum())
    discordant_count, k = first_only + second_only, np.arange(min(first_only, second_only))
    log_binomials = np.cumsum([0, *np.log((discordant_count - k) / (k + 1))])
    return min(1.0, 2 * float(np.exp(log_binomials - discordant_count * math.log(2)).sum()))


def compute_score_interval(metric: Metric, probabilities: pd.DataFrame, labels: pd.Series) -> tuple[float, float]:
    """A 95% interval: Wilson's for accuracy, and otherwise from the bootstrap standard error."""
    score = metric.compute(probabilities, labels)
    if metric is METRICS["accuracy"]:
        return compute_wilson_interval(score, len(labels))
    half_width = Z_95 * _bootstrap_scores(metric, probabilities, labels).std()
    return score - half_width, score + half_width


def compute_paired_p_value(
    metric: Metric, first: Sequence[pd.DataFrame], second: Sequence[pd.DataFrame], labels: pd.Series
) -> float:
    """Whether two groups of predictions differ in their mean score: McNemar's test, or a paired bootstrap."""
    if metric is METRICS["accuracy"]:
        counts = [sum(get_correct_mask(table, labels).astype(int) for table in group) for group in (first, second)]
        difference = pd.Series(counts[0] - counts[1])
        return compute_mcnemar_p_value(difference > 0, difference < 0)
    scores = [
        np.mean([_bootstrap_scores(metric, table, labels) for table in group], axis=0) for group in (first, second)
    ]
    differences = scores[0] - scores[1]
    return 2 * NormalDist().cdf(-abs(differences.mean()) / max(differences.std(), 1e-12))


def _bootstrap_scores(metric: Metric, probabilities: pd.DataFrame, labels: pd.Series) -> np.ndarray:
    """The resamples depend only on the number of labels, so scores for the same labels are paired."""
    probabilities = probabilities.loc[labels.index]
    resamples = np.random.default_rng(0).integers(len(labels), size=(BOOTSTRAP_SAMPLES, len(labels)))
    return np.array(
        [
            metric.compute(*(table.iloc[rows].reset_index(drop=True) for table in (probabilities, labels)))
            for rows in resamples
        ]  # type: ignore[arg-type]
    )


def compute_welch_p_value(first: pd.Series, second: pd.Series) -> float:
    from scipy.stats import ttest_ind_from_stats

    statistics = [value for sample in (first, second) for value in (sample.mean(), sample.std(), len(sample))]
    return float(ttest_ind_from_stats(*statistics, equal_var=False).pvalue)
