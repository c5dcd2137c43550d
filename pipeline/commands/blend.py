from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.training import report_and_set_latest
from pipeline.experiments.blend import blend_runs
from pipeline.experiments.run_lookup import reject_run_settings
from pipeline.runs.run import Run


def run_command(context: CommandContext) -> Run:
    settings, store = context.settings, context.store
    reject_run_settings(settings, "blend", "run")
    members = [store.get_run(name) for name in dict.fromkeys(settings.runs)]
    return report_and_set_latest(context, blend_runs(members, settings.rule, store, settings.name, settings.metric))
