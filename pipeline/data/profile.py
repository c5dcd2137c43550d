"""Properties of the training images that choose defaults: their size, and whether mirroring preserves the class."""

import io

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import BaseModel

from pipeline.data.images import decode_image, read_image_size
from pipeline.data.readers import ImageReader
from pipeline.utils.errors import PipelineError

PROFILE_IMAGE_COUNT = 500
THUMBNAIL_SIDE_LENGTH, CELL_SIDE_LENGTH = 25, 4
MIN_NEIGHBORS = 5
# Photographs score about 0.5, and digits above 0.9; docs/competitions.md has the measurements.
MAX_ORIENTATION_SCORE = 0.68
# One strongly oriented class suffices, given this many of its images.
MAX_CLASS_ORIENTATION_SCORE, MIN_CLASS_IMAGES = 0.9, 30


class DataProfile(BaseModel):
    median_size: tuple[int, int]
    has_uniform_size: bool
    # The fraction of images that are nearer than their mirror image to another image of their class.
    orientation_score: float
    is_mirror_safe: bool


def profile_images(reader: ImageReader, labels: pd.Series) -> DataProfile:
    """From a fixed subset of the images, whatever SAMPLE_FRACTION is."""
    ids = [image_id for image_id in reader.list_ids() if image_id in labels.index]
    if reader.is_sequential:
        ids = ids[:PROFILE_IMAGE_COUNT]
    else:
        ids = [ids[index] for index in np.random.RandomState(0).permutation(len(ids))[:PROFILE_IMAGE_COUNT]]
    sizes, thumbnails, first_error = [], {}, None
    for image_id, payload in reader.read_images(ids):
        try:
            image = decode_image(payload, image_id, 2 * THUMBNAIL_SIDE_LENGTH).convert("L")
        except PipelineError as error:  # extraction reports it, if it is in the sample
            first_error = first_error or error
            continue
        sizes.append(read_image_size(io.BytesIO(payload)) or image.size[::-1])
        thumbnails[image_id] = np.asarray(image.resize((THUMBNAIL_SIDE_LENGTH,) * 2, Image.Resampling.BILINEAR))
    if not sizes:
        raise PipelineError(f"{reader.location}: {first_error}")
    classes = labels.loc[list(thumbnails)].reset_index(drop=True)
    orientation_scores = pd.Series(compare_with_mirror_images(np.stack(list(thumbnails.values())), classes.to_numpy()))
    by_class = orientation_scores.groupby(classes).agg(["mean", "size"])
    has_oriented_class = (
        (by_class["mean"] > MAX_CLASS_ORIENTATION_SCORE) & (by_class["size"] >= MIN_CLASS_IMAGES)
    ).any()
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    return DataProfile(
        median_size=(height, width),
        has_uniform_size=sizes.count((height, width)) > 0.9 * len(sizes),
        orientation_score=orientation_scores.mean(),
        is_mirror_safe=orientation_scores.mean() <= MAX_ORIENTATION_SCORE and not has_oriented_class,
    )


def compare_with_mirror_images(thumbnails: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """1 where an image has a nearer neighbour than its mirror image has, 0 for the reverse, and 0.5 for a tie."""
    features, mirrored_features = (_compute_edge_features(images) for images in (thumbnails, thumbnails[..., ::-1]))
    is_neighbor = classes[:, None] == classes
    is_neighbor |= is_neighbor.sum(axis=1, keepdims=True) <= MIN_NEIGHBORS  # a rare class is compared with all
    np.fill_diagonal(is_neighbor, False)
    original, mirrored = (
        np.where(is_neighbor, queries @ features.T, -1).max(axis=1) for queries in (features, mirrored_features)
    )
    return np.where(np.isclose(original, mirrored), 0.5, original > mirrored)


def _compute_edge_features(thumbnails: np.ndarray) -> np.ndarray:
    """The structure tensor in a grid of cells, which is independent of colour and of contrast polarity."""
    values = thumbnails.astype(float)
    dx, dy = np.diff(values[:, 1:] + values[:, :-1], axis=2), np.diff(values[:, :, 1:] + values[:, :, :-1], axis=1)
    magnitude = np.hypot(dx, dy) + 1e-6
    channels = np.stack([(dx**2 - dy**2) / magnitude, 2 * dx * dy / magnitude], axis=1)
    cell_count = (THUMBNAIL_SIDE_LENGTH - 1) // CELL_SIDE_LENGTH
    cells = channels.reshape(len(values), 2, cell_count, CELL_SIDE_LENGTH, cell_count, CELL_SIDE_LENGTH).sum((3, 5))
    features: np.ndarray = cells.reshape(len(values), -1)
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6)


def select_image_size(profile: DataProfile, max_side_length: int) -> tuple[int, int]:
    """The native size if it is uniform and small enough; otherwise a square."""
    height, width = profile.median_size
    if profile.has_uniform_size and height * width <= max_side_length**2:
        return height, width
    side_length = min(max_side_length, max(16, 8 * round(min(height, width) / 8)))
    return side_length, side_length
