"""Training one model's run directory to completion, from scratch or from its checkpoint."""

import logging
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch

from pipeline.config.recipe import CustomModelConfig
from pipeline.data.cache import ImageCache
from pipeline.data.mapped_images import MappedImages, iter_chunks
from pipeline.data.splits import TRAIN, VALIDATION, get_split_labels
from pipeline.distributed.collectives import get_world_size
from pipeline.evaluation.calibration import estimate_temperature_from_training
from pipeline.evaluation.classification import get_correct_mask
from pipeline.experiments.executor import Executor
from pipeline.experiments.monitoring import Monitoring, monitor_training, write_history
from pipeline.experiments.runtime import Runtime
from pipeline.inference.tta import list_view_stages
from pipeline.models.build import ModelFactory, build_classifier, load_weights
from pipeline.models.classifier import Classifier, convert_to_float
from pipeline.models.pretrained import TimmBackbone
from pipeline.models.probe import verify_reloading
from pipeline.models.summary import summarize_layers
from pipeline.models.whitened import PatchWhiteningConv2d
from pipeline.runs.metadata import LayerSummary, TrainingResult
from pipeline.runs.run import LabelledProbabilities, Run
from pipeline.runs.weights import get_classifier_spec, read_state_dict, save_state_dict
from pipeline.training.augmentation import scale_size
from pipeline.training.checkpoint import load_checkpoint
from pipeline.training.loader import ImageArrayDataset
from pipeline.training.plan import TRAINING_ACCURACY_IMAGES, EpochPlan, create_plan
from pipeline.training.trainer import GPU_CHECKPOINT_INTERVAL_SECONDS, TrainingInputs
from pipeline.utils.errors import PipelineError
from pipeline.utils.seeding import preserve_random_state

logger = logging.getLogger(__name__)
CGROUP_MEMORY_PATH = Path("/sys/fs/cgroup/memory.max")
# Above this fraction of the machine's memory, images stream from the cache.
MAX_MEMORY_FRACTION = 0.25
WHITENING_SAMPLE_PIXELS = 1000 * 32 * 32


def train_model(
    run: Run,
    parent: Run | None,
    images: ImageCache,
    runtime: Runtime,
    monitoring: Monitoring,
    shared_plan: list[EpochPlan],
    model_count: int,
) -> None:
    """`shared_plan` is the first of the `model_count` members' plan, if it exists: a time budget is measured once."""
    executor, recipe, metadata = runtime.executor, run.recipe, run.metadata
    train_labels, validation_labels = (get_split_labels(run.split_table, name) for name in (TRAIN, VALIDATION))
    if (batch_size := min(recipe.batch_size, len(train_labels))) < 2 * get_world_size():
        raise PipelineError(
            f"BATCH_SIZE={batch_size} with NPROC={get_world_size()} gives fewer than 2 images per process. "
            "Lower NPROC, or raise BATCH_SIZE."
        )
    train, validation = (
        _load_dataset(images, labels, metadata.classes) for labels in (train_labels, validation_labels)
    )
    inputs = TrainingInputs(recipe, metadata.plan, train, validation)
    with preserve_random_state():
        model = _initialize_model(run, parent, train.pixels, runtime.model_factory)
        reduced_sizes = [scale_size(metadata.image_size, stage.scale) for stage in recipe.resolutions]
        layers = summarize_layers(model, [*reduced_sizes, metadata.image_size])
        if isinstance(recipe.model, CustomModelConfig):
            verify_reloading(model, build_classifier(get_classifier_spec(run), runtime.model_factory))
        parameter_count = sum(parameter.numel() for parameter in model.parameters())
        processes = f", {get_world_size()} processes" if get_world_size() > 1 else ""
        logger.info(f"Device: {executor.context} ({executor.context.selection_reason}){processes}")
        logger.info(
            f"Run {run.name}: {len(train):,} training and {len(validation):,} validation images, "
            f"{parameter_count:,} parameters"
        )

        executor.set_model(model, get_classifier_spec(run))
        inputs.plan = metadata.plan or _plan_training(inputs, runtime, shared_plan, model_count)
        run.update_metadata(plan=inputs.plan)
        checkpoint = load_checkpoint(run.checkpoint_path)
        if checkpoint.history:
            logger.info(f"Resuming after epoch {len(checkpoint.history)}.")
        plot_interval = GPU_CHECKPOINT_INTERVAL_SECONDS if executor.context.device.type == "cuda" else 0
        with monitor_training(run, checkpoint.history, monitoring, plot_interval) as callback:
            checkpoint = executor.fit_model(
                inputs, checkpoint, checkpoint_path=run.checkpoint_path, on_epoch_end=callback
            )

    start_time = time.perf_counter()
    probabilities, training_sample = _predict_with_best_weights(executor, inputs, len(metadata.classes))
    write_history(run, checkpoint.history)
    result = TrainingResult(
        seconds=sum(row["seconds"] for row in checkpoint.history) + time.perf_counter() - start_time,
        parameter_count=parameter_count,
        device=str(executor.context),
        training_accuracy=get_correct_mask(*training_sample).mean(),
        training_temperature=estimate_temperature_from_training(*training_sample, len(train), recipe.label_smoothing),
        best_epoch=checkpoint.best_epoch,
        weights_hash=save_state_dict(run, checkpoint.best_state_dict),
        layers=[LayerSummary(**layer._asdict()) for layer in layers],
    )
    if isinstance(model.network, TimmBackbone):
        run.update_metadata(timm_architecture=model.network.architecture, timm_arguments=model.network.arguments)
    run.save_result(result, pd.DataFrame(probabilities, index=validation_labels.index, columns=metadata.classes))
    run.checkpoint_path.unlink(missing_ok=True)


def _load_dataset(images: ImageCache, labels: pd.Series, classes: list[str]) -> ImageArrayDataset:
    targets = pd.Index(classes).get_indexer(pd.Index(labels)).astype(np.int64)
    fits_in_memory = images.count_bytes(len(labels)) <= MAX_MEMORY_FRACTION * _get_memory_limit()
    return ImageArrayDataset((images.get_images if fits_in_memory else images.map_images)(labels.index), targets)


def _get_memory_limit() -> float:
    """In bytes. psutil reports the host's memory, even in a container."""
    limit = CGROUP_MEMORY_PATH.read_text().strip() if CGROUP_MEMORY_PATH.exists() else "max"
    return min(psutil.virtual_memory().total, math.inf if limit == "max" else int(limit))


def _initialize_model(
    run: Run, parent: Run | None, pixels: np.ndarray | MappedImages, factory: ModelFactory | None
) -> Classifier:
    model = build_classifier(get_classifier_spec(run), factory)
    if parent:
        load_weights(model, read_state_dict(parent), parent.name)
        return model
    sample = pixels[:: max(1, len(pixels) * math.prod(run.metadata.image_size) // WHITENING_SAMPLE_PIXELS)]
    for stem in (layer for layer in model.modules() if isinstance(layer, PatchWhiteningConv2d)):
        stem.fit_filters(model.normalize_images(convert_to_float(torch.from_numpy(sample))))
    return model


def _plan_training(
    inputs: TrainingInputs, runtime: Runtime, shared_plan: list[EpochPlan], model_count: int
) -> list[EpochPlan]:
    recipe, image_count = inputs.recipe, len(inputs.train)
    if recipe.minutes is None:
        return create_plan(recipe, image_count, recipe.num_epochs, world_size=get_world_size())
    if shared_plan:
        return [epoch.model_copy(update={"images": min(epoch.images, image_count)}) for epoch in shared_plan]
    remaining_seconds = runtime.start_time + 60 * recipe.minutes - time.monotonic()
    return runtime.executor.plan_training(inputs, remaining_seconds, model_count)


def _predict_with_best_weights(
    executor: Executor, inputs: TrainingInputs, num_classes: int
) -> tuple[np.ndarray, LabelledProbabilities]:
    """Probabilities for the validation images and for a sample of the training images, both with TTA."""
    executor.prepare_predictor(list_view_stages(inputs.recipe), inputs.recipe.views.threshold)
    sample = slice(None, None, -(-len(inputs.train) // TRAINING_ACCURACY_IMAGES))
    probabilities = pd.DataFrame(executor.predict_probabilities(inputs.train.pixels[sample]))
    training_sample = LabelledProbabilities(probabilities, pd.Series(inputs.train.targets[sample]))
    if not len(inputs.validation):
        return np.empty((0, num_classes), np.float32), training_sample
    return np.concatenate(
        list(map(executor.predict_probabilities, iter_chunks(inputs.validation.pixels)))
    ), training_sample
