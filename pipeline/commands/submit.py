import logging

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.submission_lookup import resolve_submission_path
from pipeline.experiments.upload import submit_file

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> float:
    path = resolve_submission_path(context.settings, context.competition, context.store)
    run, score = submit_file(path, context.competition, context.store)
    logger.info(f"Kaggle's score for {run.name}: {score:.5f}.")
    context.suggest_next("compare")
    return score
