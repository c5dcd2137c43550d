import logging

import pandas as pd

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.compare import summarize_run
from pipeline.experiments.run_lookup import hash_training_settings, reject_run_settings
from pipeline.experiments.study import get_study_name, train_study
from pipeline.reports.comparison import Comparison
from pipeline.reports.comparison_page import write_comparison_page
from pipeline.reports.study import StudyResult
from pipeline.runs.ranking import select_metric
from pipeline.runs.store import StudyOrigin

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> pd.DataFrame:
    settings, study_name = context.settings, get_study_name(context.settings.study)
    reject_run_settings(settings, "study", "run", "name")
    runs = train_study(settings, context.competition, context.store, context.runtime)
    distinct_runs = {run.name: run for variant_runs in runs.values() for run in variant_runs}.values()
    summaries = [summarize_run(run, context.competition, context.solution) for run in distinct_runs]
    comparison = Comparison(summaries, select_metric(settings.metric, distinct_runs))
    result = StudyResult(runs)
    context.store.set_latest_run(
        result.best_run, StudyOrigin(name=study_name, settings=hash_training_settings(settings))
    )
    path = write_comparison_page(
        settings.working_dir / "studies" / study_name, comparison, f"Study: {study_name}", result
    )
    logger.info(f"{result.format_text()}\nWrote {path}.")
    context.suggest_next("predict", run=result.best_run.name)
    return result.table
