import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from pipeline.models.plain import AdaptiveFlatten


@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 6), st.integers(1, 6))
def test_adaptive_flatten_matches_adaptive_pooling(height, width, output_height, output_width):
    features, output_size = torch.rand(2, 3, height, width), (output_height, output_width)
    expected = functional.adaptive_avg_pool2d(features, output_size).flatten(1)
    assert torch.allclose(AdaptiveFlatten(output_size)(features), expected, atol=1e-6)
