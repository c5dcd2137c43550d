"""Reading labels from a table's label column or one-hot columns."""

from pathlib import Path

import pandas as pd

from pipeline.config.layout import LayoutConfig
from pipeline.data.ids import create_id_index
from pipeline.data.layouts.labels.source import LabelSource
from pipeline.data.layouts.tasks import reject_localization_columns
from pipeline.data.readers.pixel_table import PixelTableReader
from pipeline.data.tables import LABEL_COLUMN_PATTERN, Table
from pipeline.utils.errors import PipelineError, format_truncated_list


def read_table_labels(table: Table, id_column: str, sample_columns: list[str], config: LayoutConfig) -> LabelSource:
    columns = [column for column in table.columns if column != id_column]
    reject_localization_columns(columns, table.path)
    class_columns = [column for name in sample_columns if (column := table.find_column(name)) in columns]
    has_label_column = config.label_column or any(
        LABEL_COLUMN_PATTERN.fullmatch(name.casefold()) for name in class_columns
    )
    if len(class_columns) == len(sample_columns) > 1 and not has_label_column:
        rows = read_one_hot_labels(table, id_column, list(map(str, class_columns)))
        return LabelSource(rows, table.path, f"one-hot columns of {table.path.name}")
    if len(sample_columns) > 1 and not config.label_column:  # the column whose values name the sample's columns
        expected = set(map(str.casefold, sample_columns))
        columns = [
            c for c in columns if set(map(str.casefold, filter(None, table.get_values(c)))) <= expected
        ] or columns
    column = _select_label_column(columns, sample_columns, config, table.path)
    rows = table.index_by_id(id_column, table.get_values(column))
    return LabelSource(rows, table.path, f"the column {column} of {table.path.name}", column)


def read_pixel_table_labels(
    reader: PixelTableReader, columns: list[str], sample_columns: list[str], config: LayoutConfig
) -> LabelSource:
    column = _select_label_column(columns, sample_columns, config, reader.path)
    rows = pd.DataFrame({"label": reader.attributes[column].tolist(), "row": reader.attributes.index})
    if len(unlabelled := rows["row"][rows["label"] == ""]):
        raise PipelineError(f"{reader.path}, row {unlabelled.iloc[0]} has an empty label. Add it or delete the row.")
    return LabelSource(rows.set_axis(create_id_index(reader.list_ids())), reader.path, f"the column {column}", column)


def read_one_hot_labels(table: Table, id_column: str, class_columns: list[str]) -> pd.DataFrame:
    rows = table.index_by_id(id_column, table.get_values(class_columns[0]))
    values = table.parse_numbers(class_columns, rows["row"])
    if len(invalid := rows["row"][~values.isin([0, 1]).all(axis=1) | (values.sum(axis=1) != 1)]):
        task = "multi-label classification" if values.isin([0, 1]).all(axis=None) else "regression"
        raise PipelineError(
            f"{table.path}, row {invalid.iloc[0]} does not mark exactly one class, so this is {task}, "
            "which is not supported. Use a competition with one class per image."
        )
    return rows.assign(label=values.idxmax(axis=1).astype(object))


def _select_label_column(columns: list[str], sample_columns: list[str], config: LayoutConfig, path: Path) -> str:
    expected_names = [config.label_column] if config.label_column else sample_columns
    matches = [column for column in columns if column.casefold() in map(str.casefold, expected_names)]
    if len(matches) != 1 and not config.label_column:
        matches = [column for column in matches or columns if column.casefold() == "label"]
        matches = (
            matches or [column for column in columns if LABEL_COLUMN_PATTERN.fullmatch(column.casefold())] or columns
        )
    if len(set(matches)) != 1:
        raise PipelineError(
            f"{path} has the columns {format_truncated_list(columns, 10)}. Set layout.label_column to the one with the "
            f'classes, as in OVERRIDES="layout.label_column={(matches or columns or ["label"])[-1]}".'
        )
    return matches[0]
