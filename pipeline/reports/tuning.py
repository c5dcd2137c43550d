"""The report of tune: a table, a plot and a significance test."""

from pathlib import Path

import pandas as pd

from pipeline.evaluation.metrics import METRICS
from pipeline.evaluation.statistics import compute_paired_p_value
from pipeline.reports.charts import plot_trials
from pipeline.reports.pages import write_csv
from pipeline.reports.text import format_significance
from pipeline.runs.run import LabelledProbabilities, Run
from pipeline.utils.files import write_atomic


def write_trial_report(directory: Path, trials: pd.DataFrame, baseline: Run) -> None:
    write_csv(directory / "trials.csv", trials)
    title = METRICS[baseline.metadata.metric].title
    write_atomic(directory / "trials.png", plot_trials(trials, baseline.compute_score(), title))


def format_tuning_conclusion(
    metric_name: str, best_name: str, baseline: LabelledProbabilities, best: LabelledProbabilities, trial_count: int
) -> str:
    metric = METRICS[metric_name]
    baseline_score, best_score = metric.compute(*baseline), metric.compute(*best)
    baseline_text = f"the baseline's {metric.format_score(baseline_score)} on {len(best.labels):,} held-out images"
    if best_score == baseline_score:
        return f"No trial's {metric.title} was better than {baseline_text}."
    p_value = compute_paired_p_value(metric, [best.probabilities], [baseline.probabilities], best.labels)
    # Bonferroni: the maximum over `trial_count` trials is biased upwards.
    significance = format_significance(metric, best_score - baseline_score, min(1, p_value * trial_count))
    return (
        f"The best is {best_name}: its {metric.title} is {metric.format_score(best_score)}, against {baseline_text}. "
        f"Corrected for {trial_count} trials, the gain is {significance}."
    )
