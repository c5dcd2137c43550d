"""Learning-rate schedules: functions of training progress, or ReduceLROnPlateau."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pipeline.config.recipe import (
    FixedScheduleConfig,
    ReduceLROnPlateauConfig,
    ReplayConfig,
    ScheduleConfig,
    StepLRConfig,
)


def compute_lr_factor(config: FixedScheduleConfig, progress: float, epoch_index: int) -> float:
    """The multiplier of the base learning rate, for `progress` in [0, 1]."""
    if isinstance(config, StepLRConfig):
        return config.factor ** (epoch_index // config.every)
    if isinstance(config, ReplayConfig):
        return config.factors[min(epoch_index, len(config.factors) - 1)]
    if progress < config.warmup:
        return 0.1 + 0.9 * progress / config.warmup
    progress = (progress - config.warmup) / (1 - config.warmup)
    return {"constant": 1, "linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2}[config.kind]


class LRScheduler:
    """Keeps the optimiser's learning rates in persistent tensors, so that a CUDA graph reads their current values."""

    def __init__(self, config: ScheduleConfig, optimizer: Optimizer, device: torch.device) -> None:
        self.config, self.optimizer = config, optimizer
        self.base_lrs: list[float] = [group["lr"] for group in optimizer.param_groups]
        self.plateau = None
        if isinstance(config, ReduceLROnPlateauConfig):
            self.plateau = ReduceLROnPlateau(optimizer, "max", config.factor, config.patience, config.threshold)
        options: dict[str, Any] = {"device": device} if device.type == "cuda" else {"dtype": torch.float64}
        self._lr_tensors = [torch.zeros((), **options) for _ in self.base_lrs]
        self.set_lrs(self.base_lrs)

    def get_last_lr(self) -> list[float]:
        return self._last_lrs

    def set_lrs(self, lrs: Iterable[float]) -> None:
        self._last_lrs = list(lrs)
        for group, tensor, lr in zip(self.optimizer.param_groups, self._lr_tensors, self._last_lrs, strict=True):
            group["lr"] = tensor.fill_(lr)

    def step(self, progress: float, epoch_index: int) -> None:
        if not isinstance(self.config, ReduceLROnPlateauConfig):
            factor = compute_lr_factor(self.config, progress, epoch_index)
            self.set_lrs(base_lr * factor for base_lr in self.base_lrs)

    def step_epoch(self, validation_accuracy: float) -> None:
        if self.plateau:
            for group, lr in zip(self.optimizer.param_groups, self._last_lrs, strict=True):
                group["lr"] = lr
            self.plateau.step(validation_accuracy)
            self.set_lrs(group["lr"] for group in self.optimizer.param_groups)

    def state_dict(self) -> dict[str, Any]:
        return self.plateau.state_dict() if self.plateau else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.plateau:
            self.plateau.load_state_dict(state)
