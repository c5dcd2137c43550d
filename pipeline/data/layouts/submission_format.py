"""Inferring the submission's columns and the metric from the sample submission."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from pipeline.config.layout import LayoutConfig
from pipeline.config.recipe import MetricName
from pipeline.data.labels import CIFAR_CLASSES
from pipeline.data.layouts.labels.table_search import get_explicit_table
from pipeline.data.layouts.locate import SAMPLE_NAME_PATTERN, InputFiles
from pipeline.data.layouts.tasks import UNSUPPORTED_TASK_MESSAGE
from pipeline.data.tables import LABEL_COLUMN_PATTERN, Table
from pipeline.utils.errors import PipelineError, format_truncated_list

PROBABILITY_METRICS = ("log_loss", "roc_auc")
POSITIVE_CLASS_NAMES = ("1", "true", "yes", "positive")


@dataclass(frozen=True)
class SubmissionFormat:
    """`indicator` is a label written as 1 for `positive_class` and 0 for the other class."""

    kind: Literal["label", "indicator", "probability", "probabilities"]
    header: list[str]
    id_column: str
    # Each value column's class; for one column, the positive class or None.
    column_classes: dict[str, str | None]
    metric: MetricName

    def format_description(self) -> str:
        positive_class = next(iter(self.column_classes.values()))
        content = {
            "label": "a class",
            "indicator": f"1 for {positive_class} and otherwise 0",
            "probability": f"the probability of class {positive_class}",
            "probabilities": "a probability per class",
        }
        return f"{format_truncated_list(self.header, 4)} ({content[self.kind]})"


def find_sample_submission(files: InputFiles, config: LayoutConfig) -> Path | None:
    if config.sample_submission:
        return get_explicit_table(files, "sample_submission", config.sample_submission)
    names = [name for name in files.tables if SAMPLE_NAME_PATTERN.search(name)]
    for pattern in (r"sample.?submission\.\w+", r".*(sample|example).*"):
        names = [name for name in names if re.fullmatch(pattern, name)] or names
    if len(names) > 1:
        raise PipelineError(
            f"{files.location} has several sample submissions: {format_truncated_list(names)}. "
            f'Set layout.sample_submission to one, as in OVERRIDES="layout.sample_submission={names[0]}".'
        )
    return files.tables[names[0]] if names else None


def infer_submission_format(
    sample: Table | None, classes: list[str], label_column: str | None, config: LayoutConfig
) -> SubmissionFormat:
    id_column = sample.infer_id_column() if sample else "id"
    columns = [column for column in sample.columns if column != id_column] if sample else ["label"]
    if not sample and config.submission == "probabilities":
        columns = classes
    if len(columns) > 1 and (column_classes := _match_class_columns(columns, classes)):
        header = sample.columns if sample else [id_column, *columns]
        return SubmissionFormat("probabilities", header, id_column, column_classes, config.metric or "log_loss")
    if sample and (len(columns) > 1 or config.submission == "probabilities"):  # the others are unused
        matches = [
            c for c in columns if c == sample.find_column(label_column) or LABEL_COLUMN_PATTERN.fullmatch(c.casefold())
        ]
        if len(matches) != 1 or config.submission == "probabilities":
            raise PipelineError(
                f"The columns of {sample.path} ({format_truncated_list(columns)}) are not the classes "
                f"({format_truncated_list(classes)}). Correct the labels, or set layout.label_column."
            )
        columns = matches
    column = columns[0]
    placeholders = set(filter(None, sample.get_values(column))) if sample else set()
    kind = _infer_value_kind(placeholders, classes, config, sample.path if sample else Path("the sample submission"))
    header = [name for name in sample.columns if name in (id_column, column)] if sample else [id_column, column]
    if {id_column.casefold(), column.casefold()} == {"id", "label"} and set(classes) == set(CIFAR_CLASSES):
        header = [id_column := "id", column := "label"]  # a spreadsheet may have changed their case or order
    positive_class = None if kind == "label" else _find_positive_class(classes, column, config.positive_class)
    metric = config.metric or ("log_loss" if kind == "probability" else "accuracy")
    return SubmissionFormat(kind, header, id_column, {column: positive_class}, metric)


def _match_class_columns(columns: list[str], classes: list[str]) -> dict[str, str | None] | None:
    """Columns may differ from class names in case, in separators, or by a prefix before a number."""
    for normalize in (str, lambda name: re.sub(r"[\W_]", "", name.casefold()), lambda name: re.sub(r"^\D+", "", name)):
        by_key = {normalize(column): column for column in columns}
        class_columns = {by_key.get(normalize(name)): name for name in classes}
        if len(by_key) == len(columns) and None not in class_columns and len(class_columns) == len(classes):
            # A class without training images gets a probability of 0.
            return {column: class_columns.get(column) for column in columns}
    return None


def _infer_value_kind(
    placeholders: set[str], classes: list[str], config: LayoutConfig, path: Path
) -> Literal["label", "indicator", "probability"]:
    numbers = pd.to_numeric(
        pd.Series([value.replace(",", ".") for value in placeholders], dtype=object), errors="coerce"
    )
    is_numeric = bool(placeholders) and numbers.notna().all()
    has_fractions = is_numeric and (numbers % 1 != 0).any() and not placeholders <= set(classes)
    if len(classes) > 2:
        if config.submission == "probability" or (has_fractions and not config.submission):
            raise PipelineError(
                f"{path} expects one number per image for {len(classes)} distinct targets, so this is regression, "
                f"{UNSUPPORTED_TASK_MESSAGE}, or set layout.submission=label."
            )
        rankings = [value for value in placeholders - set(classes) if len(set(value.split()) & set(classes)) > 1]
        if rankings and not config.submission:
            raise PipelineError(
                f"{path} expects several classes per image ({min(rankings)[:40]}), which is not supported. "
                'To write only the most probable class, set OVERRIDES="layout.submission=label".'
            )
        return "label"
    has_numeric_classes = pd.to_numeric(pd.Series(classes), errors="coerce").notna().all()
    if config.submission:
        return "probability" if config.submission == "probability" else "label"
    if has_fractions or not (is_numeric or has_numeric_classes) or not (placeholders or config.metric):
        is_probability = has_fractions or (not placeholders and config.metric in PROBABILITY_METRICS)
        if not placeholders and has_numeric_classes and path.exists():
            raise _create_ambiguity_error(path, "is empty")
    elif config.metric:
        is_probability = config.metric in PROBABILITY_METRICS
    else:
        raise _create_ambiguity_error(path, f"has only {format_truncated_list(sorted(placeholders))}")
    return "probability" if is_probability else "indicator" if is_numeric and not has_numeric_classes else "label"


def _create_ambiguity_error(path: Path, observation: str) -> PipelineError:
    return PipelineError(
        f"The target column of {path} {observation}, so it could expect a class or a probability. Set METRIC to the "
        "competition's: roc_auc or log_loss for a probability, and accuracy or macro_f1 for a class."
    )


def _find_positive_class(classes: list[str], column: str, explicit_class: str | None) -> str:
    """By convention, by the column's name, or else the last in alphabetical order, as in scikit-learn."""
    by_key = {name.casefold(): name for name in classes}
    if explicit_class is not None:
        if explicit_class.casefold() not in by_key:
            raise PipelineError(f"layout.positive_class={explicit_class} is not a class. Use {' or '.join(classes)}.")
        return by_key[explicit_class.casefold()]
    column_words = [column.casefold(), *re.split(r"[\W_]", column.casefold())]
    if (negation := re.search(r"(?:^|[\W_])no[nt]?[\W_](.+)", column.casefold())) and negation[1] in by_key:
        return next(name for name in classes if name.casefold() != negation[1])
    return next((by_key[key] for key in (*POSITIVE_CLASS_NAMES, *column_words) if key in by_key), classes[-1])
