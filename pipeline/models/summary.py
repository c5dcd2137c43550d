"""A per-layer summary of a model, which also verifies its input and output shapes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pipeline.models.classifier import Classifier
from pipeline.utils.errors import ModelShapeError


class LayerInfo(NamedTuple):
    name: str
    shape: list[int]
    parameters: int


@torch.no_grad()
def summarize_layers(model: Classifier, image_sizes: list[tuple[int, int]]) -> list[LayerInfo]:
    """Run the model at each of `image_sizes`, and describe its leaf modules at the last."""
    layers: list[LayerInfo] = []

    def record_layer(layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            parameter_count = sum(parameter.numel() for parameter in layer.parameters())
            layers.append(LayerInfo(type(layer).__name__, list(output.shape[1:]), parameter_count))

    leaves = [layer for layer in model.network.modules() if not list(layer.children())]
    hooks = [
        layer.register_forward_hook(record_layer) for layer in leaves if not isinstance(layer, torch.jit.ScriptModule)
    ]
    try:
        for height, width in image_sizes:
            layers.clear()
            shape = tuple(model.eval()(torch.zeros(2, 3, height, width)).shape)
            if shape != (2, len(model.classes)):
                raise RuntimeError(f"for 2 images and {len(model.classes)} classes its output has the shape {shape}")
    except Exception as error:  # the user's model can raise anything
        raise ModelShapeError(
            f"The model fails on {width}x{height} images ({type(error).__name__}: {error}). "
            "Change its layers or IMAGE_SIZE."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
    return layers
