import pytest
import torch
from torch import nn

from pipeline.config.catalog import build_recipe
from pipeline.inference.fusion import fuse_batch_norm
from pipeline.models.plain import build_plain_cnn
from pipeline.models.whitened import build_whitened_cnn


@pytest.mark.parametrize("name", ["deep", "pooled"])
def test_fusion_preserves_outputs(name):
    spec = build_recipe(name, {}).model
    network = build_whitened_cnn(spec, 10) if name == "deep" else build_plain_cnn(spec, 10, (32, 32))
    images = torch.randn(4, 3, 32, 32)
    network(images)
    fused = fuse_batch_norm(network)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in fused.modules())
    assert torch.allclose(fused(images), network.eval()(images), atol=1e-4)


def test_negative_scale_is_not_fused_across_a_pool():
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.MaxPool2d(2), nn.BatchNorm2d(4)).eval()
    nn.init.constant_(network[2].weight, -1)
    images = torch.randn(2, 3, 8, 8)
    assert torch.allclose(fuse_batch_norm(network)(images), network(images))
