"""A CNN that converges in few epochs. Its stem and initialisation follow hlb-CIFAR10 and cifar10-airbench."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.recipe import WhitenedCNNConfig
from pipeline.models.convolution import SmallInputConv2d


class PatchWhiteningConv2d(nn.Conv2d):
    """A frozen convolution that applies PCA whitening to 2x2 patches."""

    def __init__(self, component_count: int, stride: int = 1) -> None:
        super().__init__(3, 2 * component_count, 2, stride, bias=False)
        self.requires_grad_(False)

    def fit_filters(self, images: Tensor) -> None:
        patches = functional.unfold(images, 2, stride=2).mT.flatten(0, 1)
        eigenvalues, eigenvectors = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (eigenvectors / (eigenvalues + 5e-4).sqrt()).T[-self.out_channels // 2 :].reshape(-1, 3, 2, 2)
        self.weight.copy_(torch.cat([filters, -filters]))  # both signs, so that the activation loses no information


class ResidualBlock(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        residual: Tensor = super().forward(features)
        return features + residual


class GlobalMaxPool2d(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return functional.max_pool2d(features, tuple(features.shape[2:])).flatten(1)


def build_whitened_cnn(config: WhitenedCNNConfig, num_classes: int) -> nn.Sequential:
    def build_conv_block(
        in_channels: int, out_channels: int, kernel_size: int = 3, pool: bool = False
    ) -> nn.Sequential:
        convolution = SmallInputConv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 3, bias=False)
        convolution.is_pooled = pool
        nn.init.dirac_(convolution.weight[:in_channels])
        norm = nn.BatchNorm2d(out_channels, momentum=config.batch_norm_momentum)
        norm.weight.requires_grad_(False)
        pooling = [nn.MaxPool2d(2, ceil_mode=kernel_size == 2)] if pool else []
        return nn.Sequential(convolution, *pooling, norm, nn.SiLU())

    stem = PatchWhiteningConv2d(config.whitening_components, config.stem_stride)
    layers: list[nn.Module] = [stem, nn.SiLU()]
    channels = stem.out_channels
    for index, width in enumerate(config.widths):
        pair_count, unpaired_count = divmod(config.depth - 1, 2)
        group = [build_conv_block(channels, width, _get_group_value(config.pool_kernel, index), pool=True)]
        for _ in range(pair_count):
            kernel_sizes = (3, _get_group_value(config.residual_kernel, index))
            group.append(ResidualBlock(*(build_conv_block(width, width, size) for size in kernel_sizes)))
        group += [build_conv_block(width, width) for _ in range(unpaired_count)]
        layers.append(nn.Sequential(*group))
        channels = width
    head = nn.Linear(channels, num_classes, bias=False)
    nn.init.normal_(head.weight, std=1 / channels)
    return nn.Sequential(*layers, GlobalMaxPool2d(), nn.Dropout(config.dropout), head)


def _get_group_value(values: int | Sequence[int], group_index: int) -> int:
    return values if isinstance(values, int) else values[min(group_index, len(values) - 1)]
