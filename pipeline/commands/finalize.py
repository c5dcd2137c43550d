from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.training import report_and_set_latest
from pipeline.experiments.finalize import finalize_run
from pipeline.experiments.run_lookup import resolve_interrupted_run
from pipeline.runs.run import Run


def run_command(context: CommandContext) -> Run:
    run = resolve_interrupted_run(context.settings, context.competition, context.store)
    return report_and_set_latest(context, finalize_run(run, context.competition, context.runtime))
