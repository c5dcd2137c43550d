"""An ensemble as one nn.Module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline.evaluation.ensemble import EnsembleConfig
from pipeline.models.classifier import ImageModel


class EnsembleModel(ImageModel):
    """Returns the logarithm of its members' combined probabilities."""

    def __init__(self, members: Sequence[ImageModel], config: EnsembleConfig) -> None:
        super().__init__(members[0].classes, members[0].image_size)
        self.members = nn.ModuleList(members)
        self.config = config

    def forward(self, images: Tensor) -> Tensor:
        probabilities = [member(images).softmax(1) for member in self.members]
        weights = self.config.compute_member_weights(probabilities[0].amax(1, keepdim=True))
        combined = torch.stack([value * weight for value, weight in zip(probabilities, weights, strict=True)]).sum(0)
        return combined.log() / self.temperature
