import logging

import pandas as pd

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.compare import summarize_run
from pipeline.reports.comparison import Comparison
from pipeline.reports.comparison_page import write_comparison_page
from pipeline.runs.ranking import select_metric
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def run_command(context: CommandContext) -> pd.DataFrame:
    store, competition, solution = context.store, context.competition, context.solution
    names = dict.fromkeys(context.settings.runs)
    summaries = [summarize_run(store.get_run(name), competition, solution) for name in names]
    for run in [] if names else store.list_runs():
        try:
            summaries.append(summarize_run(run, competition, solution))
        except PipelineError as error:
            store.warn_skipped_run(error)
    if not summaries:
        raise PipelineError(f"There are no finished runs in {store.directory}. Run make train first.")
    comparison = Comparison(summaries, select_metric(context.settings.metric, (summary.run for summary in summaries)))
    path = write_comparison_page(context.settings.working_dir / "comparison", comparison, "Run comparison")
    logger.info(f"{comparison.format_text()}\nWrote {path} and {path.with_suffix('.csv').name}.")
    if len(comparison.groups) == 1 and len(comparison.groups[0][0].labels):
        context.suggest_next("predict", run=comparison.groups[0][0].run.name)
    return comparison.table
