from pathlib import Path

import pytest

import pipeline
from tests.support.helpers import raises_pipeline_error


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows[:-1], "lacks 1 of the 120"),
        (lambda rows: [*rows, "121,ring"], "row 122 has an id that is not a test id"),
        (lambda rows: [*rows, rows[1]], "121 rows for 120 ids"),
        (lambda rows: [*rows[:-1], "120,Ring"], "row 121 has the label Ring.*Did you mean ring"),
        (lambda rows: [*rows[:-1], "120, ring"], "spaces"),
        (lambda rows: [*rows[:-1], '120, "ring"'], "spaces"),
        (lambda rows: [*rows[:-1], "1.2e+02,ring"], "row 121 writes the id 120 as 1.2e"),
        (lambda rows: [*rows[:-1], "120,"], "empty label"),
        (lambda rows: [f"{row},x" for row in rows], "no other column"),
        (lambda rows: [row.replace(",", ";") for row in rows], "with a comma"),
    ],
)
def test_check_rejects_what_kaggle_rejects(project_directory, corrupt, message):
    assert pipeline.check("solution.csv")
    Path("file.csv").write_text("\n".join(corrupt(Path("solution.csv").read_text().splitlines())))
    with raises_pipeline_error(message):
        pipeline.check("file.csv")


def test_score_accepts_spreadsheet_formats(project_directory):
    Path("key.csv").write_text("My key\n\nLabel;ID\nRING;2\nDots;1.0\n", encoding="utf-16")
    Path("file.csv").write_text("id,label\n1,dots\n2,bars\n3,ring\n")
    assert pipeline.score("file.csv", solution="key.csv") == 0.5
    with raises_pipeline_error("lacks 117 ids"):
        pipeline.score("file.csv", solution="solution.csv")
    with raises_pipeline_error("needs an answer key"):
        pipeline.score("file.csv")
