"""Converting a time budget into a plan, by timing a few steps."""

import logging
import time
from collections.abc import Callable
from functools import partial

import torch

from pipeline.distributed.collectives import all_reduce_sum, get_world_size
from pipeline.hardware.device import DeviceContext
from pipeline.models.classifier import Classifier
from pipeline.models.probe import preserve_model_state
from pipeline.training.loader import ImageArrayDataset
from pipeline.training.plan import TRAINING_ACCURACY_IMAGES, EpochPlan, create_plan
from pipeline.training.trainer import Trainer, TrainingInputs
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)
MIN_STEPS = 5
MAX_EPOCHS = 1_000
MEASUREMENT_SECONDS = 1.0
REPORT_SECONDS = 4.0
# Forward passes per image with adaptive TTA, for a trained model.
MEAN_TTA_VIEWS = 1.7


def plan_for_time_budget(
    model: Classifier, inputs: TrainingInputs, context: DeviceContext, budget_seconds: float, model_count: int
) -> list[EpochPlan]:
    """A plan with which `model_count` such runs, and this measurement, take `budget_seconds`."""
    start_time = time.monotonic()
    recipe, image_count, validation_count = inputs.recipe, len(inputs.train), len(inputs.validation)
    batch_size = min(recipe.batch_size, image_count)
    with preserve_model_state(model):
        trainer = Trainer(model, inputs, context)
        train_seconds = {}  # per image, by scale
        for scale in sorted({1, *(stage.scale for stage in recipe.resolutions)}):
            run_step = partial(
                trainer.train_epoch, [EpochPlan(images=batch_size, steps=1, scale=scale)], 0, lambda _: None
            )
            train_seconds[scale] = _measure_median_seconds(run_step, context) / batch_size
        sample = ImageArrayDataset(inputs.train.pixels[:1024], inputs.train.targets[:1024])
        forward_seconds = _measure_median_seconds(partial(trainer.evaluate, sample, 1), context) / len(sample)

    def estimate_seconds(epoch_count: int) -> tuple[float, float]:
        """For training, and for validation."""
        plan = create_plan(recipe, image_count, epoch_count)
        forward_count = validation_count * sum(epoch.scale**2 for epoch in plan)
        final_image_count = validation_count + min(image_count, TRAINING_ACCURACY_IMAGES)
        forward_count += final_image_count * min(MEAN_TTA_VIEWS, recipe.views.count)
        return sum(epoch.images * train_seconds[epoch.scale] for epoch in plan), forward_count * forward_seconds

    elapsed_seconds = _average_over_ranks(time.monotonic() - start_time, context)
    seconds = (budget_seconds - elapsed_seconds - REPORT_SECONDS) / model_count
    if seconds < (min_seconds := MIN_STEPS * batch_size * train_seconds[1]):
        raise PipelineError(
            f"MINUTES={recipe.minutes:g} leaves {max(0, seconds):.1f} s after setup; at least {min_seconds:.1f} s "
            f"({MIN_STEPS} steps) is required. Raise MINUTES, or run make extract first."
        )
    epoch_count = next((count for count in range(1, MAX_EPOCHS) if sum(estimate_seconds(count)) >= seconds), MAX_EPOCHS)
    training_seconds, validation_seconds = estimate_seconds(epoch_count)
    epoch_fraction = min(1, max(batch_size / image_count, (seconds - validation_seconds) / training_seconds))
    logger.info(
        f"Measured {1 / train_seconds[1]:,.0f} images/s, which allows {epoch_count} epochs "
        f"at {epoch_fraction:.0%} length."
    )
    return create_plan(recipe, image_count, epoch_count, epoch_fraction, get_world_size())


def _measure_median_seconds(function: Callable[[], object], context: DeviceContext) -> float:
    """After one warm-up call. `function` must synchronise the device."""
    function()
    durations: list[float] = []
    while len(durations) < 2 or sum(durations) < MEASUREMENT_SECONDS:
        start_time = time.perf_counter()
        function()
        durations.append(_average_over_ranks(time.perf_counter() - start_time, context))
    return sorted(durations)[(len(durations) - 1) // 2]


def _average_over_ranks(seconds: float, context: DeviceContext) -> float:
    """Every rank must take the same branches."""
    return all_reduce_sum(torch.tensor(seconds, device=context.device)).item() / get_world_size()
