"""Defaults that depend on the data and the hardware: the image size, the recipe's scale, and flips."""

import platform
import shutil

from pipeline.config.adaptation import compute_adaptations
from pipeline.config.catalog import is_complete_recipe, load_named_recipes
from pipeline.config.loading import RawConfig, deep_merge
from pipeline.config.recipe import Recipe, TimmModelConfig
from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.data.profile import select_image_size

# For a network that trains from scratch. A pretrained one gets its `model.size`.
CPU_MAX_SIDE_LENGTH, GPU_MAX_SIDE_LENGTH = 64, 128
GPU_PRETRAINED_SIDE_LENGTH = 224


def resolve_image_size(settings: Settings, recipe: Recipe, competition: Competition) -> tuple[int, int]:
    if settings.image_size:
        return settings.image_size, settings.image_size
    has_gpu = _is_gpu_expected(settings.device)
    max_side_length = GPU_MAX_SIDE_LENGTH if has_gpu else CPU_MAX_SIDE_LENGTH
    if isinstance(recipe.model, TimmModelConfig):
        is_size_explicit = "size" in settings.sections.get("model", {})
        max_side_length = GPU_PRETRAINED_SIDE_LENGTH if has_gpu and not is_size_explicit else recipe.model.size
    size = select_image_size(competition.profile, min(max_side_length, 512))
    if isinstance(recipe.model, TimmModelConfig) and recipe.model.size < min(size) < max_side_length:
        return max_side_length, max_side_length  # a size that every backbone's patches divide
    return size


def compute_data_defaults(
    settings: Settings, recipe: Recipe, image_size: tuple[int, int], competition: Competition
) -> RawConfig:
    """Recipe overrides that apply wherever the user has set nothing."""
    defaults: RawConfig = {}
    if load_named_recipes()[settings.recipe].get("adapt") and not is_complete_recipe(settings.get_recipe_overrides()):
        defaults = compute_adaptations(recipe, image_size, len(competition.classes), len(competition.labels))
    if recipe.augmentation.flip != "none" and not competition.profile.is_mirror_safe:
        defaults = deep_merge(defaults, {"augmentation": {"flip": "none"}})
    return defaults


def _is_gpu_expected(requested_device: str) -> bool:
    """Without importing torch, which extract avoids."""
    has_gpu = shutil.which("nvidia-smi") is not None or (platform.system(), platform.machine()) == ("Darwin", "arm64")
    return has_gpu if requested_device == "auto" else requested_device != "cpu"
