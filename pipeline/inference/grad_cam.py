"""Grad-CAM (Selvaraju et al., 2017): the image regions that raise a class's logit."""

import logging
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.models.classifier import Classifier, convert_to_float

logger = logging.getLogger(__name__)
# Smaller maps are too coarse to locate anything.
MIN_MAP_SIDE_LENGTH = 4
# Vision transformers prepend class, distillation or register tokens.
MAX_PREFIX_TOKENS = 5
BATCH_SIZE = 10


def compute_grad_cam(model: Classifier, pixels: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """(count, height, width) maps from 0 to 1; zeros if the model has no spatial layer or no input gradient."""
    batches = zip(
        torch.from_numpy(pixels).split(BATCH_SIZE), torch.tensor(class_indices).split(BATCH_SIZE), strict=True
    )
    try:
        return torch.cat([_compute_batch_maps(model.eval(), *batch) for batch in batches]).numpy()
    except RuntimeError as error:  # a custom model may call numpy() on its input, or modify it in place
        logger.info(f"Grad-CAM is unavailable for this model, so its maps are empty: {error}")
        return np.zeros(pixels.shape[:3], np.float32)


@torch.enable_grad()
def _compute_batch_maps(model: Classifier, pixels: Tensor, class_indices: Tensor) -> Tensor:
    activations: list[Tensor] = []

    def record_activation(_layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.requires_grad and len(output) == len(pixels) and _get_map_size(output):
            activations.append(output)

    layers = (layer for layer in model.network.modules() if not isinstance(layer, torch.jit.ScriptModule))
    hooks = [layer.register_forward_hook(record_activation) for layer in layers]
    try:
        logits = model(convert_to_float(pixels).contiguous().requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    score = logits.gather(1, class_indices[:, None]).sum()
    # The last layer whose spatial positions affect the score; after the last attention, only the class token does.
    for activation in reversed(activations):
        gradient = torch.autograd.grad(score, activation, retain_graph=True, allow_unused=True)[0]
        if gradient is not None and (spatial_gradient := _convert_to_map(gradient)).any():
            weights = spatial_gradient.mean((2, 3), keepdim=True)
            maps = (weights * _convert_to_map(activation.detach())).sum(1, keepdim=True).relu()
            maps = functional.interpolate(maps, tuple(pixels.shape[1:3]), mode="bilinear")[:, 0]
            return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-12)
    return torch.zeros(pixels.shape[:3])


def _get_map_size(activation: Tensor) -> int:
    """The shorter side of an NCHW map or of a square grid of tokens; 0 if it is neither, or too small."""
    side_length = min(activation.shape[2:]) if activation.ndim == 4 else 0
    if activation.ndim == 3 and activation.shape[1] - math.isqrt(activation.shape[1]) ** 2 <= MAX_PREFIX_TOKENS:
        side_length = math.isqrt(activation.shape[1])
    return side_length if side_length >= MIN_MAP_SIDE_LENGTH else 0


def _convert_to_map(activation: Tensor) -> Tensor:
    if activation.ndim == 4:
        is_channels_last = activation.shape[1] == activation.shape[2] != activation.shape[3]  # as in Swin
        return activation.movedim(-1, 1) if is_channels_last else activation
    side_length = _get_map_size(activation)
    return activation[:, -(side_length**2) :].mT.unflatten(2, (side_length, side_length))
