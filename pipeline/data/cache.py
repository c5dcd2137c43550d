"""The cache of decoded images: a memory-mapped uint8 array and its ids."""

import contextlib
import logging
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.decoding import DecodedBatch, decode_requests, translate_worker_errors
from pipeline.data.ids import create_id_index, pack_strings, unpack_strings
from pipeline.data.mapped_images import MappedImages
from pipeline.data.readers import ImageReader
from pipeline.utils.errors import format_truncated_list
from pipeline.utils.files import lock_directory, open_atomic
from pipeline.utils.progress import track_progress

logger = logging.getLogger(__name__)
CORRUPT_INDEX_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


class ImageCache:
    """The pixel file is append-only. The index, replaced last, states how many rows are valid."""

    def __init__(self, reader: ImageReader, directory: Path, image_size: tuple[int, int]) -> None:
        self.reader, self.directory, self.image_size = reader, directory, image_size
        self.pixels_path = directory / f"pixels-{image_size[0]}x{image_size[1]}.u8"
        self.index_path = directory / f"index-{image_size[0]}x{image_size[1]}.npz"
        self.ids = create_id_index([])
        self.checksum = 0

    def get_images(self, ids: pd.Index) -> np.ndarray:
        """A copy of the images, with shape (count, height, width, 3)."""
        return self.map_images(ids)[:]

    def map_images(self, ids: pd.Index) -> MappedImages:
        rows = self.ids.get_indexer(ids)
        if (rows < 0).any():
            raise KeyError(f"not extracted: {format_truncated_list(ids[rows < 0])}")
        return MappedImages(str(self.pixels_path), self.image_size, rows)

    def count_bytes(self, image_count: int) -> int:
        return image_count * self.image_size[0] * self.image_size[1] * 3

    def find_missing_ids(self, requested_ids: pd.Index) -> pd.Index:
        self._load_index()
        return requested_ids[~requested_ids.isin(self.ids)]

    def _load_index(self) -> None:
        """Load the cache from disk, unless it is corrupt or belongs to another source."""
        with contextlib.suppress(*CORRUPT_INDEX_ERRORS), np.load(self.index_path) as index:
            checksum, ids = int(index["checksum"]), index["ids"]
            if str(index["source"]) == self.reader.fingerprint and checksum != self.checksum:
                ids = unpack_strings(ids)
                if (
                    zlib.crc32(np.memmap(self.pixels_path, np.uint8, "r", shape=self.count_bytes(len(ids))).data)
                    == checksum
                ):
                    self.ids, self.checksum = ids, checksum


class CacheWriter:
    """Appends images to a cache. They become visible at `commit`."""

    def __init__(self, cache: ImageCache, exit_stack: ExitStack) -> None:
        self.cache, self.ids, self.checksum = cache, list(cache.ids), cache.checksum
        if not self.ids:
            cache.pixels_path.unlink(missing_ok=True)  # another process may have the old file mapped
        self.file = exit_stack.enter_context(cache.pixels_path.open("r+b" if self.ids else "wb"))
        self.file.seek(cache.count_bytes(len(self.ids)))

    def append(self, batch: DecodedBatch) -> None:
        self.ids += batch.ids
        self.file.write(batch.pixels)
        self.checksum = zlib.crc32(batch.pixels, self.checksum)

    def commit(self) -> None:
        self.file.close()
        with open_atomic(self.cache.index_path) as file:
            np.savez(file, ids=pack_strings(self.ids), source=self.cache.reader.fingerprint, checksum=self.checksum)
        self.cache.ids, self.cache.checksum = create_id_index(self.ids), self.checksum


def populate_caches(requests: Sequence[tuple[ImageCache, pd.Index]], num_workers: int | None) -> None:
    """Decode the requested ids that each cache lacks. The caches must have one image size."""
    with translate_worker_errors(), ExitStack() as exit_stack:
        for cache, _ in requests:
            exit_stack.enter_context(lock_directory(cache.directory))
        pending = [(cache, missing) for cache, ids in requests if len(missing := cache.find_missing_ids(ids))]
        if not pending:
            return
        sources = (f"{len(ids):,} images from {cache.reader.location}" for cache, ids in pending)
        logger.info(f"Extracting {' and '.join(sources)}")
        writers = [CacheWriter(cache, exit_stack) for cache, _ in pending]
        update_progress = exit_stack.enter_context(track_progress("Extracting", sum(len(ids) for _, ids in pending)))
        with closing(
            decode_requests([(cache.reader, ids) for cache, ids in pending], pending[0][0].image_size, num_workers)
        ) as batches:
            for request_index, batch in batches:
                writers[request_index].append(batch)
                update_progress(len(batch.ids))
        for writer in writers:
            writer.commit()
