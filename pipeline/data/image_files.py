"""Loading images from a file or a directory outside any competition."""

import logging
from pathlib import Path

import numpy as np

from pipeline.data.decoder import ImageDecoder
from pipeline.data.images import NotAnImageError, has_image_extension
from pipeline.data.readers.directory import walk_files
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def load_image_files(root: Path, image_size: tuple[int, int]) -> tuple[dict[str, np.ndarray], list[Path]]:
    """The pixels by path, and the paths of the images that could not be decoded."""
    paths = [root / name for name in sorted(walk_files(root))] if root.is_dir() else [root]
    decoder = ImageDecoder({str(path): path for path in paths}, image_size=image_size)
    pixels, failed_paths = {}, []
    for index, path in enumerate(paths):
        try:
            image, image_id = decoder[index]
            pixels[image_id] = np.asarray(image)
        except PipelineError as error:
            is_non_image = isinstance(error, NotAnImageError) and not has_image_extension(path.name)
            logger.warning(f"Skipped {path}: it is not an image." if is_non_image else f"Skipped: {error}")
            failed_paths += [] if is_non_image else [path]
    return pixels, failed_paths
