"""Scoring a submission against the answer key."""

import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.data.labels import list_classes
from pipeline.evaluation.metrics import METRICS
from pipeline.reports.text import format_metric_score
from pipeline.submission.formats import read_submission
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def score_submission(context: CommandContext, path: Path) -> float:
    if (solution := context.solution) is None:
        raise PipelineError("score needs an answer key. Set SOLUTION to a table of id and label.")
    classes = context.competition.classes if context.competition.has_training_data() else list_classes(solution)
    submission_format = context.competition.infer_submission_format(classes)
    score = METRICS[submission_format.metric].compute(
        read_submission(path, submission_format, classes, solution.index), solution
    )
    logger.info(f"{path} scores {format_metric_score(submission_format.metric, score, len(solution))}")
    return score
