import contextlib

from pipeline.commands.common.context import CommandContext
from pipeline.commands.common.training import report_and_set_latest, train_spec
from pipeline.config.settings import Settings
from pipeline.experiments.refit import build_refit_spec
from pipeline.experiments.run_lookup import RunNotFoundError, resolve_run
from pipeline.runs.run import Run
from pipeline.utils.progress import EpochCallback


def run_command(context: CommandContext, on_epoch_end: EpochCallback | None = None) -> Run:
    settings = context.settings
    original = _resolve_original_run(context)
    seed = settings.seed if "seed" in settings.model_fields_set else None
    spec = build_refit_spec(original, context.competition, context.store, seed, settings.repeats)
    # In make train refit NAME=a, the name is the original's.
    original_names = [run.name for run in context.store.find_runs(original.scored_run.metadata.identity)]
    name = None if settings.name in original_names else settings.name
    return report_and_set_latest(
        context, train_spec(context, spec, name, f"{spec.metadata.recipe_name}-refit", on_epoch_end)
    )


def _resolve_original_run(context: CommandContext) -> Run:
    """NAME, SEED and REPEATS are for the new run. With other training settings, the last two may also select."""
    values = {key: value for key, value in context.settings.get_explicit_values().items() if key != "name"}
    settings = Settings.from_dict({key: value for key, value in values.items() if key not in ("seed", "repeats")})
    if settings.has_training_overrides():
        with contextlib.suppress(RunNotFoundError):
            return resolve_run(Settings.from_dict(values), context.competition, context.store)
    return resolve_run(settings, context.competition, context.store)
