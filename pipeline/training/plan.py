"""The training plan: each epoch's image count, step count and resolution. It is stored with the run."""

import math

from pydantic import BaseModel

from pipeline.config.recipe import Recipe

# The number of training images predicted after the last epoch, to measure the generalisation gap.
TRAINING_ACCURACY_IMAGES = 2_000


class EpochPlan(BaseModel):
    images: int
    steps: int
    scale: float


def scale_plan(plan: list[EpochPlan], ratio: float, max_image_count: int) -> list[EpochPlan]:
    """The same epochs and batch size, for `ratio` times as many images."""
    image_counts = (max(2, min(max_image_count, round(epoch.images * ratio))) for epoch in plan)
    return [
        EpochPlan(images=image_count, steps=max(1, round(epoch.steps * image_count / epoch.images)), scale=epoch.scale)
        for epoch, image_count in zip(plan, image_counts, strict=True)
    ]


def create_plan(
    recipe: Recipe, image_count: int, epoch_count: int, epoch_fraction: float = 1, world_size: int = 1
) -> list[EpochPlan]:
    """`epoch_fraction` shortens every epoch, for a time budget that falls between two epoch counts."""
    plan = []
    for epoch_index in range(epoch_count):
        # The first epoch uses every image, so that each has a margin.
        is_mining = epoch_index > 0 and epoch_index / epoch_count >= recipe.selection.after
        sample_count = round(image_count * epoch_fraction * (recipe.selection.keep if is_mining else 1))
        sample_count = max(sample_count, min(image_count, 2 * world_size))
        # `until` is below 1, so the last epoch is at full resolution.
        stages = [stage for stage in recipe.resolutions if (epoch_index + 1) / epoch_count <= stage.until]
        scale = min(stages, key=lambda stage: stage.until).scale if stages else 1
        # Batch sizes differ by at most one, and BatchNorm needs two images per rank.
        step_count = max(1, min(math.ceil(sample_count / recipe.batch_size), sample_count // (2 * world_size)))
        plan.append(EpochPlan(images=sample_count, steps=step_count, scale=scale))
    return plan
