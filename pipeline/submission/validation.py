"""Validating a submission as strictly as Kaggle does."""

from pathlib import Path

import pandas as pd

from pipeline.data.layouts.submission_format import SubmissionFormat
from pipeline.data.tables import Table
from pipeline.submission.formats import read_probability_columns
from pipeline.utils.errors import PipelineError, format_suggestion, format_truncated_list

ROW_SUM_TOLERANCE = 1e-6


def validate_submission(
    path: Path, test_ids: pd.Series, submission_format: SubmissionFormat, classes: list[str]
) -> int:
    """Return the row count if Kaggle would accept the file."""
    table, first_column = Table(path), next(iter(submission_format.column_classes))
    # Table is more lenient than Kaggle's parser, so a strict parse must give the same result.
    try:
        strict = pd.read_csv(path, dtype=object, na_filter=False)
    except (UnicodeDecodeError, pd.errors.ParserError):
        strict = pd.DataFrame()
    if sorted(map(str.casefold, strict.columns)) != sorted(map(str.casefold, submission_format.header)):
        header = ",".join(submission_format.header[:4]) + ",..." * (len(submission_format.header) > 4)
        cause: str | None = f"it must be UTF-8 and its first row must be {header}, with a comma and no other column."
    else:
        rows = table.index_by_id(submission_format.id_column, table.get_values(first_column))
        strict_values = strict[table.require_column(first_column)].tolist()
        cause = _find_id_error(rows, len(strict), test_ids) or _find_value_error(
            table, rows, strict_values, submission_format, classes
        )
    if cause:
        raise PipelineError(f"{path} is not a valid submission: {cause} make predict writes a valid one.")
    return len(strict)


def _find_id_error(rows: pd.DataFrame, line_count: int, test_ids: pd.Series) -> str | None:
    if line_count != len(rows):
        return f"it has {line_count:,} rows for {len(rows):,} ids, so some are duplicates or contain only separators."
    if not rows.index.equals(test_ids.index):
        if len(missing := test_ids.index[~test_ids.index.isin(rows.index)]):
            return f"it lacks {len(missing):,} of the {len(test_ids):,} test ids ({format_truncated_list(missing)})."
        if len(extra := rows[~rows.index.isin(test_ids.index)]):
            return f"row {extra['row'].iloc[0]} has an id that is not a test id ({format_truncated_list(extra.index)})."
    if len(reformatted := rows[rows["raw_id"].to_numpy() != test_ids.reindex(rows.index).to_numpy()]):
        first = reformatted.iloc[0]
        return f"row {first['row']} writes the id {test_ids[first.name]} as {first['raw_id']}."
    return None


def _find_value_error(
    table: Table, rows: pd.DataFrame, strict_values: list[str], submission_format: SubmissionFormat, classes: list[str]
) -> str | None:
    if submission_format.kind in ("label", "indicator"):
        allowed = classes if submission_format.kind == "label" else ["0", "1"]
        if strict_values != rows["label"].tolist():
            return "it has spaces around some labels, and Kaggle compares labels exactly."
        if len(unknown := rows[~rows["label"].isin(allowed)]):
            row, label = unknown["row"].iloc[0], unknown["label"].iloc[0]
            return f"row {row} has the label {label}, which is not a class.{format_suggestion(label, allowed)}"
        return None
    if any("," in value for value in strict_values):
        return "it has decimal commas."
    sums = read_probability_columns(table, list(submission_format.column_classes), rows["row"]).sum(axis=1)
    is_unnormalized = (sums - 1).abs() > ROW_SUM_TOLERANCE
    if submission_format.kind == "probabilities" and submission_format.metric == "log_loss" and is_unnormalized.any():
        image_id = is_unnormalized.idxmax()
        return f"the probabilities in row {rows['row'][image_id]} sum to {sums[image_id]:.7g}, not 1."
    return None
