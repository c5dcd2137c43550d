"""Checking a table's ids against the images, in both directions."""

import logging
from pathlib import Path

import pandas as pd

from pipeline.data.image_set import ImageSet
from pipeline.data.layouts.labels.source import LabelSource
from pipeline.utils.errors import PipelineError, format_truncated_list

logger = logging.getLogger(__name__)
# Above this fraction of unlabelled images, the label table is assumed to be truncated.
MAX_UNLABELLED_FRACTION = 0.05


def validate_label_ids(
    source: LabelSource, label_count: int, images: ImageSet, test_image_count: int, allow_unlabelled: bool
) -> None:
    """`test_image_count` of `images` belong to the test split, if both splits share a source."""
    images.require_ids(source.rows, source.path)
    if (image_count := len(images.ids) - test_image_count) <= label_count:
        return
    counts = f"{source.path} lists {label_count:,} ids, but {images.reader.location} has {image_count:,} images"
    if label_count < (1 - MAX_UNLABELLED_FRACTION) * image_count and not allow_unlabelled:
        raise PipelineError(f"{counts}. Download the table again, or set ALLOW_UNLABELLED=1 to skip the rest.")
    logger.info(f"{counts}; the unlabelled images are not used.")


def validate_sample_ids(
    rows: pd.DataFrame, path: Path, images: ImageSet, shared_train_ids: pd.Index | None, allow_extra_images: bool
) -> None:
    """`rows` are the sample submission's. `shared_train_ids` is given if `images` holds both splits."""
    images.require_ids(rows, path)
    if shared_train_ids is not None:
        if len(common_ids := rows.index.intersection(shared_train_ids)):
            raise PipelineError(
                f"{path} lists training images ({format_truncated_list(common_ids)}), so {images.reader.location} is "
                "not the source of both splits. Add the missing images, or set layout.test_images."
            )
    elif len(images.ids) > len(rows) and not allow_extra_images:
        raise PipelineError(
            f"{path} lists {len(rows):,} ids, but {images.reader.location} has {len(images.ids):,} images. "
            "Download the table again, or set layout.extra_test_images=true to skip the others."
        )
