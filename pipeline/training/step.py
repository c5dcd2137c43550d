"""One optimisation step. It reads and writes only tensors, so that a CUDA graph can capture it."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from pipeline.hardware.device import DeviceContext
from pipeline.training.ema import ModelEMA


class TrainStep:
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        model_ema: ModelEMA | None,
        label_smoothing: float,
        context: DeviceContext,
    ) -> None:
        self.model, self.optimizer, self.model_ema = model, optimizer, model_ema
        self.label_smoothing, self.context = label_smoothing, context
        self.scaler = torch.GradScaler(context.device.type, enabled=context.dtype == torch.float16)
        # Multiplies the summed loss. DDP averages over ranks, whose shards can differ in size.
        self.loss_weight = torch.ones((), device=context.device)

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        """Update the weights, and return the detached logits."""
        with self.context.autocast():
            logits: Tensor = self.model(images)
        loss = functional.cross_entropy(logits, targets, label_smoothing=self.label_smoothing, reduction="sum")
        self.optimizer.zero_grad()
        self.scaler.scale(loss * self.loss_weight).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.model_ema:
            self.model_ema.update_parameters()
        return logits.detach()
