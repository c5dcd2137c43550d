"""Building a recipe's optimiser, and restoring its state."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from pipeline.config.recipe import OptimizerConfig
from pipeline.training.muon import Muon
from pipeline.utils.errors import PipelineError


def build_optimizer(
    model: nn.Module, config: OptimizerConfig, learning_rate: float, dtype: torch.dtype, capturable: bool = False
) -> Optimizer:
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    weights = [parameter for parameter in trainable if parameter.ndim > 1]
    if not trainable:
        raise PipelineError("The model has no trainable parameters. Add a Linear or Conv2d layer that is not frozen.")
    hidden_weights, head_weights = weights[:-1], weights[-1:]
    fused = all(parameter.is_floating_point() for parameter in trainable)  # the fused kernels reject complex values
    biases_and_scales = [parameter for parameter in trainable if parameter.ndim <= 1]
    groups: list[dict[str, Any]] = [
        {"params": hidden_weights, "lr": learning_rate},
        {"params": head_weights, "lr": learning_rate * config.head_rate},
        {"params": biases_and_scales, "lr": learning_rate * config.bias_rate},
    ]
    match config.kind:
        case "adam" | "adamw":
            optimizer_class = torch.optim.Adam if config.kind == "adam" else torch.optim.AdamW
            betas = (config.momentum, config.second_momentum)
            return optimizer_class(
                groups, betas=betas, weight_decay=config.weight_decay, fused=fused, capturable=capturable
            )
        case "sgd":
            optimizer = torch.optim.SGD(groups, momentum=config.momentum, weight_decay=config.weight_decay, fused=fused)
            # If the scaler skips the first step, the fused kernel leaves its new buffers uninitialised.
            for parameter in trainable if config.momentum else []:
                optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
            return optimizer
        case "muon":
            return Muon(groups, config, dtype)


def load_optimizer_state(optimizer: Optimizer, state_dict: dict[str, Any]) -> None:
    """Load per-parameter state, which may come from another device. The groups keep this device's options."""
    groups = optimizer.state_dict()["param_groups"]
    optimizer.load_state_dict({"state": state_dict["state"], "param_groups": groups})
    for parameter, state in optimizer.state.items():
        for key, value in state.items():
            if isinstance(value, Tensor) and value.ndim > 1:  # fused kernels assume the parameter's strides
                state[key] = torch.empty_like(parameter).copy_(value)
