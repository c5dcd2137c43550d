import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.support.fake_kaggle_server import KEY, SIGNATURE, serve_fake_kaggle
from tests.support.helpers import (
    edit_table,
    encode_png,
    needs_make,
    raises_pipeline_error,
    read_submission_bytes,
    replace_7z_images,
    run_make,
    snapshot_files,
    write_tiny_config,
)

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("kaggle"), reason="needs the kaggle extra")


@pytest.fixture(autouse=True)
def server(project_directory, monkeypatch):
    with serve_fake_kaggle(Path("input").iterdir()) as server:
        for name, value in server.get_environment(project_directory).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("time.sleep", lambda _: None)
        yield server


@pytest.mark.slow
@needs_make
def test_download_train_and_submit_record_a_score(server):
    shutil.rmtree("input")
    result = run_make("download", "extract", "train", "predict", "submit", f"CONFIG={write_tiny_config()}")
    assert result.returncode == 0, result.stderr
    table = pipeline.compare()
    assert table["leaderboard"].tolist() == [0.8765]
    assert server.uploads == [read_submission_bytes()]
    assert table.index[0] in server.submissions[0]["description"]
    actual = b"".join([*snapshot_files(".").values(), result.stdout.encode(), result.stderr.encode()])
    assert KEY.encode() not in actual
    assert SIGNATURE.encode() not in actual


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("rules", "Verify your phone number.*rules"),
        ("unavailable", "failed"),
        ("truncated", "failed"),
        ("corrupt", "corrupt"),
    ],
)
def test_failed_download_leaves_no_zip(server, capsys, fault, message):
    shutil.rmtree("input")
    server.fault = fault
    with raises_pipeline_error(message) as error:
        pipeline.download()
    assert SIGNATURE not in str(error.value) + "".join(capsys.readouterr())
    with raises_pipeline_error("no train images"):
        pipeline.extract()
    server.fault = None
    assert (pipeline.download() / "cifar-10.zip").read_bytes() == server.zip_content


def test_download_completes_a_partial_input():
    Path("input/test.7z").unlink()
    pipeline.download()
    assert len(pipeline.dataset("test")) == 120


def test_invalid_and_missing_credentials_raise(monkeypatch):
    shutil.rmtree("input")
    monkeypatch.setenv("KAGGLE_KEY", "wrong")
    with raises_pipeline_error("rejected your credentials"):
        pipeline.download()
    monkeypatch.delenv("KAGGLE_KEY")
    monkeypatch.delattr("builtins.exit")  # as in IPython
    with raises_pipeline_error("No valid Kaggle credentials"):
        pipeline.download()


def test_failed_upload_raises_and_can_be_retried(server, submission_path):
    server.fault = "upload"
    with raises_pipeline_error("nothing was submitted"):
        pipeline.submit()
    assert (len(server.uploads), server.submissions) == (1, [])
    server.fault = None
    assert pipeline.submit() == pipeline.submit() == 0.8765
    assert len(server.submissions) == 1


@pytest.mark.parametrize(
    ("fault", "message", "upload_count"), [("no response", "failed", 1), ("score", "Evaluation exception", 2)]
)
def test_file_is_uploaded_again_only_after_a_scoring_error(server, submission_path, fault, message, upload_count):
    server.fault = fault
    with raises_pipeline_error(message):
        pipeline.submit()
    server.fault = "not visible"
    assert pipeline.submit() == 0.8765
    assert len(server.uploads) == upload_count


def test_old_client_is_rejected_before_the_upload(server, submission_path, monkeypatch):
    monkeypatch.setattr("pipeline.submission.kaggle.version", lambda _: "2.0.2")
    with raises_pipeline_error("kaggle 2.0.2 is installed"):
        pipeline.submit()
    assert server.uploads == []


def test_previews_and_edited_files_are_rejected(server, submission_path):
    with raises_pipeline_error("preview"):
        pipeline.submit(pipeline.predict(test_sample_fraction=0.5))
    edit_table(submission_path, lambda table: table.assign(label="ring"))
    with raises_pipeline_error("has changed"):
        pipeline.submit()
    pipeline.predict()
    replace_7z_images("input/test.7z", _1=encode_png(np.zeros((32, 32, 3), np.uint8)))
    with raises_pipeline_error("test images have changed"):
        pipeline.submit()
    assert server.uploads == []
