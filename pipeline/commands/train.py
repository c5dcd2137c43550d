from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.training import report_and_set_latest, train_run
from pipeline.runs.run import Run
from pipeline.utils.progress import EpochCallback


def run_command(context: CommandContext, on_epoch_end: EpochCallback | None = None) -> Run:
    return report_and_set_latest(context, train_run(context, on_epoch_end=on_epoch_end))
