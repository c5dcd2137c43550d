"""Muon (Jordan et al., 2024) for hidden weights, Nesterov SGD for the rest. torch's Muon rejects 4-D weights."""

import contextlib
from typing import Any

import torch
from torch import Tensor

from pipeline.config.recipe import OptimizerConfig

SGD_MOMENTUM = 0.85
MOMENTUM_BUFFER_KEY = "velocity"  # stored in checkpoints


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move all singular values towards 1, by three Newton-Schulz iterations with Muon's published coefficients."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Optimizer):
    """Group 0 holds the hidden weights. They are renormalised at every step, which replaces weight decay."""

    def __init__(self, groups: list[dict[str, Any]], config: OptimizerConfig, dtype: torch.dtype) -> None:
        super().__init__(groups, {"momentum": SGD_MOMENTUM})
        self.dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        self.normalize_rows = config.normalize_rows
        self.param_groups[0]["momentum"] = config.momentum
        for group in self.param_groups:  # the same decay per step in every group, whatever its learning rate
            group["weight_decay"] = config.weight_decay * groups[0]["lr"] / group["lr"]
        self._streams: dict[Tensor, torch.cuda.Stream] = {}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        pending_streams, pending_updates = [], []
        for group_index, group in enumerate(self.param_groups):
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            updates = self._compute_nesterov_updates(weights, group, group["weight_decay"] if group_index else 0)
            if group_index:
                torch._foreach_mul_(updates, group["lr"])
                torch._foreach_sub_(weights, updates)
                continue
            pending_updates = updates  # must outlive the side streams that read them
            for weight, update in zip(weights, pending_updates, strict=True):
                # Each matrix is too small to saturate a GPU, so they are processed concurrently.
                stream = self._fork_stream(weight) if weight.is_cuda else None
                pending_streams += [stream] if stream else []
                with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
                    self._apply_orthogonal_update(weight, update, group["lr"])
        for stream in pending_streams:
            torch.cuda.current_stream().wait_stream(stream)

    def _compute_nesterov_updates(self, weights: list[Tensor], group: dict[str, Any], decay: float) -> list[Tensor]:
        gradients: Any = [weight.grad for weight in weights]
        if decay:
            gradients = torch._foreach_add(gradients, weights, alpha=decay)
        for weight in weights:
            if MOMENTUM_BUFFER_KEY not in self.state[weight]:
                self.state[weight][MOMENTUM_BUFFER_KEY] = torch.zeros_like(weight)
        buffers = [self.state[weight][MOMENTUM_BUFFER_KEY] for weight in weights]
        torch._foreach_mul_(buffers, group["momentum"])
        torch._foreach_add_(buffers, gradients)
        return list(torch._foreach_add(gradients, buffers, alpha=group["momentum"]))

    def _apply_orthogonal_update(self, weight: Tensor, update: Tensor, lr: Tensor) -> None:
        update = update.movedim(1, -1)  # flattens without a copy in channels-last
        matrix = orthogonalize_matrix(update.flatten(1).to(self.dtype)).float()
        if self.normalize_rows:
            row_norms = matrix.norm(dim=1, keepdim=True)
            lr = lr * row_norms.square().mean().sqrt() / (row_norms + 1e-8)
        weight.mul_(len(weight) ** 0.5 / weight.norm().clamp(min=1e-7))
        weight.sub_((matrix * lr).reshape(update.shape).movedim(-1, 1))

    def _fork_stream(self, weight: Tensor) -> torch.cuda.Stream:
        if weight not in self._streams:
            self._streams[weight] = torch.cuda.Stream()
        self._streams[weight].wait_stream(torch.cuda.current_stream())
        return self._streams[weight]
