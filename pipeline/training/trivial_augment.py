"""Batched TrivialAugment (Müller and Hutter, 2021): each image gets one of 14 operations, at a uniform strength.

The ranges are those of torchvision's TrivialAugmentWide, which applies one operation to a whole batch.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pipeline.training.geometry import create_rotations, warp_images

MAX_ROTATION = math.radians(135)
MAX_FACTOR = 0.99
Operation = Callable[[Tensor, Tensor], Tensor]


def apply_trivial_augment(images: Tensor) -> Tensor:
    """A random permutation is split between the operations, so that no tensor shape depends on device values."""
    groups = torch.randperm(len(images), device=images.device).tensor_split(len(OPERATIONS))
    outputs = torch.empty_like(images)
    for operation_index, indices in zip(torch.randperm(len(OPERATIONS)).tolist(), groups, strict=True):
        if len(indices):
            strengths = images.new_empty(len(indices), 1, 1, 1).uniform_(-1, 1)
            outputs[indices] = OPERATIONS[operation_index](images[indices], strengths).clamp(0, 1)
    return outputs


def _shear_or_translate(images: Tensor, strengths: Tensor, row: int, column: int, limit: float) -> Tensor:
    matrices = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
    matrices[:, row, column] = limit * strengths.flatten()
    return warp_images(images, matrices, padding="zeros")


def _rotate_images(images: Tensor, strengths: Tensor) -> Tensor:
    return warp_images(images, create_rotations(MAX_ROTATION * strengths.flatten(), images), padding="zeros")


def _extrapolate_from(create_reference: Callable[[Tensor], Tensor], images: Tensor, strengths: Tensor) -> Tensor:
    return images + MAX_FACTOR * strengths * (images - create_reference(images))


def _posterize_images(images: Tensor, strengths: Tensor) -> Tensor:
    step = 2 ** (6 * strengths.abs()).round()
    return (images * 255 / step + 1e-4).floor() * step / 255


def _call_torchvision(function_name: str, images: Tensor, *arguments: float) -> Tensor:
    from torchvision.transforms.v2 import functional

    return getattr(functional, function_name)(images.contiguous(), *arguments)


_convert_to_grayscale = partial(_call_torchvision, "rgb_to_grayscale")
OPERATIONS: list[Operation] = [
    lambda images, _: images,
    partial(_shear_or_translate, row=0, column=1, limit=MAX_FACTOR),
    partial(_shear_or_translate, row=1, column=0, limit=MAX_FACTOR),
    # Up to half the image: coordinates run from -1 to 1.
    partial(_shear_or_translate, row=0, column=2, limit=1),
    partial(_shear_or_translate, row=1, column=2, limit=1),
    _rotate_images,
    partial(_extrapolate_from, torch.zeros_like),  # brightness
    partial(_extrapolate_from, _convert_to_grayscale),  # saturation
    partial(_extrapolate_from, lambda images: _convert_to_grayscale(images).mean((2, 3), keepdim=True)),  # contrast
    partial(_extrapolate_from, lambda images: _call_torchvision("adjust_sharpness", images, 0)),
    _posterize_images,
    lambda images, strengths: torch.where(images >= strengths.abs(), 1 - images, images),  # solarisation
    lambda images, _: _call_torchvision("autocontrast", images),
    lambda images, _: _call_torchvision("equalize", images),
]
