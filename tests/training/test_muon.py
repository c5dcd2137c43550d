import pytest
import torch

from pipeline.training.muon import orthogonalize_matrix


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalization_equalizes_singular_values(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    projected = left.T @ orthogonalize_matrix(left * torch.linspace(1, 10, 8) @ right) @ right.T
    assert torch.allclose(projected, projected.diag().diag(), atol=1e-3)
    assert 0.6 < projected.diag().min() < projected.diag().max() < 1.3
