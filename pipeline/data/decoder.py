"""PngDataset's decoding, separate from its torch base class because importing torch takes seconds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from pipeline.data.images import decode_image, resize_and_center_crop

Transform = Callable[[Image.Image], Any]


class EncodedImage(NamedTuple):
    image_id: str
    file: bytes | Path


class ImageDecoder:
    def __init__(
        self,
        files: Mapping[Any, bytes | Path],
        targets: Mapping[Any, int] | None = None,
        transform: Transform | None = None,
        classes: list[str] | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> None:
        self.ids = list(files)
        self.files = files
        self.targets = targets
        self.transform = transform
        self.classes = classes
        self.image_size = image_size

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, key: int | EncodedImage) -> tuple[Any, Any]:
        """An EncodedImage key lets a sampler stream images from a sequential archive."""
        image_id, file = key if isinstance(key, EncodedImage) else (self.ids[key], self.files[self.ids[key]])
        image = decode_image(file, image_id, max(self.image_size) if self.image_size else None)
        image = resize_and_center_crop(image, self.image_size) if self.image_size else image
        target = image_id if self.targets is None else self.targets[image_id]
        return (self.transform(image) if self.transform else image), target
