"""Resolving which run a command refers to. Every command and the API use these rules."""

from pipeline.config.recipe import CustomModelConfig
from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.data.splits import create_stratified_split
from pipeline.experiments.run_spec import RunSpec, build_run_spec, is_trained_on, load_run_spec
from pipeline.experiments.study import get_study_name
from pipeline.runs.identity import compute_ensemble_identity
from pipeline.runs.ranking import select_best_run, select_metric
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore, validate_run_name
from pipeline.utils.errors import PipelineError, format_truncated_list
from pipeline.utils.files import hash_parts


class RunNotFoundError(PipelineError):
    """No stored run matches the settings."""


def resolve_run(
    settings: Settings, competition: Competition, store: RunStore, is_writing_submission: bool = False
) -> Run:
    """RUN or NAME; else the run that RUNS, STUDY or the training settings specify; else the latest."""
    if settings.run == "top":
        run = select_best_run(
            [run for run in store.list_runs() if _is_rankable(run, competition, store)], settings.metric
        )
    elif name := _get_explicit_name(settings):
        run = store.get_run(name)
    elif settings.runs:
        run = _find_blend(settings, store)
    else:
        run = _find_latest(settings, store, is_writing_submission) or _find_specified_run(settings, competition, store)
        if run.is_finished and _is_stale(run, competition):
            raise PipelineError(
                f"The training images or labels have changed since run {run.name}. Run make train again, "
                f"or select it explicitly with RUN={run.name}."
            )
    run.require_result()
    return run


def resolve_training_target(
    settings: Settings, competition: Competition, store: RunStore
) -> tuple[RunSpec, str | None]:
    """The run to train, and its name. RUN selects a stored run to resume; a following predict uses the same run."""
    name = settings.name if settings.run == "top" else _get_explicit_name(settings)
    if settings.run in (None, "top") or settings.name:
        if name:
            validate_run_name(name)
        return build_run_spec(settings, competition, store), name
    if name not in store.list_names():
        raise PipelineError(f"There is no run {name}. To name a new run, use NAME instead of RUN.")
    run = store.get_run(str(name))
    if not settings.retrain and run.metadata.recipe and not _is_stale(run, competition):
        if not settings.has_training_overrides():
            return load_run_spec(run, store), name
        if (spec := build_run_spec(settings, competition, store)).metadata.identity == run.metadata.identity:
            return spec, name
    raise PipelineError(
        f"RUN={name} is not the run that these settings and this data would train. Remove RUN, "
        "or use START_FROM to continue from its weights."
    )


def resolve_interrupted_run(settings: Settings, competition: Competition, store: RunStore) -> Run:
    """RUN or NAME; else the run that the training settings specify; else the only unfinished run."""
    if name := _get_explicit_name(settings):
        return store.get_run(name)
    if settings.has_training_overrides():
        return _find_specified_run(settings, competition, store)
    if len(runs := [run for run in store.list_runs() if not run.is_finished]) != 1:
        names = format_truncated_list([run.name for run in runs], 10)
        raise PipelineError(
            f"Set RUN to one of the unfinished runs: {names}." if runs else "There is no unfinished run to finalize."
        )
    return runs[0]


def reject_run_settings(settings: Settings, command_name: str, *keys: str) -> None:
    """A following predict would otherwise use another run than the command's result."""
    for key in keys:
        if (value := getattr(settings, key)) not in (None, "top") and not (
            "name" not in keys and value == settings.name
        ):
            remedy = "Remove it" if "name" in keys else "To name the new run, use NAME instead of RUN"
            raise PipelineError(f"{key.upper()}={value} does not apply to {command_name}. {remedy}.")


def hash_training_settings(settings: Settings) -> str:
    keys = {"recipe", "start_from", "repeats", "image_size"}
    values = settings.get_recipe_overrides() | settings.model_dump(include=keys, exclude_unset=True)
    return hash_parts(repr(sorted(values.items())))


def _get_explicit_name(settings: Settings) -> str | None:
    if settings.run and settings.name and settings.run != settings.name:
        raise PipelineError(f"RUN={settings.run} and NAME={settings.name} name different runs. Remove one.")
    return settings.run or settings.name


def _find_blend(settings: Settings, store: RunStore) -> Run:
    members = [store.get_run(name) for name in dict.fromkeys(settings.runs)]
    if len(members) == 1:
        return members[0]
    if blends := store.find_runs(
        compute_ensemble_identity(settings.rule, members, select_metric(settings.metric, members))
    ):
        return blends[-1]
    raise PipelineError(
        f"There is no blend of {' '.join(settings.runs)}, in that order, with RULE={settings.rule}. "
        "Run make blend with the same settings, or set RUN."
    )


def _find_latest(settings: Settings, store: RunStore, is_writing_submission: bool) -> Run | None:
    """The result of the last command that created a run, unless the settings specify another run."""
    latest = store.read_latest()
    study = latest.study if latest else None
    is_same_study = study is not None and study.settings == hash_training_settings(settings)
    specifies_other_run = settings.has_training_overrides() and not is_same_study
    if "study" in settings.model_fields_set:
        if not (latest and study and study.name == get_study_name(settings.study)) or specifies_other_run:
            raise PipelineError(f"STUDY={settings.study} is not the latest result. Run make study again, or set RUN.")
        return store.get_latest_run(latest)
    if latest is None or specifies_other_run:
        return None
    run = store.get_latest_run(latest)
    # MODEL_FACTORY supplies the latest run's code, or, if that run has no custom model, specifies another run.
    if settings.model_factory and not any(isinstance(m.recipe.model, CustomModelConfig) for m in run.list_models()):
        return None
    if is_writing_submission and study and latest.previous_name not in (None, run.name):
        raise PipelineError(
            f"The best run of study {study.name} is {run.name}, and the last from train or blend is "
            f"{latest.previous_name}. Set RUN to one of them."
        )
    return run


def _find_specified_run(settings: Settings, competition: Competition, store: RunStore) -> Run:
    names = store.list_names()
    alternatives = f" Or set RUN to one of these: {format_truncated_list(names, 10)}." if names else ""
    if not (settings.has_training_overrides() or settings.model_factory):
        raise RunNotFoundError(
            f"There is no run from train or blend in {store.directory}. Run make train first.{alternatives}"
        )
    if matching_runs := store.find_runs(build_run_spec(settings, competition, store).metadata.identity):
        return matching_runs[-1]
    raise RunNotFoundError(
        f"No run matches these settings and this data. Run make train with the same settings.{alternatives}"
    )


def _is_stale(run: Run, competition: Competition) -> bool:
    """Whether the run's recipe would now select other images or labels."""
    if not competition.has_training_data():
        return False
    return not is_trained_on(run, competition) or not all(
        create_stratified_split(competition.labels, model.recipe).index.isin(model.split_table.index).all()
        for model in run.list_models()
    )


def _is_rankable(run: Run, competition: Competition, store: RunStore) -> bool:
    try:
        if run.is_finished and _is_stale(run, competition):
            raise PipelineError(f"Run {run.name} was trained on other images or labels.")
    except PipelineError as error:
        store.warn_skipped_run(error)
        return False
    return run.is_finished
