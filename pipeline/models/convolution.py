"""A convolution that selects its algorithm by the size of the feature map."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.models.winograd import convolve_winograd, is_winograd_faster, transform_filters


class SmallInputConv2d(nn.Conv2d):
    """On small maps, a dense layer or the Winograd algorithm is two to three times faster than a 3x3 kernel.

    It requires stride 1, and padding 1 for a 3x3 kernel.
    """

    # Whether a 2x2 max pool follows, which needs at least one full window.
    is_pooled = False
    # Set on a copy whose weights no longer change, to reuse the transformed filters for each map size.
    filter_cache: dict[tuple[int, int], Tensor] | None = None

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        if self.is_pooled and min(height, width) < 2:
            features = functional.pad(features, (0, int(width < 2), 0, int(height < 2)))
        if self.kernel_size != (3, 3) or features.is_cuda:
            return super().forward(features)
        if features.shape[2:] == (2, 2):
            outputs = self._convolve_dense(features)
        elif is_winograd_faster(features, self.out_channels):
            outputs = convolve_winograd(features, self._get_winograd_filters((features.shape[2], features.shape[3])))
        else:
            return super().forward(features)
        outputs = outputs if self.bias is None else outputs + self.bias[:, None, None].to(outputs.dtype)
        # Channels-last must not reach BatchNorm on MPS (pytorch#175189).
        return outputs.contiguous() if features.is_contiguous() else outputs

    def _convolve_dense(self, features: Tensor) -> Tensor:
        weight = self.weight.movedim(1, -1)
        matrix = torch.cat([weight[:, top : top + 2, left : left + 2] for top in (1, 0) for left in (1, 0)]).flatten(1)
        outputs = functional.linear(features.movedim(1, -1).flatten(1), matrix)
        return outputs.view(-1, 2, 2, self.out_channels).movedim(-1, 1)

    def _get_winograd_filters(self, map_size: tuple[int, int]) -> Tensor:
        cache = {} if self.filter_cache is None else self.filter_cache
        if map_size not in cache:
            cache[map_size] = transform_filters(self.weight, map_size)
        return cache[map_size]
