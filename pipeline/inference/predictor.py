"""Batched prediction with adaptive TTA, used for both validation and submissions."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from pipeline.distributed.collectives import all_reduce_sum, get_rank, get_world_size
from pipeline.hardware.device import DeviceContext
from pipeline.inference.fusion import fuse_batch_norm
from pipeline.inference.tta import apply_tta_transform
from pipeline.models.classifier import Classifier, convert_to_float
from pipeline.models.probe import move_to_device
from pipeline.utils.errors import DivergenceError

# A CPU is fastest when a batch's activations fit in its cache; a GPU needs large batches.
CPU_BATCH_PIXELS = 64 * 32 * 32
GPU_BATCH_PIXELS = 512 * 32 * 32


class Predictor:
    """Prepares the model once, for any number of calls."""

    def __init__(
        self,
        model: Classifier,
        context: DeviceContext,
        view_stages: Sequence[Sequence[int]] = ((0,),),
        margin_threshold: float = 1,
    ) -> None:
        self.view_stages, self.margin_threshold, self.num_classes = view_stages, margin_threshold, len(model.classes)
        self.context = move_to_device(model, context, is_training=False)
        # Only built-in networks are known to support deepcopy and to have no hooks.
        self.model = fuse_batch_norm(model) if model.is_built_in else model.eval()
        # Replaces the model's forward pass when set.
        self.int8_model: Callable[[Tensor], Tensor] | None = None

    @torch.no_grad()
    def predict_probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """Class probabilities for uint8 NHWC images, which are sharded over the ranks."""
        local_indices = slice(get_rank(), None, get_world_size())
        probabilities = torch.zeros(len(pixels), self.num_classes, device=self.context.device)
        if len(local_pixels := pixels[local_indices]):
            with self.context.autocast():
                on_device = torch.from_numpy(local_pixels).to(self.context.device)
                probabilities[local_indices] = self._predict_with_adaptive_tta(on_device)
        if not all_reduce_sum(probabilities).isfinite().all():
            raise DivergenceError("The model's probabilities are not finite. Train with a lower LEARNING_RATE.")
        return probabilities.cpu().numpy()

    def _predict_with_adaptive_tta(self, pixels: Tensor) -> Tensor:
        pending_indices = torch.arange(len(pixels), device=pixels.device)
        logit_sums = self._compute_logits(pixels, 0)
        probabilities = logit_sums.softmax(1)
        view_count = 1
        for view_indices in self.view_stages[1:]:
            view_count += len(view_indices)
            first, second = probabilities[pending_indices].topk(2).values.T
            pending_indices = pending_indices[first - second < self.margin_threshold]
            if not len(pending_indices):
                break
            for view_index in view_indices:
                logit_sums[pending_indices] += self._compute_logits(pixels[pending_indices], view_index)
            probabilities[pending_indices] = (logit_sums[pending_indices] / view_count).softmax(1)
        return probabilities

    def _compute_logits(self, pixels: Tensor, view_index: int) -> Tensor:
        batch_pixels = CPU_BATCH_PIXELS if self.context.device.type == "cpu" else GPU_BATCH_PIXELS
        batch_size = max(2, batch_pixels // (pixels.shape[1] * pixels.shape[2]))
        logits = []
        for batch in pixels.split(batch_size):
            # Kernels round differently at other batch sizes. Padding makes predictions batch-invariant.
            padding = batch.new_zeros(batch_size - len(batch), *batch.shape[1:])
            images = apply_tta_transform(convert_to_float(torch.cat([batch, padding])), view_index)
            logits.append(
                (self.int8_model or self.model)(images.contiguous(memory_format=self.context.memory_format))[
                    : len(batch)
                ]
            )
        return torch.cat(logits)
