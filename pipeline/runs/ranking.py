"""Ranking runs. Only runs with the same validation images are comparable."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from pipeline.evaluation.metrics import METRICS
from pipeline.evaluation.statistics import compute_score_interval
from pipeline.runs.run import Run
from pipeline.utils.errors import PipelineError, format_truncated_list

logger = logging.getLogger(__name__)


def select_metric(requested_metric: str | None, runs: Iterable[Run]) -> str:
    """METRIC; else the metric of the newest run."""
    return requested_metric or max(runs, key=lambda run: run.metadata.created).metadata.metric


def group_comparable_runs(runs: Iterable[Run], metric_name: str) -> list[list[Run]]:
    """Groups by validation set, the largest set first. Each is sorted best first, with a refit before its original."""
    groups = defaultdict(list)
    for run in runs:
        validation = run.scored_run.result.validation
        groups[(validation.count, validation.images) if validation else (0, "")].append(run)

    def get_sort_key(run: Run) -> tuple[float, bool]:
        return -METRICS[metric_name].sign * run.compute_score(metric_name), not run.metadata.refit_of

    return [sorted(groups[key], key=get_sort_key) if key[0] else groups[key] for key in sorted(groups, reverse=True)]


def select_best_run(runs: list[Run], requested_metric: str | None) -> Run:
    """Among each group's best, the run whose 95% interval has the best pessimistic bound."""
    if not (validated := [run for run in runs if run.scored_run.result.validation]):
        raise PipelineError("RUN=top needs a finished run on this data, with validation images. Run make train.")
    metric_name = select_metric(requested_metric, validated)
    metric, groups = METRICS[metric_name], group_comparable_runs(validated, metric_name)
    best_group = max(
        groups,
        key=lambda group: min(
            metric.sign * bound for bound in compute_score_interval(metric, *group[0].scored_run.validation)
        ),
    )
    if unvalidated := [run.name for run in runs if run not in validated]:
        raise PipelineError(
            f"RUN=top cannot rank {format_truncated_list(unvalidated)}, which had no validation images and may be "
            f"better than {best_group[0].name}, the best of the others. Set RUN to one of them."
        )
    if unranked := [run.name for group in groups if group is not best_group for run in group]:
        logger.info(f"Not ranked, since their validation images differ: {format_truncated_list(unranked)}")
    return best_group[0]
