"""ResNets for small images."""

from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.recipe import ResNetConfig, WideResNetConfig


def build_cifar_resnet(config: ResNetConfig, num_classes: int) -> nn.Module:
    from torchvision.models import get_model

    network = get_model(f"resnet{config.depth}", num_classes=num_classes)
    # ImageNet's stem would reduce a 32x32 image to 8x8.
    network.conv1, network.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return network


class PreActivationBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(in_channels)
        self.residual = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
            nn.Dropout(dropout),
            nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False),
        )
        needs_projection = in_channels != out_channels or stride > 1
        self.projection = nn.Conv2d(in_channels, out_channels, 1, stride, bias=False) if needs_projection else None

    def forward(self, features: Tensor) -> Tensor:
        activated = functional.relu(self.norm(features))
        return self.residual(activated) + (self.projection(activated) if self.projection else features)


def build_wide_resnet(config: WideResNetConfig, num_classes: int) -> nn.Sequential:
    channels = 16
    layers: list[nn.Module] = [nn.Conv2d(3, channels, 3, padding=1, bias=False)]
    for group_index, base_width in enumerate((16, 32, 64)):
        for block_index in range((config.depth - 4) // 6):
            stride = 2 if group_index and not block_index else 1
            layers.append(PreActivationBlock(channels, base_width * config.width, stride, config.dropout))
            channels = base_width * config.width
    head = [
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(channels, num_classes),
    ]
    network = nn.Sequential(*layers, *head)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return network
