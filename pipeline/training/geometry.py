"""Affine warps with one matrix per image."""

import torch
from torch import Tensor
from torch.nn import functional


def create_rotations(angles: Tensor, images: Tensor) -> Tensor:
    """(count, 2, 3) matrices. Normalised coordinates need the aspect ratio to keep a rotation rigid."""
    aspect_ratio, cosines, sines = images.shape[3] / images.shape[2], angles.cos(), angles.sin()
    zeros = torch.zeros_like(angles)
    return torch.stack([cosines, -sines / aspect_ratio, zeros, sines * aspect_ratio, cosines, zeros], 1).view(-1, 2, 3)


def warp_images(
    images: Tensor, matrices: Tensor, output_size: tuple[int, int] | None = None, padding: str = "reflection"
) -> Tensor:
    grid = functional.affine_grid(
        matrices, [*images.shape[:2], *(output_size or images.shape[2:])], align_corners=False
    )
    # Bicubic blurs less, but some versions of torch lack it on MPS, which also misreads channels-last (pytorch#174339).
    mode = "bilinear" if images.device.type == "mps" else "bicubic"
    return functional.grid_sample(images.contiguous(), grid, mode, padding, align_corners=False)
