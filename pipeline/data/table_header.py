"""Finding a table's header row, separator and id column, below any title."""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pipeline.data.images import has_image_extension
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import decode_text

SEPARATORS = ",;\t| "
HEADER_SEARCH_BYTES = 1 << 20
# In order of preference.
ID_COLUMN_PATTERNS = (
    re.compile(r"(image|img|file)?[ _.-]?id([ _-]?code)?"),
    re.compile(r"(image|img|file|photo|picture)[ _.-]?(name|path|file)?|f?_?(name|path)"),
)


class TableHeader(NamedTuple):
    row: int
    separator: str
    names: list[str]
    encoding: str = "utf-8"


def find_id_column(names: list[str]) -> str | None:
    return next((name for pattern in ID_COLUMN_PATTERNS for name in names if pattern.fullmatch(name.casefold())), None)


def read_header(path: Path) -> TableHeader:
    """From the start of the file, which may be of any size."""
    with path.open("rb") as file:
        content = file.read(HEADER_SEARCH_BYTES)
    text, encoding = decode_text(content, path)
    return parse_header(path, normalize_line_ends(text))._replace(encoding=encoding)


def normalize_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")


def parse_header(path: Path, text: str) -> TableHeader:
    if re.match(r"\s*<(!doctype|html|\?xml|head|body)", text[:1000], re.IGNORECASE):
        raise PipelineError(
            f"{path} is a web page, not a table. Sign in to Kaggle, accept the competition's rules, "
            "and download it again."
        )
    numbered_lines = enumerate(io.StringIO(text[:HEADER_SEARCH_BYTES]), start=1)
    lines = list(islice((line for line in numbered_lines if line[1].strip(SEPARATORS + "\n")), limits.MAX_TITLE_ROWS))
    rows = {separator: [_split_line(line, separator) for _, line in lines] for separator in SEPARATORS}
    predicates: list[Callable[[list[str], list[list[str]]], bool]] = [_has_id_and_label, _has_known_column, _is_textual]
    for is_header in predicates:
        for separator, cells in rows.items():
            for index, names in enumerate(cells):
                if is_header(names, cells[index + 1 :]):
                    return TableHeader(lines[index][0], separator, names)
    raise PipelineError(f"{path} has no header row that names its columns. Add one, such as: id,label")


def _split_line(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell above the csv module's size limit
        return []
    return [cell.strip() for cell in cells]


def _has_id_and_label(names: list[str], _following_rows: list[list[str]]) -> bool:
    return {"id", "label"} <= set(map(str.casefold, names))


def _has_known_column(names: list[str], following_rows: list[list[str]]) -> bool:
    is_known = find_id_column(names) or sum(name.casefold().startswith("pixel") for name in names) > 2
    # A data row can have a label such as F or photo.
    return bool(is_known) and _matches_row_width(names, following_rows) and not _has_data_cell(names[:1])


def _is_textual(names: list[str], following_rows: list[list[str]]) -> bool:
    """Without a known name, a header is recognised only above a row that has a number or a file name."""
    return _matches_row_width(names, following_rows) and not _has_data_cell(names) and _has_data_cell(following_rows[0])


def _has_data_cell(cells: list[str]) -> bool:
    return any(re.search(r"^[\d.,]+$|^[\da-f]{8,}$", cell) or has_image_extension(cell) for cell in cells[:2])


def _matches_row_width(names: list[str], following_rows: list[list[str]]) -> bool:
    """R's write.table adds a row name that has no header cell."""
    return (
        sum(map(bool, names)) > 1
        and bool(following_rows)
        and len(following_rows[-1 if len(following_rows) < 3 else 1]) - len(names) in (0, 1)
    )
