import numpy as np
import pytest
import torch
from torch import nn

from pipeline.config.recipe import NormalizationConfig
from pipeline.inference.predictor import Predictor
from pipeline.models.classifier import Classifier
from tests.support.helpers import CPU


def test_tta_skips_confident_images():
    class LeftEdge(nn.Module):
        def forward(self, images):
            return torch.stack([torch.zeros(len(images)), 10 * images[:, 0, 0, 0]], dim=1)

    model = Classifier(LeftEdge(), NormalizationConfig(mean=(0, 0, 0), deviation=(1, 1, 1)), ["dark", "light"], (4, 4))
    pixels = np.zeros((2, 4, 4, 3), np.uint8)
    pixels[0, :, 0] = pixels[1, :, -1] = 255
    light = Predictor(model, CPU, [[0], [1]], 0.9).predict_probabilities(pixels)[:, 1]
    assert light == pytest.approx(torch.tensor([10.0, 5.0]).sigmoid().numpy())
