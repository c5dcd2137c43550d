import torch
from torch import nn

from pipeline.config.recipe import OptimizerConfig
from pipeline.training.optimizers import build_optimizer


def test_sgd_recovers_when_the_first_scaled_step_overflows():
    model, scaler = nn.Linear(64, 64), torch.GradScaler("cpu")
    optimizer = build_optimizer(model, OptimizerConfig(kind="sgd"), 0.1, torch.float16)
    initial_bias = model.bias.detach().clone()
    for factor in (torch.inf, 1):
        optimizer.zero_grad()
        scaler.scale(factor * model(torch.ones(64)).sum()).backward()
        torch.full((64,), torch.nan)  # freed at once, so that an uninitialised buffer may reuse it
        scaler.step(optimizer)
        scaler.update()
    assert torch.allclose(model.bias, initial_bias - 0.1)
