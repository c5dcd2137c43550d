"""Resolving settings and data into the specification of a run."""

from dataclasses import dataclass

import pandas as pd

from pipeline.config.catalog import build_recipe, get_recipe_name_or_default
from pipeline.config.loading import deep_merge
from pipeline.config.recipe import CustomModelConfig, NormalizationConfig, Recipe, TimmModelConfig
from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.data.hashing import hash_training_data
from pipeline.data.splits import VALIDATION, create_stratified_split, exclude_parent_training_ids, get_split_labels
from pipeline.experiments.data_defaults import compute_data_defaults, resolve_image_size
from pipeline.models.custom import hash_model_factory, import_model_factory
from pipeline.runs.identity import compute_run_identity
from pipeline.runs.metadata import RunMetadata
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.utils.errors import PipelineError


@dataclass
class RunSpec:
    """A run that may not exist yet: its metadata, and one split per model."""

    metadata: RunMetadata
    recipe: Recipe
    splits: list[pd.DataFrame]
    parent: Run | None
    # The run that a refit repeats.
    original: Run | None = None


def resolve_recipe(settings: Settings, parent: Run | None = None) -> Recipe:
    """The recipe before it is adapted to the data."""
    overrides = settings.get_recipe_overrides()
    if settings.model_factory:
        overrides["model"] = hash_model_factory(import_model_factory(settings.model_factory)).model_dump()
    elif parent:  # its state_dict requires the same architecture
        overrides = deep_merge(parent.recipe.model_dump(include={"model"}), overrides)
    if isinstance(model := overrides.get("model"), dict) and model.get("kind") == "own":
        # A network with Flatten before a Linear layer accepts only one input size.
        overrides.setdefault("resolutions", [])
    return build_recipe(settings.recipe, overrides)


def resolve_adapted_recipe(
    settings: Settings, competition: Competition, parent: Run | None = None
) -> tuple[Recipe, tuple[int, int]]:
    """The recipe with the defaults that depend on the data, and the image size."""
    recipe = resolve_recipe(settings, parent)
    if parent and not settings.image_size:
        image_size = parent.metadata.image_size
    else:
        image_size = resolve_image_size(settings, recipe, competition)
    defaults = compute_data_defaults(settings, recipe, image_size, competition)
    if parent:
        defaults.pop("model", None)
    return resolve_recipe(settings.with_defaults(defaults), parent) if defaults else recipe, image_size


def build_run_spec(settings: Settings, competition: Competition, store: RunStore) -> RunSpec:
    parent = _get_parent(settings, competition, store)
    if parent:
        settings = settings.with_defaults({"recipe": get_recipe_name_or_default(parent.metadata.recipe_name)})
    recipe, image_size = resolve_adapted_recipe(settings, competition, parent)
    recipe = _adopt_stored_factory_hash(recipe, store).model_copy(
        update={"metric": competition.submission_format.metric}
    )
    if recipe.metric == "quadratic_kappa" and not all(map(str.isdigit, competition.classes)):
        raise PipelineError("METRIC=quadratic_kappa needs ordered classes. Number the labels 0, 1, 2 and so on.")
    if isinstance(model := recipe.model, TimmModelConfig) and "normalization" not in settings.sections:
        from pipeline.models.pretrained import get_backbone_statistics

        if parent:
            recipe = recipe.model_copy(update={"normalization": parent.recipe.normalization})
        elif statistics := get_backbone_statistics(model):
            recipe = recipe.model_copy(update={"normalization": NormalizationConfig(**statistics)})
    if parent and "normalization" in settings.sections and recipe.normalization != parent.recipe.normalization:
        raise PipelineError(f"START_FROM={parent.name} keeps that run's normalization. Remove the setting.")
    if recipe.folds and settings.repeats > 1:
        raise PipelineError(f"FOLDS={recipe.folds} already trains one seed per fold. Remove FOLDS or REPEATS.")
    splits = [create_stratified_split(competition.labels, recipe, fold) for fold in range(recipe.folds or 1)]
    if parent:
        splits = [exclude_parent_training_ids(split, parent.training_labels) for split in splits]
        if recipe.folds and any(get_split_labels(split, VALIDATION).empty for split in splits):
            raise PipelineError(
                f"START_FROM={parent.name} was trained on all the images of a fold, so that fold has no validation "
                "images. Remove FOLDS or START_FROM."
            )
    data_hash = hash_training_data(competition, splits[0].index, image_size)
    metadata = RunMetadata(
        identity=compute_run_identity(recipe, data_hash, parent, settings.repeats),
        classes=competition.classes,
        image_size=image_size,
        metric=recipe.metric,
        data_hash=data_hash,
        origin=competition.origin,
        outside_data=isinstance(recipe.model, TimmModelConfig),
        recipe_name=settings.recipe,
        recipe=recipe,
        parent_name=parent.name if parent else None,
        parent_seed=parent.model_seed if parent else None,
        parent_weights_hash=parent.result.weights_hash if parent else None,
        timm_architecture=parent.metadata.timm_architecture if parent else None,
        timm_arguments=parent.metadata.timm_arguments if parent else None,
    )
    return RunSpec(metadata, recipe, splits * settings.repeats, parent)


def load_run_spec(run: Run, store: RunStore) -> RunSpec:
    """The specification that `run` was created from."""
    metadata, parent = run.metadata, None
    if metadata.parent_name and not run.is_finished:
        parent = get_stored_parent(run, store)
    return RunSpec(metadata, run.recipe, [model.split_table for model in run.list_models()], parent)


def get_stored_parent(run: Run, store: RunStore) -> Run:
    parent = store.get_run(str(run.metadata.parent_name))
    if run.metadata.parent_weights_hash not in (None, parent.result.weights_hash):
        raise PipelineError(f"Run {run.name} started from an earlier run named {parent.name}. Restore that run.")
    return parent


def is_trained_on(run: Run, competition: Competition) -> bool:
    """Whether every image in the run's split still has the same pixels and label."""
    return competition.has_training_data() and all(
        model.split_table.index.isin(competition.labels.index).all()
        and hash_training_data(competition, model.split_table.index, model.metadata.image_size)
        == model.metadata.data_hash
        for model in run.list_models()
    )


def _get_parent(settings: Settings, competition: Competition, store: RunStore) -> Run | None:
    if not settings.start_from:
        return None
    parent = store.get_run(settings.start_from)
    if parent.members or parent.metadata.classes != competition.classes or not is_trained_on(parent, competition):
        raise PipelineError(
            f"START_FROM={parent.name} must be a single model, trained on the data in {competition.files.location}."
        )
    return parent


def _adopt_stored_factory_hash(recipe: Recipe, store: RunStore) -> Recipe:
    """A library upgrade can change the `source` hash of an unchanged factory, which must not change the identity."""
    if isinstance(recipe.model, CustomModelConfig):
        for stored in (run.metadata.recipe.model for run in store.list_runs() if run.metadata.recipe):
            if isinstance(stored, CustomModelConfig) and stored.structure == recipe.model.structure != "":
                return recipe.model_copy(update={"model": stored})
    return recipe
