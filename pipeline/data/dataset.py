"""The Dataset of encoded images."""

from typing import Any

from torch.utils.data import Dataset

from pipeline.data.decoder import ImageDecoder


class PngDataset(ImageDecoder, Dataset[tuple[Any, Any]]):
    """Decodes images with Pillow on access. An item is (image, target), or (image, id) without `targets`.

    `files` maps each id to a file's bytes or path. `transform` receives a Pillow image, as torchvision expects.
    With `image_size`, a (height, width), images are first resized and centre-cropped to it.
    """
