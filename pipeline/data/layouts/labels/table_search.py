"""Finding the table that lists the training images."""

import re
from pathlib import Path

from pipeline.config.layout import LayoutConfig
from pipeline.data.ids import derive_ids
from pipeline.data.layouts.locate import (
    SAMPLE_NAME_PATTERN,
    TABLE_SUFFIXES,
    InputFiles,
    MissingInputError,
    has_split_name,
)
from pipeline.data.readers import ImageReader
from pipeline.data.table_header import find_id_column
from pipeline.data.tables import LABEL_COLUMN_PATTERN, Table
from pipeline.utils.errors import PipelineError, format_suggestion, format_truncated_list

NON_LABEL_NAME_PATTERN = re.compile(r"solution|answer|readme|licen[cs]e|origin")
TABLE_NAME_PATTERNS = ("^trainlabels$", "^(train|labels)$", "train|label")
ID_MATCH_SAMPLE_ROWS = 200


def get_explicit_table(files: InputFiles, key: str, name: str) -> Path:
    path = files.tables.get(name.casefold()) or (files.directory / name if files.directory else None)
    if not name.casefold().endswith(TABLE_SUFFIXES) and name in files.names and not (path and path.is_file()):
        raise PipelineError(f"layout.{key}={name} is not a text table. Save it as a CSV file in the input directory.")
    if path is None or not path.is_file():
        raise MissingInputError(
            f"layout.{key}={name} is not in {files.location}.{format_suggestion(name, files.tables)} Correct it."
        )
    return path


def find_label_table(files: InputFiles, reader: ImageReader, config: LayoutConfig) -> tuple[Table, str] | None:
    """The table, and its id column. Names are tried in `_rank_table_name` order, and a tie is an error."""
    names = [
        name
        for name in files.tables
        if not (SAMPLE_NAME_PATTERN.search(name) or NON_LABEL_NAME_PATTERN.search(name) or has_split_name(name, "test"))
        and files.tables[name] != reader.path
    ]
    for rank in range(len(TABLE_NAME_PATTERNS) + 1):
        matches = []
        for name in (name for name in names if _rank_table_name(name) == rank):
            try:
                table = Table(files.tables[name])
            except PipelineError:
                if rank < len(TABLE_NAME_PATTERNS) and not name.endswith(".txt"):
                    raise
                continue  # an unrelated file, or a list of class names
            # The conventional name is accepted as it is, so that unmatched ids are reported as such.
            id_column = find_id_column(table.columns) if rank == 0 and not config.id_column else None
            if id_column := id_column or find_image_column(table, reader, config):
                matches.append((table, id_column))
        if len(matches) > 1:
            choices = [table.path.name for table, _ in matches]
            raise PipelineError(
                f"{files.location} has several tables of training images: {format_truncated_list(choices)}. "
                f'Set layout.labels to one, as in OVERRIDES="layout.labels={choices[0]}".'
            )
        if matches:
            return matches[0]
    return None


def is_label_table(table: Table, sample_columns: list[str]) -> bool:
    """By its name or a column's. Otherwise it may hold only metadata of the images."""
    has_label_column = any(LABEL_COLUMN_PATTERN.fullmatch(column.casefold()) for column in table.columns)
    return _rank_table_name(table.path.name) < 2 or has_label_column or any(map(table.find_column, sample_columns))


def find_image_column(table: Table, reader: ImageReader, config: LayoutConfig) -> str | None:
    """The column whose values are image ids. A conventional name is preferred, since labels can look like ids."""
    if config.id_column:
        return table.find_column(config.id_column)
    stems = {image_id.rpartition("/")[2] for image_id in reader.member_indices}
    for column in sorted(dict.fromkeys(table.columns), key=lambda column: column != table.infer_id_column()):
        values = list(filter(None, table.get_values(column)))[:ID_MATCH_SAMPLE_ROWS]
        match_count = sum(image_id.rpartition("/")[2] in stems for image_id in derive_ids(values))
        is_identifying = column == find_id_column(table.columns) or len(set(values)) > len(values) / 2
        if match_count > len(values) / 2 and is_identifying:
            return column
    return None


def _rank_table_name(name: str) -> int:
    """0 for the most conventional name of a label table, up to the number of patterns for an unrelated name."""
    stem = re.sub(r"[^a-z\d]", "", name.casefold().rpartition(".")[0])
    return next(rank for rank, pattern in enumerate((*TABLE_NAME_PATTERNS, "")) if re.search(pattern, stem))
