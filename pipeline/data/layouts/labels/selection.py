"""Choosing the source of the labels: a table, a pixel table, directory names or file names."""

import contextlib

from pipeline.config.layout import DIRECTORY_LABELS, FILE_NAME_LABELS, LayoutConfig
from pipeline.data.layouts.labels.from_names import derive_labels_from_names
from pipeline.data.layouts.labels.from_tables import read_pixel_table_labels, read_table_labels
from pipeline.data.layouts.labels.source import LabelSource
from pipeline.data.layouts.labels.table_search import (
    find_image_column,
    find_label_table,
    get_explicit_table,
    is_label_table,
)
from pipeline.data.layouts.locate import InputFiles, MissingInputError
from pipeline.data.readers import ImageReader
from pipeline.data.readers.pixel_table import PixelTableReader
from pipeline.data.table_header import find_id_column
from pipeline.data.tables import Table
from pipeline.utils.errors import PipelineError, format_truncated_list


def find_label_source(
    files: InputFiles, reader: ImageReader, sample: Table | None, config: LayoutConfig
) -> LabelSource:
    sample_columns = [column for column in sample.columns if column != sample.infer_id_column()] if sample else []
    if config.labels and config.labels not in (DIRECTORY_LABELS, FILE_NAME_LABELS):
        table = Table(get_explicit_table(files, "labels", config.labels))
        return read_table_labels(
            table, find_image_column(table, reader, config) or table.infer_id_column(), sample_columns, config
        )
    if isinstance(reader, PixelTableReader) and len(
        columns := [c for c in reader.attributes if c != find_id_column(list(reader.attributes))]
    ):
        return read_pixel_table_labels(reader, list(map(str, columns)), sample_columns, config)
    if not config.labels and (match := find_label_table(files, reader, config)):
        if not (config.label_column or is_label_table(match[0], sample_columns)):
            with contextlib.suppress(MissingInputError):
                source = derive_labels_from_names(files, reader, None)
                if _is_confirmed_by_sample(source, sample, sample_columns):
                    return source
                convention = DIRECTORY_LABELS if source.description == "directory names" else FILE_NAME_LABELS
                raise PipelineError(
                    f"The labels could be in {match[0].path.name} or in the {source.description}. Set layout.labels "
                    f'to {match[0].path.name} or {convention}, as in OVERRIDES="layout.labels={convention}".'
                )
        return read_table_labels(*match, sample_columns, config)
    source = derive_labels_from_names(files, reader, config.labels)
    if (
        source.has_subgroups
        and sample
        and not (config.labels or _is_confirmed_by_sample(source, sample, sample_columns))
    ):
        raise PipelineError(
            f"{reader.location} has several levels of directories, and {sample.path.name} mentions none of the first "
            f"level ({format_truncated_list(source.rows['label'].unique())}). Add a CSV table of id and label or, if "
            f'these are the classes, set OVERRIDES="layout.labels={DIRECTORY_LABELS}".'
            + files.format_unsupported_files()
        )
    return source


def _is_confirmed_by_sample(source: LabelSource, sample: Table | None, columns: list[str]) -> bool:
    """Whether the sample submission mentions one of the classes, in its header or as a placeholder."""
    sample_values = {*columns, *sample.get_values(columns[0])} if sample and columns else set()
    return not set(map(str.casefold, sample_values)).isdisjoint(map(str.casefold, source.rows["label"]))
