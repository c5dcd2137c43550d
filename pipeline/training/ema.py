"""An exponential moving average (EMA) of a model's weights and buffers.

It holds tensors, not a second module, since a custom model may not support deepcopy.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class ModelEMA:
    def __init__(self, model: nn.Module, max_decay: float, device: torch.device) -> None:
        self.model, self.max_decay = model, max_decay
        self._averages = {name: value.clone() for name, value in self._get_float_tensors().items()}
        # 1 - decay, as a tensor so that a CUDA graph reads its current value.
        self._update_weight = torch.ones((), device=device)

    def set_step(self, step_index: int) -> None:
        # The decay warms up; otherwise a short run's average stays near the initialisation.
        self._update_weight.fill_(1 - min(self.max_decay, step_index / (step_index + 9)))

    @torch.no_grad()
    def update_parameters(self) -> None:
        averages, sources = list(self._averages.values()), list(self._get_float_tensors().values())
        differences = torch._foreach_sub(sources, averages)
        torch._foreach_mul_(differences, self._update_weight)
        torch._foreach_add_(averages, differences)

    @contextmanager
    def apply_averages(self) -> Iterator[None]:
        """Put the averages in the model for the duration of the context."""
        backup = {name: value.clone() for name, value in self._get_float_tensors().items()}
        self.model.load_state_dict(self._averages, strict=False)
        yield
        self.model.load_state_dict(backup, strict=False)

    def state_dict(self) -> dict[str, Tensor]:
        return self._averages

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, average in self._averages.items():
            average.copy_(state[name])

    def _get_float_tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.model.state_dict().items() if value.is_floating_point()}
