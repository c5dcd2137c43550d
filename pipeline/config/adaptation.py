"""Scaling a recipe that was tuned on CIFAR-10 to another image size, class count and number of images."""

import math

from pipeline.config.loading import RawConfig
from pipeline.config.recipe import Recipe, TimmModelConfig, WhitenedCNNConfig

REFERENCE_SIDE_LENGTH, REFERENCE_IMAGE_COUNT = 32, 50_000
# Above this count the recipe's epochs and batch size are kept.
SMALL_DATASET_IMAGES = 20_000
MIN_FINE_TUNING_STEPS, MAX_FINE_TUNING_EPOCHS = 500, 10


def compute_adaptations(recipe: Recipe, image_size: tuple[int, int], num_classes: int, image_count: int) -> RawConfig:
    """Overrides of `recipe`. `image_count` is that of all labelled images, so that sampling changes nothing."""
    side_length, model = min(image_size), {}
    overrides: RawConfig = {}
    if (ratio := side_length / REFERENCE_SIDE_LENGTH) != 1:
        crop, cutout = (round(pixels * ratio) for pixels in (recipe.augmentation.crop, recipe.augmentation.cutout))
        overrides["augmentation"] = {"crop": min(crop, 64), "cutout": min(cutout, 512)}
    if isinstance(recipe.model, WhitenedCNNConfig):
        model = _adapt_whitened_cnn(recipe.model, ratio, num_classes)
        if ratio < 0.75:
            overrides["resolutions"] = []
        if image_count < SMALL_DATASET_IMAGES:  # approximately preserves the number of steps
            factor = math.sqrt(REFERENCE_IMAGE_COUNT / image_count)
            overrides["num_epochs"] = round(recipe.num_epochs * min(factor, 2))
            overrides["batch_size"] = round(recipe.batch_size / min(factor, 5))
    elif isinstance(recipe.model, TimmModelConfig):
        model = {"size": side_length} if side_length > recipe.model.size else {}
        if image_count < SMALL_DATASET_IMAGES:
            overrides["batch_size"] = batch_size = recipe.batch_size // 2
            epoch_count = math.ceil(MIN_FINE_TUNING_STEPS * batch_size / image_count)
            overrides["num_epochs"] = min(epoch_count, MAX_FINE_TUNING_EPOCHS)
    return overrides | ({"model": model} if model else {})


def _adapt_whitened_cnn(config: WhitenedCNNConfig, size_ratio: float, num_classes: int) -> RawConfig:
    """Downsample earlier, so that the last group receives a feature map of about the reference size."""
    halving_count = max(0, round(math.log2(size_ratio)))
    overrides: RawConfig = {"stem_stride": 2} if halving_count else {}
    widths = [32] * min(max(0, halving_count - 1), 8 - len(config.widths)) + config.widths
    widths[-1] = max(widths[-1], min(1024, 64 * math.ceil(num_classes / 32)))
    return overrides | ({"widths": widths} if widths != config.widths else {})
