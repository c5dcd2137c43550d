"""A network with its input normalisation, image size and class names."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pipeline.config.recipe import NormalizationConfig
from pipeline.data.images import resize_and_center_crop


def convert_to_float(pixels: Tensor) -> Tensor:
    """uint8 NHWC to float32 NCHW in [0, 1], in channels-last memory format."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


class ImageModel(nn.Module):
    """Maps a batch of RGB images with values in [0, 1] to one logit for each of `classes`."""

    def __init__(self, classes: list[str], image_size: tuple[int, int]) -> None:
        super().__init__()
        self.classes = classes
        self.image_size = image_size
        self.temperature = 1.0

    def preprocess(self, image: Image.Image) -> Tensor:
        return convert_to_float(torch.from_numpy(np.array(resize_and_center_crop(image, self.image_size)))[None])[0]


class Classifier(ImageModel):
    # The names of the buffers and of `network` are stored in state_dicts.
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        network: nn.Module,
        normalization: NormalizationConfig,
        classes: list[str],
        image_size: tuple[int, int],
        is_built_in: bool = False,
    ) -> None:
        super().__init__(classes, image_size)
        self.network, self.is_built_in = network, is_built_in
        self.register_buffer("mean", torch.tensor(normalization.mean).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(normalization.deviation).view(3, 1, 1))

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Restore the layer versions that a plain dict or a safetensors file lacks; MNASNet requires them."""
        versioned: Any = OrderedDict(state_dict)
        versioned._metadata = getattr(self.state_dict(), "_metadata", None)
        return super().load_state_dict(versioned, strict, assign)

    def normalize_images(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation

    def forward(self, images: Tensor) -> Tensor:
        logits = _select_logits(self.network(self.normalize_images(images)), len(self.classes)).float()
        return logits if self.temperature == 1 else logits / self.temperature


def _select_logits(output: Any, num_classes: int) -> Tensor:
    """A model may also return features or auxiliary logits, in a tuple, a list, a dict or an object."""
    if isinstance(output, Tensor):
        if output.shape == (num_classes,):  # squeeze() removed the dimension of a batch of one
            return output[None]
        return output.flatten(1) if output.ndim > 2 and output.shape[1:].numel() == num_classes else output
    named_logits = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    values = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    for value in (named_logits, *values):
        if isinstance(value, Tensor) and value.ndim > 1 and value.shape[1:].numel() == num_classes:
            return value.flatten(1)
    raise TypeError(f"it returns a {type(output).__name__} that has no tensor of shape (batch, {num_classes})")
