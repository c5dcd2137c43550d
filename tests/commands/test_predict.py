from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes
from tests.support.helpers import (
    FULL_DATA_OVERRIDES,
    edit_table,
    encode_png,
    raises_pipeline_error,
    read_7z,
    read_submission_bytes,
    replace_7z_images,
    train_tiny,
    write_7z,
)


def test_submission_follows_sample_order_and_joins_by_id(project_directory):
    edit_table("input/sampleSubmission.csv", lambda table: table.sample(frac=1, random_state=0))
    write_7z("input/test.7z", dict(sorted(read_7z("input/test.7z").items())))
    run = train_tiny(num_epochs=5, **FULL_DATA_OVERRIDES)
    actual = pd.read_csv(pipeline.predict())
    assert actual["id"].tolist() == pd.read_csv("input/sampleSubmission.csv")["id"].tolist()
    assert Path(f"submissions/{run.name}.csv").read_bytes() == read_submission_bytes()
    assert pipeline.score(solution="solution.csv") == pd.read_csv("solution.csv").merge(actual).shape[0] / 120 > 0.5
    assert pipeline.probabilities().idxmax(axis=1).tolist() == actual["label"].tolist()


def test_preview_never_replaces_the_submission(trained_run):
    preview = pipeline.predict(test_sample_fraction=0.1)
    assert (preview.name, len(pd.read_csv(preview))) == (f"{trained_run.name}.preview.csv", 12)
    assert not Path("submissions/submission.csv").exists()
    with raises_pipeline_error("lacks 108"):
        pipeline.check(preview)


def test_sampled_run_writes_a_complete_submission(project_directory):
    train_tiny(sample_fraction=0.1)
    assert len(pd.read_csv(pipeline.predict())) == 120


@pytest.mark.report
def test_hundred_classes_64_pixels_and_string_ids(project_directory):
    def create_examples(count, seed):
        return [(image, f"Kind {n % 100}") for n, (image, _) in enumerate(generate_shapes(count, seed, side_length=64))]

    write_competition(project_directory / "input", "kaggle", create_examples(300, 1), create_examples(20, 2))
    for part, table in (("train", "trainLabels"), ("test", "sampleSubmission")):
        write_7z(f"input/{part}.7z", {k.replace("/", "/Img_"): v for k, v in read_7z(f"input/{part}.7z").items()})
        edit_table(f"input/{table}.csv", lambda table: table.assign(id="Img_" + table["id"].astype(str)))
    assert train_tiny(num_epochs=1).metadata.image_size == (64, 64)
    actual = pd.read_csv(pipeline.predict())
    assert actual["id"].tolist() == [f"Img_{number}" for number in range(1, 21)]
    assert actual["label"].str.fullmatch(r"Kind \d+").all()
    assert pipeline.check()


def test_test_images_of_another_size_are_resized(trained_run):
    write_7z("input/test.7z", {f"{number}.png": encode_png(np.zeros((9, 9, 3), np.uint8)) for number in range(1, 121)})
    assert len(pd.read_csv(pipeline.predict())) == 120


def test_check_rejects_a_submission_of_changed_test_images(submission_path):
    replace_7z_images("input/test.7z", _1=encode_png(np.zeros((32, 32, 3), np.uint8)))
    with raises_pipeline_error("test images have changed"):
        pipeline.check()
    assert pipeline.check(submission_path) == submission_path


def test_score_skips_rows_whose_usage_is_ignored(submission_path):
    key = pd.read_csv(submission_path).assign(Usage="Public")
    key.loc[60:, ["label", "Usage"]] = ["unknown", "Ignored"]
    key.to_csv("key.csv", index=False)
    assert pipeline.score(solution="key.csv") == 1
