"""Batched augmentation with independent random parameters for each image.

torchvision's crop, flip, jitter and erasing sample once per batch, so only its MixUp and CutMix are used.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.recipe import AugmentationConfig
from pipeline.models.classifier import convert_to_float
from pipeline.training.geometry import create_rotations, warp_images
from pipeline.training.trivial_augment import apply_trivial_augment


def augment_images(pixels: Tensor, config: AugmentationConfig, flip_state: Tensor, scale: float = 1) -> Tensor:
    """uint8 NHWC to model input. With alternating flips, `flip_state` marks the images to flip."""
    flip_masks = {
        "none": torch.zeros_like(flip_state),
        "random": torch.rand(len(pixels), device=pixels.device) < 0.5,
        "alternate": flip_state,
    }
    if config.crop or config.flip != "none":
        pixels = apply_crop_and_flip(pixels, config.crop, config.padding, flip_masks[config.flip])
    images = convert_to_float(pixels)
    if config.vertical_flip:
        images = torch.where(images.new_empty(len(images), 1, 1, 1).uniform_() < 0.5, images.flip(2), images)
    if config.rotation:
        angles = images.new_empty(len(images)).uniform_(-1, 1) * math.radians(config.rotation)
        padding = "reflection" if config.padding == "reflect" else "zeros"
        images = warp_images(images, create_rotations(angles, images), padding=padding).clamp_(0, 1)
    if config.trivial_augment:
        images = apply_trivial_augment(images)
    if config.brightness or config.contrast or config.saturation or config.hue:
        images = apply_color_jitter(images, config)
    if scale < 1 and config.window < 1:  # the crop already occludes part of the image, so it replaces cutout
        return apply_random_resized_crop(images, scale, config.window)
    return resize_batch(apply_cutout(images, config.cutout) if config.cutout else images, scale)


def apply_crop_and_flip(pixels: Tensor, max_shift: int, padding: str, flip_mask: Tensor) -> Tensor:
    """Translate each image by up to `max_shift` pixels and flip those in `flip_mask`, in one gather."""
    image_count, height, width, _ = pixels.shape
    rows, is_row_padding = _sample_shifted_coordinates(image_count, height, max_shift, pixels.device)
    columns, is_column_padding = _sample_shifted_coordinates(image_count, width, max_shift, pixels.device)
    columns = torch.where(flip_mask[:, None], width - 1 - columns, columns)
    rows = rows + height * torch.arange(image_count, device=pixels.device)[:, None]
    indices = rows[:, :, None] * width + columns[:, None, :]
    cropped = pixels.reshape(-1, 3).index_select(0, indices.flatten()).view_as(pixels)
    if padding == "zeros":
        cropped.masked_fill_((is_row_padding[:, :, None] | is_column_padding[:, None, :])[..., None], 0)
    return cropped


def _sample_shifted_coordinates(count: int, length: int, max_shift: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Source coordinates, reflected at the borders, and a mask of those that were out of bounds."""
    shifted = torch.arange(length, device=device) + torch.randint(-max_shift, max_shift + 1, (count, 1), device=device)
    reflected = (length - 1 - (length - 1 - shifted.abs()).abs()).clamp(0, length - 1)
    return reflected, (shifted < 0) | (shifted >= length)


def apply_color_jitter(images: Tensor, config: AugmentationConfig) -> Tensor:
    """Brightness, contrast, saturation and hue, composed into one affine colour transform per image."""
    image_count, _, height, width = images.shape

    def sample_uniform(half_width: float) -> Tensor:
        return images.new_empty(image_count, 1, 1).uniform_(-half_width, half_width)

    identity = torch.eye(3, device=images.device)
    to_grayscale = _get_luma_weights(images.device).expand(3, 3)
    # A 90-degree rotation about the grey axis.
    quarter_rotation = (identity.roll(1, 0) - identity.roll(-1, 0)) / math.sqrt(3)
    angle = 2 * math.pi * sample_uniform(config.hue)
    rotation = angle.cos() * identity + angle.sin() * quarter_rotation
    color_matrix = to_grayscale + (1 + sample_uniform(config.saturation)) * (identity - to_grayscale) @ rotation
    brightness, contrast = 1 + sample_uniform(config.brightness), 1 + sample_uniform(config.contrast)

    colors = images.permute(0, 2, 3, 1).reshape(image_count, -1, 3)
    mean_luma = (colors @ to_grayscale[0]).mean(1).view(image_count, 1, 1)
    colors = torch.baddbmm(brightness * (1 - contrast) * mean_luma, colors, (brightness * contrast * color_matrix).mT)
    return colors.clamp_(0, 1).view(image_count, height, width, 3).permute(0, 3, 1, 2)


@cache  # a host-to-device copy would synchronise every step
def _get_luma_weights(device: torch.device) -> Tensor:
    return torch.tensor([0.299, 0.587, 0.114], device=device)


def apply_cutout(images: Tensor, side_length: int) -> Tensor:
    """Fill a random square of each image with grey, in place."""

    def sample_interval_mask(length: int) -> Tensor:
        start = torch.randint(max(1, length - side_length + 1), (len(images), 1), device=images.device)
        offsets = torch.arange(length, device=images.device) - start
        return (offsets >= 0) & (offsets < side_length)

    mask = sample_interval_mask(images.shape[2])[:, :, None] & sample_interval_mask(images.shape[3])[:, None, :]
    return images.masked_fill_(mask[:, None], 0.5)


def apply_mixup_cutmix(
    images: Tensor, targets: Tensor, config: AugmentationConfig, num_classes: int
) -> tuple[Tensor, Tensor]:
    """Apply MixUp or CutMix, at random if both are enabled. The targets become class probabilities."""
    if not (config.mixup or config.cutmix):
        return images, targets
    from torchvision.transforms import v2

    alphas = {v2.MixUp: config.mixup, v2.CutMix: config.cutmix}
    transforms = [transform(alpha=alpha, num_classes=num_classes) for transform, alpha in alphas.items() if alpha]
    mixed_images, soft_targets = v2.RandomChoice(transforms)(images, targets)
    return mixed_images, soft_targets


def scale_size(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize_batch(images: Tensor, scale: float) -> Tensor:
    if scale == 1:
        return images
    size = scale_size((images.shape[2], images.shape[3]), scale)
    return functional.interpolate(images, size, mode="bilinear", antialias=images.device.type != "mps")


def apply_random_resized_crop(images: Tensor, scale: float, min_side_fraction: float) -> Tensor:
    """Crop each side to a random fraction of at least `min_side_fraction`, and resize to `scale` of the input."""
    side_fractions = images.new_empty(len(images), 2).uniform_(min_side_fraction, 1)
    centers = torch.empty_like(side_fractions).uniform_(-1, 1) * (1 - side_fractions)
    matrices = torch.cat([side_fractions.diag_embed(), centers[..., None]], 2)
    return warp_images(images, matrices, scale_size((images.shape[2], images.shape[3]), scale))
