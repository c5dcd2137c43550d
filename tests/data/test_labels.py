from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline.data.labels import CIFAR_CLASSES, list_classes, resolve_labels
from tests.support.helpers import edit_table, raises_pipeline_error, train_tiny


def resolve_counts(counts, matching="auto"):
    labels = [label for label, count in counts.items() for _ in range(count)]
    table = pd.DataFrame({"label": labels, "row": range(2, len(labels) + 2)}).rename(index=str)
    return list_classes(resolve_labels(table, Path("trainLabels.csv"), matching))


def test_frequent_case_variants_require_label_matching():
    counts = {"A": 60, "a": 55, "0": 60}
    with raises_pipeline_error("A .60 rows. and a .55 rows.*LABEL_MATCHING=exact"):
        resolve_counts(counts)
    assert resolve_counts(counts, "exact") == ["0", "A", "a"]
    assert resolve_counts(counts, "ignore-case") == ["0", "A"]


@pytest.mark.parametrize(
    ("counts", "typo"),
    [
        (dict.fromkeys(CIFAR_CLASSES, 60) | {"cat": 30, "cats": 30}, "cats"),
        ({"sugar beet": 90, "sugar_beet": 20, "maize": 80}, "sugar_beet"),
        ({"maize": 90, "wheat": 80, "ma": 1}, "ma"),
    ],
)
def test_probable_typo_is_rejected_unless_confirmed(counts, typo):
    with raises_pipeline_error(f"the label {typo} is a possible typo.*LABEL_MATCHING"):
        resolve_counts(counts)
    assert typo in resolve_counts(counts, "ignore-case")


@pytest.mark.parametrize(
    "counts", [{"A": 200, "E": 200, "N": 200, "Q": 5}, {"bat": 50, "cat": 60}, {"class1": 90, "class2": 2}]
)
def test_rare_and_similar_classes_are_accepted(counts):
    assert resolve_counts(counts) == list(counts)


def test_answer_key_with_other_class_names_is_rejected_by_every_command(submission_path):
    edit_table("solution.csv", lambda table: table.replace("ring", "hoop"))
    for command in (pipeline.score, pipeline.compare, pipeline.predict, pipeline.report, train_tiny):
        with raises_pipeline_error("solution.csv has labels that are not classes: hoop"):
            command(solution="solution.csv")
