import numpy as np
import pytest
import torch
from torch import nn

from pipeline.config.recipe import NormalizationConfig
from pipeline.inference.grad_cam import compute_grad_cam
from pipeline.models.classifier import Classifier
from pipeline.runs.weights import load_classifier


class TokenPool(nn.Module):
    def forward(self, features):
        return features.flatten(2).mT


@pytest.mark.parametrize("uses_tokens", [False, True])
def test_map_highlights_the_region_of_the_class(uses_tokens):
    detector = nn.Conv2d(3, 2, 4, stride=4, bias=False)
    nn.init.zeros_(detector.weight)
    detector.weight.data[0, 0] = detector.weight.data[1, 2] = 1
    pooling = [TokenPool(), nn.AdaptiveAvgPool2d((1, 2))] if uses_tokens else [nn.AdaptiveAvgPool2d(1)]
    normalization = NormalizationConfig(mean=(0, 0, 0), deviation=(1, 1, 1))
    model = Classifier(nn.Sequential(detector, *pooling, nn.Flatten()), normalization, ["red", "blue"], (16, 16))
    pixels = np.zeros((2, 16, 16, 3), np.uint8)
    pixels[:, :4, 12:, 0] = pixels[:, 12:, :4, 2] = 255
    maps = compute_grad_cam(model, pixels, np.array([0, 1]))
    assert [(maps[index, 0, 15], maps[index, 15, 0]) for index in (0, 1)] == [(1, 0), (0, 1)]


def test_model_without_an_input_gradient_gets_empty_maps(trained_run):
    model = load_classifier(trained_run, None)
    model.network.register_forward_pre_hook(lambda _, inputs: torch.from_numpy(inputs[0].numpy()))
    assert not compute_grad_cam(model, np.zeros((2, 32, 32, 3), np.uint8), np.array([0, 1])).any()
