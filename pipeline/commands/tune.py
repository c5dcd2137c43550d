import logging
from pathlib import Path

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.recipe_files import write_tuned_recipe
from pipeline.experiments.run_lookup import reject_run_settings
from pipeline.experiments.tune import Tuner
from pipeline.reports.tuning import format_tuning_conclusion, write_trial_report

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> Path:
    reject_run_settings(context.settings, "tune", "run", "name")
    result = Tuner(context.settings, context.competition, context.store, context.runtime).run_search()
    path = write_tuned_recipe(result.directory, result.best_settings)
    write_trial_report(result.directory, result.trials, result.baseline)
    predictions = result.baseline_predictions, result.best_predictions
    logger.info(
        format_tuning_conclusion(result.best.metadata.metric, result.best.name, *predictions, len(result.trials))
    )
    logger.info(f"Wrote the recipe {path}, with SAMPLE_FRACTION=1, and trials.csv and trials.png beside it.")
    context.suggest_next("train", config=path)
    return path
