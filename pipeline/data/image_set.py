"""The images of one split: their reader, their ids and their caches."""

import contextlib
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.cache import CORRUPT_INDEX_ERRORS, ImageCache
from pipeline.data.ids import create_id_index, pack_strings, unpack_strings
from pipeline.data.profile import DataProfile, profile_images
from pipeline.data.readers import ImageReader
from pipeline.utils.errors import PipelineError, format_truncated_list
from pipeline.utils.files import hash_parts, lock_directory, open_atomic, write_atomic


class ImageSet:
    def __init__(self, reader: ImageReader, split: str, cache_directory: Path) -> None:
        self.reader = reader
        self.directory = cache_directory / f"{split}-{hash_parts(str(reader.path.resolve()) + reader.prefix)[:8]}"
        self._caches: dict[tuple[int, int], ImageCache] = {}

    @cached_property
    def ids(self) -> pd.Index:
        """Every id, the cheapest to read first. Listing a sequential source is slow, so the result is stored."""
        if not self.reader.is_sequential:
            return create_id_index(self.reader.list_ids())
        path = self.directory / "ids.npz"
        with contextlib.suppress(*CORRUPT_INDEX_ERRORS), np.load(path) as stored:
            if str(stored["source"]) == self.reader.fingerprint:
                return unpack_strings(stored["ids"])
        ids = create_id_index(self.reader.list_ids())
        with lock_directory(self.directory), open_atomic(path) as file:
            np.savez(file, ids=pack_strings(ids), source=self.reader.fingerprint)
        return ids

    def get_cache(self, image_size: tuple[int, int]) -> ImageCache:
        return self._caches.setdefault(image_size, ImageCache(self.reader, self.directory, image_size))

    def load_profile(self, labels: pd.Series) -> DataProfile:
        path = (
            self.directory
            / f"profile-{hash_parts(self.reader.fingerprint, *labels.index[:1], repr(labels.tolist()))[:16]}.json"
        )
        with contextlib.suppress(OSError, ValueError):
            return DataProfile.model_validate_json(path.read_bytes())
        profile = profile_images(self.reader, labels)
        with lock_directory(self.directory):
            write_atomic(path, profile.model_dump_json())
        return profile

    def require_ids(self, rows: pd.DataFrame, table_path: Path) -> None:
        """Check that every id of a table has an image."""
        if not len(missing_rows := rows[~rows.index.isin(self.ids)]):
            return
        if (
            len(duplicate_ids := [image_id for image_id in self.ids if image_id.endswith(f"/{missing_rows.index[0]}")])
            > 1
        ):
            first, second = map(self.reader.get_member_name, duplicate_ids[:2])
            raise PipelineError(
                f"{self.reader.location}: {first} and {second} both have the id {missing_rows.index[0]}. Remove one."
            )
        raise PipelineError(
            f"{table_path}, row {missing_rows['row'].iloc[0]}: {self.reader.location} has no image for these ids: "
            f"{format_truncated_list(missing_rows.index)}. Correct the ids, or download both files again."
        )
