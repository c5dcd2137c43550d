"""Accumulating an epoch's training loss, accuracy and margins without synchronising the device."""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.distributed.collectives import all_reduce_sum
from pipeline.training.sampler import HardExampleSampler

# Batches are reduced together, which launches fewer kernels; this bounds the logits held meanwhile.
MAX_BUFFERED_LOGITS = 1 << 22


class EpochMeter:
    def __init__(self, labels: Tensor, sampler: HardExampleSampler) -> None:
        self.labels, self.sampler = labels, sampler
        self._sums = torch.zeros(2, device=labels.device)
        self._buffer: list[tuple[Tensor, Tensor, Tensor]] = []

    def add_batch(self, indices: Tensor, targets: Tensor, logits: Tensor) -> None:
        if len(self._buffer) * logits.numel() >= MAX_BUFFERED_LOGITS:
            self._reduce_buffer()
        self._buffer.append((indices, targets, logits))

    def compute_means(self, image_count: int) -> tuple[float, float]:
        """The loss and accuracy over all ranks. Also updates the sampler's margins."""
        self._reduce_buffer()
        self.sampler.synchronize_margins()
        loss, accuracy = (all_reduce_sum(self._sums) / image_count).tolist()
        return loss, accuracy

    def _reduce_buffer(self) -> None:
        indices, targets, logits = map(torch.cat, zip(*self._buffer, strict=True))
        self._buffer.clear()
        labels = self.labels[indices, None]
        margins = logits.gather(1, labels)[:, 0] - logits.scatter(1, labels, -torch.inf).amax(1)
        self.sampler.update_margins(indices, margins)
        # A mixed image counts as correct by the predicted class's weight in its soft target.
        is_correct = targets.gather(1, logits.argmax(1, keepdim=True)) if targets.ndim == 2 else margins > 0
        # Without label smoothing, so that it is comparable with the validation loss.
        self._sums += torch.stack([functional.cross_entropy(logits, targets, reduction="sum"), is_correct.sum()])
