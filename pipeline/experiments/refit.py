"""Specifying a run that repeats a finished run's training on all labelled images."""

from pipeline.config.recipe import ReduceLROnPlateauConfig, ReplayConfig
from pipeline.data.competition import Competition
from pipeline.data.hashing import hash_training_data
from pipeline.data.splits import TRAIN, create_stratified_split, get_split_labels
from pipeline.experiments.run_spec import RunSpec, get_stored_parent, is_trained_on
from pipeline.runs.identity import compute_run_identity
from pipeline.runs.metadata import RunMetadata
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.training.plan import scale_plan
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_parts

INHERITED_FIELDS = {
    *("classes", "image_size", "origin", "outside_data", "recipe_name", "metric"),
    *("parent_name", "parent_seed", "parent_weights_hash", "timm_architecture", "timm_arguments"),
}


def build_refit_spec(
    original: Run, competition: Competition, store: RunStore, seed: int | None, repeats: int
) -> RunSpec:
    """Of an ensemble of folds or seeds, the first member's training is repeated."""
    original = original.scored_run
    if original.metadata.recipe is None or original.result.validation is None:
        cause = "is a blend; refit its members, then blend those" if original.members else "had no validation images"
        raise PipelineError(f"Run {original.name} {cause}. Set RUN to a trained run with a validation score.")
    if not is_trained_on(original, competition) or not set(competition.classes) <= set(original.metadata.classes):
        raise PipelineError(f"Run {original.name} was trained on other images or labels. Run make train again.")
    model = original.list_models()[0]
    changes: dict[str, object] = {"sample_fraction": 1.0, "validation_fraction": 0.0}
    changes |= dict.fromkeys(["folds", "minutes", "early_stopping_patience"]) | ({} if seed is None else {"seed": seed})
    plan = model.metadata.plan
    was_stopped = model.metadata.is_finalized or len(model.history) < len(plan)
    is_plateau = isinstance(model.recipe.schedule, ReduceLROnPlateauConfig)
    # A linear or cosine schedule reaches its best weights only by decaying to the end.
    if was_stopped or model.recipe.schedule.kind not in ("linear", "cosine"):
        plan = plan[: model.result.best_epoch]
    if is_plateau:
        factors = (model.history["learning_rate"].iloc[: len(plan)] / model.recipe.learning_rate).tolist()
        changes["schedule"] = ReplayConfig(kind="replay", factors=factors)
    recipe = model.recipe.model_copy(update=changes | {"num_epochs": len(plan)})

    split = create_stratified_split(competition.labels, recipe)
    data_hash = hash_training_data(competition, split.index, model.metadata.image_size)
    parent = get_stored_parent(original, store) if original.metadata.parent_name else None
    metadata = RunMetadata(
        **{name: getattr(model.metadata, name) for name in INHERITED_FIELDS},
        identity=hash_parts(compute_run_identity(recipe, data_hash, parent, repeats), model.result.weights_hash),
        data_hash=data_hash,
        recipe=recipe,
        plan=scale_plan(plan, len(split) / len(get_split_labels(model.split_table, TRAIN)), len(split)),
        refit_of=original.name,
        inherited_temperature=model.temperature,
    )
    # With fewer seeds than the original, the ensemble's score would overrate the refit.
    has_fewer_seeds = repeats < len(original.members) and not original.recipe.folds
    return RunSpec(metadata, recipe, [split] * repeats, parent, model if has_fewer_seeds else original)
