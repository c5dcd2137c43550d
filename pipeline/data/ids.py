"""The canonical form of an image id, from a table cell or a file name."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from pipeline.data.images import remove_image_extension

# Spreadsheets and R also write integers as 7.0, 7,00 and 1e+05. Three zeros could be a thousands separator.
INTEGER_PATTERN = re.compile(r"\+?(\d{1,30})(?:[.,]0{1,2}|[.,]0{4,})?|(\d(?:[.,]\d{1,20})?e\+\d\d?)", re.ASCII)


def normalize_id(raw_id: str) -> str:
    if raw_id.isdigit():
        return raw_id.lstrip("0") or "0"
    text = raw_id.strip().casefold()
    if match := INTEGER_PATTERN.fullmatch(text):
        number = Decimal((match[1] or match[2]).replace(",", "."))
        if number == number.to_integral_value():
            return str(int(number))
    return text


def derive_ids(names: Sequence[str]) -> list[str]:
    """Ids for file paths or table cells: the file's stem or, if stems repeat between directories, directory/stem."""
    if all(map(str.isdigit, names)):
        return list(map(normalize_id, names))
    parts = [name.replace("\\", "/").rpartition("/") for name in names]
    ids = [normalize_id(remove_image_extension(file_name)) for _, _, file_name in parts]
    if len(set(ids)) == len(ids):
        return ids
    parents = (directory.rpartition("/")[2].casefold() for directory, _, _ in parts)
    qualified = [f"{parent}/{stem}" if parent else stem for parent, stem in zip(parents, ids, strict=True)]
    return qualified if len(set(qualified)) > len(set(ids)) else ids


def format_submission_ids(raw_ids: pd.Series) -> pd.Series:
    """The sample submission's cells, indexed by id, as Kaggle expects them: 7.0 becomes 7, but 007 and 7.png remain."""
    if not all(map(str.isdigit, raw_ids.index.tolist())):
        return raw_ids
    is_literal = [raw_id.isdigit() or raw_id[-1].isalpha() for raw_id in raw_ids.tolist()]
    return raw_ids.where(is_literal, raw_ids.index.to_series())


def create_id_index(ids: Iterable[str]) -> pd.Index:
    return pd.Index(list(ids), dtype=object, name="id")


def convert_to_public_ids(ids: pd.Index) -> pd.Index:
    """The API's id type: integers if every id is one, as pandas reads Kaggle's files, and otherwise strings."""
    return pd.Index(list(map(int, ids)), name="id") if all(map(str.isdecimal, ids)) else ids


def sort_naturally(ids: Iterable[str]) -> list[str]:
    """Sort by length, then lexically, so that 2 precedes 10."""
    return sorted(sorted(ids), key=len)


def pack_strings(strings: Iterable[str]) -> np.ndarray:
    """Encode strings as one byte array, which loads without pickle."""
    return np.frombuffer("\0".join(strings).encode(), np.uint8)


def unpack_strings(packed: np.ndarray) -> pd.Index:
    return create_id_index(packed.tobytes().decode().split("\0") if len(packed) else [])
