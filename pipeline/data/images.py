"""Decoding an image file to RGB pixels."""

import contextlib
import io
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from pipeline.utils import limits
from pipeline.utils.errors import PipelineError

IMAGE_EXTENSIONS = {
    *("png", "apng", "jpg", "jpeg", "jpe", "jfif", "pjpeg", "mpo", "jp2", "j2k", "webp", "avif", "heic", "heif"),
    *("gif", "bmp", "dib", "tif", "tiff", "tga", "pcx", "ppm", "pgm", "pbm", "pnm", "qoi", "ico", "psd"),
}
# Pillow runs Ghostscript for EPS; the others are data formats that it only identifies.
UNSUPPORTED_FORMATS = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
# The default of 1 MB rejects ordinary PNGs with a large ICC profile or XMP packet.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


class NotAnImageError(PipelineError):
    """Pillow recognises no image format in the file."""


def has_image_extension(file_name: str) -> bool:
    return "." in file_name and file_name.rpartition(".")[2].lower() in IMAGE_EXTENSIONS


def remove_image_extension(file_name: str) -> str:
    return file_name.rpartition(".")[0] if has_image_extension(file_name) else file_name


def read_image_size(file: IO[bytes]) -> tuple[int, int] | None:
    """The stored (height, width) from the header; None if Pillow does not recognise the file."""
    try:
        return Image.open(file, formats=_list_formats()).size[::-1]
    except Exception:  # each plugin has its own exception types
        return None


@cache
def _list_formats() -> tuple[str, ...]:
    Image.init()
    return tuple(dict.fromkeys(["PNG", "JPEG", *(name for name in Image.ID if name not in UNSUPPORTED_FORMATS)]))


def decode_image(file: bytes | Path, name: str, min_side_length: int | None = None) -> Image.Image:
    """Decode the first frame to RGB, applying its EXIF orientation. The format is detected from the content.

    Given `min_side_length`, a JPEG is decoded at the smallest scale that keeps both sides at least that long.
    """
    size_message = f"Image {name} exceeds the limit of {limits.MAX_IMAGE_PIXELS:,} pixels. Downscale it."
    try:
        image = Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_list_formats())
        if image.width * image.height > limits.MAX_IMAGE_PIXELS:
            raise PipelineError(size_message)
        if min_side_length:
            image.draft(None, (min_side_length, min_side_length))
        image.load()
        if image.info:
            with contextlib.suppress(Exception):  # malformed metadata does not invalidate the pixels
                ImageOps.exif_transpose(image, in_place=True)
        return convert_to_rgb(image)
    except (PipelineError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise PipelineError(size_message) from error
    except Image.UnidentifiedImageError as error:
        raise NotAnImageError(
            f"Image {name} cannot be decoded: its format is unknown. Save it as PNG or JPEG."
        ) from error
    except Exception as error:  # each decoder has its own exception types
        raise PipelineError(f"Image {name} cannot be decoded ({error}). Replace it.") from error


def convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white or black
        values = np.nan_to_num(np.asarray(image))
        is_transparent = values == image.info.get("transparency", np.nan)
        if image.mode.startswith("I;16") or values.max() > 255:
            values = values // 256
        elif image.mode == "F" and values.max() <= 1:
            values = (values * 255).round()
        image = Image.fromarray(np.where(is_transparent, 255, values.clip(0, 255)).astype(np.uint8))
    if image.has_transparency_data:  # dropping alpha would expose transparent pixels
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def resize_and_center_crop(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """`size` is (height, width)."""
    image = convert_to_rgb(image)
    return image if image.size == size[::-1] else ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC)
