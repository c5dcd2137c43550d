"""The training data's hash. It is part of every run identity, so a change would prevent the reuse of stored runs."""

from dataclasses import replace

import pandas as pd

from pipeline.data.competition import Competition
from pipeline.data.mapped_images import iter_chunks
from pipeline.utils.files import hash_parts, hash_stream

HASH_CHUNK_IMAGES = 4096


def hash_training_data(competition: Competition, ids: pd.Index, image_size: tuple[int, int]) -> str:
    """A hash of the pixels and labels, independent of the container format."""
    images = competition.extract_images(image_size, train_ids=ids)[0].map_images(ids)
    chunk_hashes = []
    for start in range(0, len(ids), HASH_CHUNK_IMAGES):
        chunk = replace(images, rows=images.rows[start : start + HASH_CHUNK_IMAGES])
        chunk_hashes.append(hash_stream(pixels.data for pixels in iter_chunks(chunk)))
    return hash_parts(competition.labels.loc[ids].to_csv(lineterminator="\n"), *chunk_hashes)
