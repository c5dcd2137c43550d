"""Converting between class probabilities and a competition's submission table."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.labels import list_classes, match_classes
from pipeline.data.layouts.labels.from_tables import read_one_hot_labels
from pipeline.data.layouts.submission_format import SubmissionFormat
from pipeline.data.tables import LABEL_COLUMN_PATTERN, Table
from pipeline.evaluation.classification import get_predicted_labels
from pipeline.utils.errors import PipelineError, format_truncated_list


def format_submission(probabilities: pd.DataFrame, raw_ids: pd.Series, submission_format: SubmissionFormat) -> str:
    """The CSV text, in the order of `raw_ids`."""
    probabilities = probabilities.loc[raw_ids.index]
    columns: dict[str, object] = {submission_format.id_column: raw_ids}
    for column, class_name in submission_format.column_classes.items():
        if submission_format.kind == "label":
            columns[column] = get_predicted_labels(probabilities)
        elif submission_format.kind == "indicator":
            columns[column] = (get_predicted_labels(probabilities) == class_name).astype(int)
        else:
            columns[column] = probabilities.get(class_name, 0.0)
    return pd.DataFrame(columns)[submission_format.header].to_csv(index=False, lineterminator="\n", float_format="%.9g")


def read_submission(path: Path, submission_format: SubmissionFormat, classes: list[str], ids: pd.Index) -> pd.DataFrame:
    """The probabilities that a submission states for `ids`. A label counts as a probability of 1."""
    table = Table(path)
    columns = list(submission_format.column_classes)
    rows = table.index_by_id(_find_id_column(table, submission_format), table.get_values(columns[0]))
    if len(missing := ids[~ids.isin(rows.index)]):
        raise PipelineError(
            f"{path} lacks {len(missing):,} ids of the answer key ({format_truncated_list(missing)}). "
            "Score a complete submission for the same competition."
        )
    rows = rows.loc[ids]
    if submission_format.kind == "label":
        labels = match_classes(rows["label"], classes, path).to_numpy()
        return pd.DataFrame(labels[:, None] == np.array(classes, object), index=ids, columns=classes, dtype=float)
    values = read_probability_columns(table, columns, rows["row"]).rename(columns=submission_format.column_classes)
    if submission_format.kind != "probabilities":
        values[next(name for name in classes if name not in values)] = 1 - values.iloc[:, 0]
    return values[classes].div(values.sum(axis=1), axis=0)


def read_probability_columns(table: Table, columns: list[str], line_numbers: pd.Series) -> pd.DataFrame:
    values = table.parse_numbers(columns, line_numbers)
    if len(
        invalid := line_numbers[
            ~((values >= 0) & (values <= 1)).all(axis=1) | (values.sum(axis=1) == 0) & (len(columns) > 1)
        ]
    ):
        raise PipelineError(f"{table.path}, row {invalid.iloc[0]} is not a valid probability from 0 to 1. Correct it.")
    return values


def read_solution(path: Path, submission_format: SubmissionFormat | None, classes: list[str] | None) -> pd.Series:
    """An answer key, with `id` and `label` or with the submission's columns, in the spelling of `classes`."""
    table = Table(path)
    id_column, column_classes = (
        _find_id_column(table, submission_format),
        submission_format.column_classes if submission_format else {},
    )
    # Kaggle's own answer keys mark unscored rows in the column Usage.
    ignored_ids = []
    if usage_column := table.find_column("usage"):
        usages = table.index_by_id(id_column, table.get_values(usage_column), require_labels=False)["label"]
        ignored_ids = [image_id for image_id, usage in usages.items() if usage.casefold() == "ignored"]
    if len(column_classes) > 1 and all(map(table.find_column, column_classes)):
        return (
            read_one_hot_labels(table, id_column, list(column_classes))["label"]
            .drop(ignored_ids)
            .map(column_classes)
            .astype(object)
        )
    value_columns = [column for column in table.columns if column != id_column]
    candidate_columns = [
        table.find_column(name) for name in ("label", *(column_classes if len(column_classes) == 1 else ()))
    ]
    candidate_columns += [
        column
        for column in value_columns
        if LABEL_COLUMN_PATTERN.fullmatch(column.casefold()) or len(value_columns) == 1
    ]
    column = next(filter(None, candidate_columns), None) or table.require_column("label")
    labels = table.index_by_id(id_column, table.get_values(column))["label"].drop(ignored_ids)
    classes = classes or list_classes(labels)
    if (
        submission_format
        and submission_format.kind in ("indicator", "probability")
        and set(labels) <= {"0", "1"}
        and set(classes) != {"0", "1"}
    ):
        positive_class = next(iter(column_classes.values()))
        labels = labels.map({"1": positive_class, "0": next(name for name in classes if name != positive_class)})
    return match_classes(labels, classes, path)


def _find_id_column(table: Table, submission_format: SubmissionFormat | None) -> str:
    return table.find_column(submission_format.id_column if submission_format else None) or table.infer_id_column()
