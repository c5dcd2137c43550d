"""Test-time augmentation: the image and its horizontal flip, each also shifted by one pixel in two directions.

The prediction cache imports this module, so it must not import torch eagerly.
"""

from typing import TYPE_CHECKING

from pipeline.config.recipe import Recipe

if TYPE_CHECKING:
    from torch import Tensor

# View indices, in stages. After each stage, images with a sufficient margin exit. Odd views are flipped.
VIEW_STAGES = ([0], [1], [2, 3], [4, 5])


def list_view_stages(recipe: Recipe) -> list[list[int]]:
    """The first `views.count` views, without flips or shifts that the training augmentation lacks."""
    augmentation = recipe.augmentation
    has_flips, has_shifts = augmentation.flip != "none", augmentation.crop > 0 or augmentation.window < 1

    def is_enabled(view: int) -> bool:
        return view < recipe.views.count and (has_flips or view % 2 == 0) and (has_shifts or view < 2)

    return [views for stage in VIEW_STAGES if (views := list(filter(is_enabled, stage)))]


def apply_tta_transform(images: "Tensor", view_index: int) -> "Tensor":
    from torch.nn import functional

    shift_index, is_flipped = divmod(view_index, 2)
    if shift_index:
        height, width = images.shape[2:]
        start = 0 if shift_index == 1 else 2
        images = functional.pad(images, (1, 1, 1, 1), "reflect")[:, :, start : start + height, start : start + width]
    return images.flip(3) if is_flipped else images
