from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.scoring import score_submission
from pipeline.experiments.submission_lookup import resolve_submission_path


def run_command(context: CommandContext) -> float:
    return score_submission(context, resolve_submission_path(context.settings, context.competition, context.store))
