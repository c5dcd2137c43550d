"""VGG-style CNNs, as used in the classic tutorials."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.recipe import PlainCNNConfig
from pipeline.models.convolution import SmallInputConv2d


class AdaptiveFlatten(nn.Module):
    """Pools to `output_size` if needed, as at reduced training resolutions, then flattens."""

    def __init__(self, output_size: tuple[int, int]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, features: Tensor) -> Tensor:
        if self.output_size == (1, 1):
            features = functional.adaptive_avg_pool2d(features, 1)
        elif features.shape[2:] != self.output_size:
            # As matrix products, since MPS pools adaptively only between divisible sizes (pytorch#96056).
            device = features.device if features.is_cuda else None  # a CUDA graph cannot copy from the host
            rows, columns = (
                functional.adaptive_avg_pool1d(torch.eye(length, device=device), output_length).to(features)
                for length, output_length in zip(features.shape[2:], self.output_size, strict=True)
            )
            features = rows.T @ features @ columns
        return features.flatten(1)


def build_plain_cnn(config: PlainCNNConfig, num_classes: int, image_size: tuple[int, int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for stage_index, widths in enumerate(config.stages):
        for width in widths:
            layers.append(SmallInputConv2d(channels, width, 3, padding=1, bias=config.bias))
            layers += [nn.BatchNorm2d(width)] if config.batch_norm else []
            layers.append(nn.ReLU(inplace=True))
            channels = width
        layers.insert(-1, nn.MaxPool2d(2))  # commutes with ReLU, which then processes a quarter of the elements
        layers += _build_dropout(config.stage_dropout[stage_index] if stage_index < len(config.stage_dropout) else 0)

    stage_count = len(config.stages)
    map_size = (1, 1) if config.average_pool else (image_size[0] >> stage_count, image_size[1] >> stage_count)
    feature_count = channels * map_size[0] * map_size[1]
    layers += [AdaptiveFlatten(map_size), *_build_dropout(config.feature_dropout)]
    if config.hidden:
        layers += [nn.Linear(feature_count, config.hidden), nn.ReLU(inplace=True)]
        layers += [nn.BatchNorm1d(config.hidden)] if config.hidden_batch_norm else []
    head = nn.Linear(config.hidden or feature_count, num_classes)
    return nn.Sequential(*layers, *_build_dropout(config.dropout), head)


def _build_dropout(probability: float) -> list[nn.Module]:
    return [nn.Dropout(probability)] if probability else []
