import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.submission_lookup import resolve_submission_path
from pipeline.submission.validation import validate_submission

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    competition = context.competition
    path = resolve_submission_path(context.settings, competition, context.store)
    row_count = validate_submission(path, competition.test_ids, competition.submission_format, competition.classes)
    logger.info(f"{path} is a valid submission: {row_count:,} rows, each test id once, and valid values.")
    return path
