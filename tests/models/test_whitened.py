import pytest
import torch
from torch import nn

from pipeline.config.catalog import build_recipe
from pipeline.models.convolution import SmallInputConv2d
from pipeline.models.whitened import PatchWhiteningConv2d, build_whitened_cnn


def test_whitening_decorrelates_patches():
    images, stem = torch.randn(200, 3, 8, 8).cumsum(3), PatchWhiteningConv2d(8)
    stem.fit_filters(images)
    patches = stem(images)[:, :8, ::2, ::2].movedim(1, -1).flatten(0, 2)
    assert torch.allclose(patches.T @ patches / len(patches), torch.eye(8), atol=0.01)


def test_small_input_convolution_matches_conv2d():
    layer, features = SmallInputConv2d(5, 7, 3, padding=1), torch.randn(4, 5, 2, 2)
    assert torch.allclose(layer(features), nn.Conv2d.forward(layer, features), atol=1e-5)


@pytest.mark.parametrize("name", ["deep", "fast"])
@pytest.mark.parametrize("size", [(3, 3), (6, 6), (8, 8), (5, 40)])
def test_small_images_are_accepted(name, size):
    assert build_whitened_cnn(build_recipe(name, {}).model, 10)(torch.rand(2, 3, *size)).shape == (2, 10)


def test_contiguous_input_stays_contiguous_for_mps():
    network, layouts = build_whitened_cnn(build_recipe("fast", {}).model, 10), []
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(lambda _, inputs: layouts.append(inputs[0].is_contiguous()))
    network(torch.rand(2, 3, 20, 20))
    assert layouts == [True] * 9
