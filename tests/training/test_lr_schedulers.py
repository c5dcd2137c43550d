import pytest

from pipeline.config.recipe import StepLRConfig, WarmupDecayConfig
from pipeline.training.lr_schedulers import compute_lr_factor


def test_lr_factors_match_their_formulas():
    assert [compute_lr_factor(StepLRConfig(kind="step"), 0, epoch) for epoch in (0, 9, 10)] == [1, 1, 0.1]
    assert [
        compute_lr_factor(WarmupDecayConfig(kind="cosine"), progress, 0) for progress in (0, 0.5, 1)
    ] == pytest.approx([1, 0.5, 0])
    assert [
        compute_lr_factor(WarmupDecayConfig(kind="linear", warmup=0.2), progress, 0) for progress in (0, 0.2, 0.6)
    ] == pytest.approx([0.1, 1, 0.5])
