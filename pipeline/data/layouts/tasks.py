"""Recognising tasks other than single-label classification, in order to reject them by name."""

import re
from pathlib import Path

import pandas as pd

from pipeline.utils.errors import PipelineError

LOCALIZATION_COLUMN_PATTERN = re.compile(r"encoded_?pixels|rle(_mask)?|prediction_?string|b?box(es)?|[xy]_?m(in|ax)")
# A class, then a box as four numbers, and more such groups.
BOX_LIST_PATTERN = re.compile(r"\S+( -?\d+(\.\d+)?){4}( .*)?")
# Up to this many distinct targets are classes, whatever their values.
MAX_UNCHECKED_TARGETS = 20
UNSUPPORTED_TASK_MESSAGE = "which is not supported. Use a competition with one class per image"


def reject_localization_columns(columns: list[str], path: Path) -> None:
    for column in columns:
        if LOCALIZATION_COLUMN_PATTERN.fullmatch(column.casefold()):
            raise PipelineError(
                f"{path} has the column {column}, so this is detection or segmentation, {UNSUPPORTED_TASK_MESSAGE}."
            )


def reject_unsupported_labels(labels: pd.Series, path: Path) -> None:
    remedy = f"{UNSUPPORTED_TASK_MESSAGE}, or set LABEL_MATCHING=exact if each value is a class."
    unique_labels = pd.Series(labels.unique(), dtype=object)
    numbers = pd.to_numeric(unique_labels, errors="coerce")
    is_continuous = (numbers % 1 != 0).any() or len(unique_labels) > len(labels) / 2
    if numbers.notna().all() and is_continuous and len(unique_labels) > MAX_UNCHECKED_TARGETS:
        raise PipelineError(
            f"{path} has continuous targets such as {unique_labels.iloc[0]}, so this is regression, {remedy}"
        )
    if len(boxes := [label for label in unique_labels if BOX_LIST_PATTERN.fullmatch(label)]) > len(unique_labels) / 2:
        raise PipelineError(f"{path} has coordinates in a cell ({boxes[0][:40]}), so this is detection, {remedy}")
    label_set = set(unique_labels)
    tokens = {label: re.split(r"[ |;,]+", label.strip("[]")) for label in unique_labels[:10_000]}
    multi_labels = [
        label
        for label, parts in tokens.items()
        if len(parts) > 1 and all(part in label_set or part.isdigit() for part in parts)
    ]
    if len(multi_labels) > 1:
        raise PipelineError(
            f"{path} has several labels in a cell ({multi_labels[0]}), so this is multi-label classification, {remedy}"
        )
