"""Images stored as rows of a table, one column per pixel, as in Digit Recognizer."""

import math
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.readers.base import ImageReader
from pipeline.data.table_header import TableHeader, find_id_column, read_header
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_file, hash_parts

MIN_PIXEL_COLUMNS = 16
CELLS_PER_CHUNK = 1 << 21


def find_pixel_columns(header: TableHeader) -> list[int]:
    """The columns of one numbered series, such as pixel0 to pixel783, if they form a square grey or RGB image."""
    series: dict[str, list[int]] = {}
    for index, name in enumerate(header.names):
        if re.fullmatch(r"(pix(el)?|px?|x)?[ _.]?\d+(x\d+)?", name.casefold()):
            series.setdefault(re.sub(r"\d+", "", name.casefold()), []).append(index)
    columns = max(series.values(), key=len, default=[])
    columns.sort(key=lambda index: list(map(int, re.findall(r"\d+", header.names[index]))))
    return columns if len(columns) >= MIN_PIXEL_COLUMNS and _get_image_shape(len(columns)) else []


def _get_image_shape(value_count: int) -> tuple[int, int] | None:
    """The side length and the number of channels."""
    shapes = ((math.isqrt(value_count // channels), channels) for channels in (1, 3))
    return next(((side, channels) for side, channels in shapes if side * side * channels == value_count), None)


class PixelTableReader(ImageReader):
    is_sequential = True
    # The id of the first row, for a table without an id column.
    first_row_id = 1

    @cached_property
    def fingerprint(self) -> str:
        return hash_parts(hash_file(self.path), str(self.first_row_id))

    @cached_property
    def members(self) -> tuple[list[str], list[int]]:
        table = self.attributes
        id_column = find_id_column(list(table.columns))
        ids = table[id_column] if id_column else range(self.first_row_id, self.first_row_id + len(table))
        return [f"{image_id}.pnm" for image_id in ids], [len(self._pixel_columns)] * len(table)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """The columns that are not pixels, indexed by line number."""
        pixel_columns = set(self._pixel_columns)
        columns = [index for index in range(len(self._header.names)) if index not in pixel_columns]
        # The first pixel column distinguishes empty rows.
        table = pd.concat(self._iter_chunks([*columns, self._pixel_columns[0]], dtype=object))
        return (
            table[columns].fillna("").map(str.strip).set_axis([self._header.names[index] for index in columns], axis=1)
        )

    def read_images(self, requested_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        pending_ids = {self.attributes.index[self.member_indices[image_id]]: image_id for image_id in requested_ids}
        side_length, channels = _get_image_shape(len(self._pixel_columns)) or (0, 0)
        pnm_header = f"P{5 if channels == 1 else 6} {side_length} {side_length} 255\n".encode()
        for chunk in self._iter_chunks(self._pixel_columns, dtype=None):
            if not pending_ids:
                return
            chunk = chunk[chunk.index.isin(pending_ids)]
            for line_number, pixels in zip(chunk.index, self._convert_to_pixels(chunk), strict=True):
                yield pending_ids.pop(line_number), pnm_header + pixels.tobytes()
        if pending_ids:
            raise PipelineError(f"{self.path}, row {min(pending_ids)} has no pixels. Download the file again.")

    def _convert_to_pixels(self, chunk: pd.DataFrame) -> np.ndarray:
        if (values := chunk.to_numpy()).dtype == object:
            values = chunk.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if (is_invalid := ~((values >= 0) & (values <= 255) & (values == values.round()))).any():
            row, column = np.argwhere(is_invalid)[0]
            raise PipelineError(
                f"{self.path}, row {chunk.index[row]}: {self._header.names[self._pixel_columns[column]]} is "
                f"{chunk.iat[row, column]}, but pixels must be integers from 0 to 255. Correct the file."
            )
        return values.astype(np.uint8)

    def _iter_chunks(self, columns: list[int], dtype: type | None) -> Iterator[pd.DataFrame]:
        header = self._header
        try:
            with self.path.open(encoding=header.encoding, errors="replace") as file:
                for _ in range(header.row):
                    file.readline()
                chunks = pd.read_csv(
                    file,
                    sep=header.separator,
                    names=range(len(header.names)),
                    usecols=columns,
                    index_col=False,
                    dtype=dtype,
                    keep_default_na=False,
                    na_values=[""],
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    low_memory=False,
                    chunksize=max(1, CELLS_PER_CHUNK // len(header.names)),
                )
                for chunk in chunks:
                    yield chunk[columns].dropna(how="all").rename(index=lambda index: index + header.row + 1)
        except ValueError as error:
            raise PipelineError(f"{self.path} is not a regular table: {error}. Download it again.") from error

    @cached_property
    def _header(self) -> TableHeader:
        return read_header(self.path)

    @cached_property
    def _pixel_columns(self) -> list[int]:
        columns = find_pixel_columns(self._header)
        if not 0 < len(columns) <= limits.MAX_PIXEL_COLUMNS:
            raise PipelineError(
                f"{self.path} has no numbered columns that form a square image of up to {limits.MAX_PIXEL_COLUMNS:,} "
                "values. Set layout.train_images and layout.test_images to the images."
            )
        return columns


def is_pixel_table(path: Path) -> bool:
    try:
        return bool(find_pixel_columns(read_header(path)))
    except PipelineError:  # raised again if the table is read later
        return False
