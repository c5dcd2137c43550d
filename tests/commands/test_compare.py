import pandas as pd

import pipeline
from tests.support.helpers import raises_pipeline_error, train_tiny


def test_compare_raises_for_a_missing_solution(trained_run):
    with raises_pipeline_error("no file absent.csv"):
        pipeline.compare(solution="absent.csv")


def test_compare_ranks_only_runs_with_the_same_validation_images(project_directory, capsys):
    accurate, inaccurate = train_tiny(num_epochs=5), train_tiny(num_epochs=1, learning_rate=1e-6)
    duplicate, other = train_tiny(num_epochs=5, retrain=True), train_tiny(sample_fraction=0.5)
    full_data_run = train_tiny(recipe="fast", validation_fraction=0)
    pipeline.predict(accurate)
    table = pipeline.compare(solution="solution.csv")
    assert table.index.tolist() == [run.name for run in (accurate, duplicate, inaccurate, other, full_data_run)]
    assert table["validation set"].tolist() == ["A", "A", "A", "B", "none"]
    assert [text.split()[0] for text in table["paired test"][:3]] == ["best", "not", "significant"]
    assert "on 40 shared images" in table["paired test"][other.name]
    assert "learning_rate=1e-06" in table["settings"][inaccurate.name]
    assert "batch_size" not in table["settings"][inaccurate.name]
    assert table["test accuracy"].dropna().to_dict() == {accurate.name: pipeline.score(solution="solution.csv")}
    assert pd.read_csv("working/comparison/comparison.csv")["run"].tolist() == table.index.tolist()
