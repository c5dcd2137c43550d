"""3x3 convolution of a small feature map by the Winograd (Toom-Cook) algorithm, with the whole map as one tile.

An n x n map needs (n + 2)^2 multiplications per channel pair instead of 9 n^2. The input transform, the channel mixing
and the output transform are each one batched matrix product, so autograd provides the backward pass.
"""

from functools import cache

import torch
from torch import Tensor

# With the point at infinity, enough for 9 x 9. Their order minimises the rounding error of smaller maps.
INTERPOLATION_POINTS = (0, 1, -1, 1 / 2, -2, 2, -1 / 2, 3 / 4, -4 / 3, 4 / 3)
# Rounding error grows with the map: in float32 it is 3e-4 at 9 x 9; in bfloat16 it is 2% at 3 x 3 and 6% at 5 x 5.
MAX_SIDE_LENGTH = {torch.float32: 9, torch.bfloat16: 3}
# Below these, the transforms of the activations or of the filters cost more than they save.
MIN_CHANNELS = 48
MIN_BATCH_SIZE = 32


def is_winograd_faster(features: Tensor, out_channels: int) -> bool:
    if features.device.type != "cpu" or torch.compiler.is_exporting() or torch.jit.is_tracing():
        return False
    batch_size, in_channels, height, width = features.shape
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
    is_small = min(height, width) > 2 and max(height, width) <= MAX_SIDE_LENGTH.get(dtype, 0)
    return is_small and min(in_channels, out_channels) >= MIN_CHANNELS and batch_size >= MIN_BATCH_SIZE


def transform_filters(weight: Tensor, map_size: tuple[int, int]) -> Tensor:
    """Returns (points, in_channels, out_channels)."""
    with torch.autocast("cpu", enabled=False):
        filters = _create_transforms(*map_size)[1] @ weight.permute(2, 3, 1, 0).reshape(9, -1)
    return filters.view(-1, weight.shape[1], weight.shape[0])


def convolve_winograd(features: Tensor, filters: Tensor) -> Tensor:
    """Equals conv2d with padding 1, for the result of `transform_filters`. The output is channels-last."""
    batch_size, channels, height, width = features.shape
    input_transform, _, output_transform = _create_transforms(height, width)
    pixels = features.movedim(1, -1).reshape(batch_size, height * width, channels)
    # bmm accepts the transposed views without copying them.
    points = torch.bmm(input_transform.expand(batch_size, -1, -1), pixels)
    products = torch.bmm(points.transpose(0, 1), filters)
    outputs = torch.bmm(output_transform.expand(batch_size, -1, -1), products.transpose(0, 1))
    return outputs.view(batch_size, height, width, -1).movedim(-1, 1)


@cache
def _create_transforms(height: int, width: int) -> tuple[Tensor, ...]:
    """The input, filter and output transforms, as Kronecker products of those for each axis."""
    with torch.inference_mode(False):
        axes = zip(_create_axis_transforms(height), _create_axis_transforms(width), strict=True)
        return tuple(torch.kron(rows.contiguous(), columns.contiguous()).float() for rows, columns in axes)


def _create_axis_transforms(length: int) -> tuple[Tensor, Tensor, Tensor]:
    points = torch.tensor(INTERPOLATION_POINTS[: length + 1], dtype=torch.float64)

    def create_vandermonde(degree: int) -> Tensor:
        return torch.cat([points[:, None] ** torch.arange(degree), torch.eye(degree, dtype=torch.float64)[-1:]])

    # The first and last columns would multiply the zero padding.
    return create_vandermonde(length + 2).inverse().T[:, 1:-1], create_vandermonde(3), create_vandermonde(length).T
