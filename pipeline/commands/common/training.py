"""Training a command's run, and reporting it."""

import logging

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.monitoring import Monitoring
from pipeline.experiments.report_run import ensure_report
from pipeline.experiments.run_lookup import resolve_training_target
from pipeline.experiments.run_spec import RunSpec
from pipeline.experiments.train_run import train_or_reuse_run
from pipeline.reports.layout import format_competition_summary
from pipeline.reports.text import format_validation_summary
from pipeline.runs.run import Run
from pipeline.utils.progress import EpochCallback

logger = logging.getLogger(__name__)


def train_run(
    context: CommandContext, name_prefix: str | None = None, on_epoch_end: EpochCallback | None = None
) -> Run:
    spec, name = resolve_training_target(context.settings, context.competition, context.store)
    logger.info(format_competition_summary(context.competition, spec.recipe, spec.metadata.image_size))
    return train_spec(context, spec, name, name_prefix, on_epoch_end)


def train_spec(
    context: CommandContext,
    spec: RunSpec,
    name: str | None,
    name_prefix: str | None,
    on_epoch_end: EpochCallback | None,
) -> Run:
    context.solution  # noqa: B018  (an invalid answer key must fail before training)
    if context.settings.tensorboard:
        logger.info(f"To watch, run: tensorboard --logdir {context.store.directory}")
    return train_or_reuse_run(
        spec,
        context.competition,
        context.store,
        context.runtime,
        name=name,
        name_prefix=name_prefix,
        force_retrain=context.settings.retrain,
        monitoring=Monitoring(on_epoch_end, context.settings.tensorboard),
    )


def report_and_set_latest(context: CommandContext, run: Run) -> Run:
    """Write the report of a command's resulting run, make it the latest, and log its summary."""
    ensure_report(run, context.competition, context.runtime, context.solution)
    context.store.set_latest_run(run)
    logger.info(f"{format_validation_summary(run)}\nReport: {run.folder / 'report.html'}")
    context.suggest_next("predict", run=run.name)
    return run
