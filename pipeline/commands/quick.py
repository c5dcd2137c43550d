import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.training import train_run
from pipeline.experiments.create_submission import create_submission
from pipeline.experiments.report_run import ensure_report
from pipeline.reports.text import format_validation_summary

logger = logging.getLogger(__name__)
QUICK_DEFAULTS = {
    "recipe": "fast",
    "sample_fraction": 0.1,
    "num_epochs": 3,
    "batch_size": 250,
    "test_sample_fraction": 0.005,
}


def run_command(context: CommandContext) -> Path:
    settings = context.settings = context.settings.with_defaults(QUICK_DEFAULTS)
    run, test_fraction = train_run(context, name_prefix="quick"), settings.test_sample_fraction
    logger.info(format_validation_summary(run))
    path = create_submission(
        run, context.competition, context.runtime, settings.submissions_dir, test_fraction, is_preview=True
    )
    ensure_report(run, context.competition, context.runtime, context.solution, test_fraction)
    logger.info(f"Report: {run.folder / 'report.html'}")
    context.suggest_next("extract train predict")
    return path
