"""Resolving label spellings into classes, and rejecting probable typos."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from pipeline.data.ids import sort_naturally
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError, format_truncated_list

CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
# A spelling at most this frequent, relative to a similar one, is a probable typo of it.
TYPO_FREQUENCY_RATIO = 1 / 3
CASE_VARIANT_FREQUENCY_RATIO = 0.1
# Shorter labels, such as letters, are all within one edit of each other.
MIN_TYPO_LENGTH = 3


def resolve_labels(table: pd.DataFrame, path: Path, matching: str) -> pd.Series:
    """Labels by id, independent of row order. Unless `matching` is exact, each class gets its commonest spelling."""
    labels = normalize_numeric_labels(table["label"])
    keys = labels if matching == "exact" else labels.map(str.casefold)
    counts = keys.value_counts()
    if not 2 <= len(counts) <= limits.MAX_CLASSES and not (matching == "auto" and len(counts) == 1 < labels.nunique()):
        raise PipelineError(
            f"{path} has {len(counts):,} distinct labels; 2 to {limits.MAX_CLASSES:,} are supported. "
            "Check that it is the intended file and label column."
        )
    # Kaggle requires CIFAR-10's classes in lower case; another competition may have Cat and Dog.
    is_cifar = matching != "exact" and is_cifar_label_file(path) and set(counts.index) <= set(CIFAR_CLASSES)
    if matching == "auto":
        for key in counts.index[::-1]:
            if cause := _detect_label_typo(key, counts):
                row = table[keys == key].iloc[0]
                raise PipelineError(
                    f"{path}, row {row['row']}: the label {row['label']} {cause}. Correct it in every row, "
                    "or set LABEL_MATCHING=ignore-case if it is a class."
                )
        if not is_cifar:
            _reject_ambiguous_case(labels, path)
    if not is_cifar:
        keys = keys.map(labels.groupby(keys).agg(lambda spellings: spellings.mode()[0]))
    return keys.loc[sort_naturally(keys.index)].astype(object)


def is_cifar_label_file(path: Path) -> bool:
    return path.name.casefold() == "trainlabels.csv"


def normalize_numeric_labels(labels: pd.Series) -> pd.Series:
    """A spreadsheet may write the class 3 as 3.0, and numpy.savetxt as 3.000e+00."""
    spellings = {label: _normalize_integer(label) for label in labels.unique()}
    return labels.map(spellings).astype(object) if all(map(str.isdigit, spellings.values())) else labels


def _normalize_integer(text: str) -> str:
    if re.fullmatch(r"\d\.\d+[eE]\+0{0,2}\d", text) and float(text).is_integer():
        return str(int(float(text)))
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def list_classes(labels: Iterable[str]) -> list[str]:
    return sorted(set(labels), key=lambda label: (label.casefold(), label))


def match_classes(raw_labels: pd.Series, classes: list[str], path: Path) -> pd.Series:
    """Letter case matters only between classes that differ in nothing else."""
    spellings = {name.casefold(): name for name in classes} | {name: name for name in classes}
    raw_labels = raw_labels if raw_labels.isin(classes).all() else normalize_numeric_labels(raw_labels)
    matches = {label: spellings.get(label, spellings.get(label.casefold())) for label in raw_labels.unique()}
    if unknown := [label for label, match in matches.items() if match is None]:
        raise PipelineError(
            f"{path} has labels that are not classes: {format_truncated_list(unknown)}. "
            f"Use the training labels' names: {format_truncated_list(classes, 10)}."
        )
    return raw_labels.map(matches).astype(object)


def _reject_ambiguous_case(labels: pd.Series, path: Path) -> None:
    commonest: dict[str, tuple[str, int]] = {}
    for label, count in labels.value_counts().items():
        spelling = str(label)
        first, first_count = commonest.setdefault(spelling.casefold(), (spelling, count))
        is_frequent = count > max(1, CASE_VARIANT_FREQUENCY_RATIO * first_count)
        if first != spelling and (is_frequent or len(spelling) == 1):
            raise PipelineError(
                f"{path} has the labels {first} ({first_count:,} rows) and {spelling} ({count:,} rows). Set "
                "LABEL_MATCHING=exact if they are two classes, or LABEL_MATCHING=ignore-case if they are one."
            )


def _detect_label_typo(label: str, counts: pd.Series) -> str | None:
    frequent_labels = [str(key) for key in counts.index[counts * TYPO_FREQUENCY_RATIO >= counts[label]]]
    has_all_cifar_classes = set(CIFAR_CLASSES) <= set(counts.index)
    if has_all_cifar_classes and label in CIFAR_CLASSES:
        return None
    # Numbered classes are all within one edit of each other.
    if not any(map(str.isdigit, label)):
        for other in CIFAR_CLASSES if has_all_cifar_classes else frequent_labels:
            is_truncation = counts[label] == 1 and other.startswith(label) and len(other) > MIN_TYPO_LENGTH
            is_similar = max(len(label), len(other)) >= MIN_TYPO_LENGTH and _is_within_one_edit(label, other)
            if is_truncation or is_similar:
                return f"is a possible typo of {other}"
    if has_all_cifar_classes and len(frequent_labels) > len(CIFAR_CLASSES) / 2:
        return "is rare and is none of CIFAR-10's ten classes"
    return None


def _is_within_one_edit(first: str, second: str) -> bool:
    """One insertion, deletion, substitution or transposition."""
    if abs(len(first) - len(second)) > 1:
        return False
    match_length = sum(block.size for block in difflib.SequenceMatcher(None, first, second).get_matching_blocks())
    return max(len(first), len(second)) - match_length <= 1
