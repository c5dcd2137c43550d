"""Reusing, resuming or training the run that a RunSpec describes, as one model, folds or seeds."""

import logging
import shutil
from functools import partial
from pathlib import Path

import pandas as pd

from pipeline.config.recipe import ReduceLROnPlateauConfig
from pipeline.data.competition import Competition
from pipeline.data.splits import SPLIT_COLUMN, TRAIN, VALIDATION, get_split_labels
from pipeline.evaluation.ensemble import EnsembleConfig, combine_probabilities
from pipeline.experiments.monitoring import Monitoring
from pipeline.experiments.run_spec import RunSpec
from pipeline.experiments.runtime import Runtime
from pipeline.runs.run import ORIGINAL_DIRECTORY, Run
from pipeline.runs.store import RunStore, copy_run
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)


def train_or_reuse_run(
    spec: RunSpec,
    competition: Competition,
    store: RunStore,
    runtime: Runtime,
    *,
    name: str | None = None,
    name_prefix: str | None = None,
    force_retrain: bool = False,
    monitoring: Monitoring | None = None,
) -> Run:
    recipe_name = spec.metadata.recipe_name
    lacks_validation = any(get_split_labels(split, VALIDATION).empty for split in spec.splits)
    if isinstance(spec.recipe.schedule, ReduceLROnPlateauConfig) and lacks_validation:
        raise PipelineError(
            f"RECIPE={recipe_name} uses ReduceLROnPlateau, so it needs validation images that it was never trained "
            "on. Set VALIDATION_FRACTION above 0, or use RECIPE=fast."
        )
    if spec.recipe.early_stopping_patience and lacks_validation:
        raise PipelineError("EARLY_STOPPING_PATIENCE needs validation images. Set VALIDATION_FRACTION above 0.")
    initialize = partial(_create_run_directory, spec)
    run = store.get_or_create_run(spec.metadata.identity, name_prefix or recipe_name, name, force_retrain, initialize)
    try:
        with lock_directory(run.folder):
            run = Run(run.folder)  # another process may have finished it
            if run.is_finished:
                logger.info(
                    f"Run {run.name} has these settings and this data, "
                    f"so it is reused. SEED={spec.recipe.seed + 1} trains a different one."
                )
            else:
                train_models(run, spec.parent, competition, runtime, monitoring or Monitoring())
    except (PipelineError, MemoryError):
        # A run without a checkpoint cannot resume, and would only block its NAME.
        if not any(model.is_finished or model.checkpoint_path.exists() for model in run.list_models()):
            shutil.rmtree(run.folder, ignore_errors=True)
        raise
    return run


def _create_run_directory(spec: RunSpec, directory: Path) -> None:
    if spec.original:
        copy_run(spec.original, directory / ORIGINAL_DIRECTORY)
    if len(spec.splits) == 1:
        Run.create(directory, spec.metadata, spec.splits[0])
        return
    if spec.recipe.folds:
        ensemble = EnsembleConfig.create_uniform("folds", [f"fold-{index + 1}" for index in range(len(spec.splits))])
        ensemble_split = spec.splits[0].replace({SPLIT_COLUMN: {TRAIN: VALIDATION}})  # each image validates one fold
    else:
        names = [f"seed-{spec.recipe.seed + index}" for index in range(len(spec.splits))]
        ensemble, ensemble_split = EnsembleConfig.create_uniform("seeds", names), spec.splits[0]
    run = Run.create(directory, spec.metadata.model_copy(update={"ensemble": ensemble}), ensemble_split)
    for index, split in enumerate(spec.splits):
        recipe = spec.recipe.model_copy(update={"seed": spec.recipe.seed + index})
        Run.create(run.get_member_directory(index), spec.metadata.model_copy(update={"recipe": recipe}), split)


def train_models(
    run: Run, parent: Run | None, competition: Competition, runtime: Runtime, monitoring: Monitoring
) -> None:
    from pipeline.experiments.train_model import train_model  # reusing a run must not import torch

    models = run.list_models()
    (images,) = competition.extract_images(run.metadata.image_size, train_ids=run.split_table.index)
    for model in models:
        if not model.is_finished:
            train_model(model, parent, images, runtime, monitoring, models[0].metadata.plan, len(models))
    if ensemble := run.metadata.ensemble:
        tables = run.list_member_probabilities()
        if ensemble.kind == "folds":
            run.save_ensemble_result(pd.concat(tables))
        else:
            run.save_ensemble_result(
                combine_probabilities(ensemble, tables[0].index, lambda i, ids: tables[i].loc[ids])
            )
