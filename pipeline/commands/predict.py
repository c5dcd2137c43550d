import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.data.competition import KAGGLE_ORIGIN
from pipeline.experiments.create_submission import create_submission
from pipeline.experiments.report_run import ensure_report
from pipeline.experiments.run_lookup import resolve_run

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    competition, test_fraction = context.competition, context.settings.test_sample_fraction
    run = resolve_run(context.settings, competition, context.store, is_writing_submission=test_fraction == 1)
    context.solution  # noqa: B018  (an invalid answer key must fail before predicting)
    path = create_submission(run, competition, context.runtime, context.settings.submissions_dir, test_fraction)
    ensure_report(run, competition, context.runtime, context.solution, test_fraction)
    if test_fraction < 1:
        logger.info("Only a file written without TEST_SAMPLE_FRACTION can be submitted.")
        context.suggest_next("predict", run=run.name)
    elif competition.origin == KAGGLE_ORIGIN:
        logger.info("Upload it on the competition's page, or with the command submit.")
        context.suggest_next("submit", run=run.name)
    else:
        context.suggest_next("score", run=run.name)
    return path
