"""comparison.html and comparison.csv."""

from pathlib import Path

import pandas as pd

from pipeline.evaluation.metrics import Metric
from pipeline.evaluation.statistics import compute_score_interval
from pipeline.reports import charts
from pipeline.reports.comparison import Comparison, RunSummary
from pipeline.reports.pages import write_csv, write_page
from pipeline.reports.study import StudyResult
from pipeline.utils.files import lock_directory

# The tables list every run.
MAX_CHARTED_RUNS = 8
MAX_CHARTED_GROUPS = 2


def write_comparison_page(
    directory: Path, comparison: Comparison, title: str, study: StudyResult | None = None
) -> Path:
    figures: dict[str, bytes] = {}
    ranked_groups = [(index, group) for index, group in enumerate(comparison.groups) if len(group[0].labels)]
    for index, group in sorted(ranked_groups, key=lambda item: -len(item[1]))[:MAX_CHARTED_GROUPS]:
        baseline = next(summary for summary in comparison.summaries if summary in group)
        figures |= {
            f"{name}-{index + 1}": png
            for name, png in _plot_group(group[:MAX_CHARTED_RUNS], baseline, comparison.metric).items()
        }
    test_accuracy = {
        summary.run.name: summary.test_class_accuracy.map("{:.1%}".format)
        for summary in comparison.summaries
        if summary.test_class_accuracy is not None
    }
    with lock_directory(directory):
        write_csv(directory / "comparison.csv", comparison.table)
        return write_page(
            directory / "comparison.html",
            "comparison.html",
            figures,
            title=title,
            sections=list(comparison.iter_sections()),
            study=study,
            test_accuracy=pd.DataFrame(test_accuracy).T,
        )


def _plot_group(group: list[RunSummary], baseline: RunSummary, metric: Metric) -> dict[str, bytes]:
    if len(group) < 2:
        return {}
    scores = pd.Series({summary.run.name: metric.compute(summary.probabilities, summary.labels) for summary in group})
    intervals = [compute_score_interval(metric, summary.probabilities, summary.labels) for summary in group]
    differences = {
        summary.run.name: 100 * (summary.class_accuracy - baseline.class_accuracy)
        for summary in group
        if summary is not baseline
    }
    figures = {
        "accuracy": charts.plot_bars(
            scores, f"Validation {metric.title}, with its 95% interval", intervals, metric.format_score
        ),
        "classes": charts.plot_class_differences(pd.DataFrame(differences).T, baseline.run.name),
    }
    if histories := {summary.run.name: summary.history for summary in group if len(summary.history)}:
        figures["curves"] = charts.plot_validation_curves(histories)
    return figures
