import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pipeline.models.convolution import SmallInputConv2d
from pipeline.models.winograd import is_winograd_faster


@given(st.integers(3, 9), st.integers(3, 9), st.booleans())
def test_outputs_and_gradients_match_conv2d(height, width, has_bias):
    layer = SmallInputConv2d(48, 56, 3, padding=1, bias=has_bias)
    features = torch.randn(32, 48, height, width).contiguous(memory_format=torch.channels_last).requires_grad_()
    assert is_winograd_faster(features, 56)
    actual, expected = layer(features), nn.Conv2d.forward(layer, features)
    gradient, inputs = torch.randn_like(expected), [features, *layer.parameters()]
    results = ([outputs, *torch.autograd.grad(outputs, inputs, gradient)] for outputs in (actual, expected))
    for actual_value, expected_value in zip(*results, strict=True):
        assert (actual_value - expected_value).norm() / expected_value.norm() < (
            1e-3 if max(height, width) > 7 else 1e-4
        )


def test_bfloat16_uses_it_only_where_the_error_is_small():
    with torch.autocast("cpu", torch.bfloat16):
        assert [is_winograd_faster(torch.empty(32, 64, side, side), 64) for side in (3, 5, 7)] == [True, False, False]
