import shutil
import zipfile
from pathlib import Path

import py7zr
import pytest

import pipeline
from tests.support.helpers import (
    edit_table,
    flip_byte,
    needs_posix,
    raises_pipeline_error,
    read_7z,
    read_submission_bytes,
    train_tiny,
    write_7z,
)


def write_zip(source, target):
    with zipfile.ZipFile(target / "cifar-10.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in source.iterdir():
            archive.write(path, path.name)


def write_extracted_zip(source, target):
    shutil.copytree(source, target / "cifar-10")
    (target / "cifar-10/trainLabels.csv").rename(target / "cifar-10/TRAINLABELS.CSV")


def write_directories(source, target):
    for path in source.glob("*.csv"):
        shutil.copy(path, target)
    for path in source.glob("*.7z"):
        with py7zr.SevenZipFile(path) as archive:
            archive.extractall(target / path.stem)  # train/train/, as Windows does it


def test_label_without_image_raises_even_outside_the_sample(project_directory):
    edit_table("input/trainLabels.csv", lambda table: table.replace({"id": {400: 999}}))
    with raises_pipeline_error("trainLabels.csv, row 401.*999"):
        pipeline.extract(sample_fraction=0.05)


@pytest.mark.parametrize("name", ["train.7z", "test.7z", "trainLabels.csv"])
def test_missing_file_error_names_the_file(project_directory, name):
    (project_directory / "input" / name).unlink()
    with raises_pipeline_error("There are no (train images|test images|labels) .*in input"):
        pipeline.extract()


@pytest.mark.parametrize("write_input", [write_zip, write_extracted_zip, write_directories])
def test_every_input_form_gives_the_same_run_and_submission(
    trained_run, submission_path, project_directory, write_input
):
    (project_directory / "other").mkdir()
    write_input(project_directory / "input", project_directory / "other")
    paths = {"input_dir": "other", "working_dir": "elsewhere", "submissions_dir": "out"}
    assert train_tiny(**paths).name == trained_run.name
    assert pipeline.predict(**paths).read_bytes() == read_submission_bytes()


def test_labels_beside_the_zip_override_those_inside(trained_run, project_directory):
    (project_directory / "other").mkdir()
    write_zip(project_directory / "input", project_directory / "other")
    shutil.copy("input/trainLabels.csv", "other")
    edit_table("other/trainLabels.csv", lambda table: table.replace("ring", "hoop"))
    assert "hoop" in train_tiny(input_dir="other").metadata.classes


def test_hidden_directories_in_an_archive_are_ignored(submission_path):
    expected = read_submission_bytes()
    write_7z("input/test.7z", read_7z("input/test.7z") | {"test/.Trashes/1.png": b"ignored_files"})
    assert pipeline.predict().read_bytes() == expected


def test_corrupt_zip_raises(project_directory):
    (project_directory / "other").mkdir()
    write_zip(project_directory / "input", project_directory / "other")
    flip_byte("other/cifar-10.zip")
    with raises_pipeline_error("cifar-10.zip is corrupt"):
        pipeline.extract(input_dir="other")


@pytest.mark.parametrize("mount", ["cifar-10", "competitions/cifar-10"])
def test_kaggle_notebook_mount_is_found(project_directory, monkeypatch, mount):
    shutil.move("input", project_directory / "kaggle" / mount)
    monkeypatch.setattr("pipeline.data.layouts.locate.KAGGLE_INPUT", project_directory / "kaggle")
    assert len(pipeline.dataset("test")) == 120


def test_archive_member_paths_are_never_written(project_directory, monkeypatch):
    members = {name.replace("test/", "../../escaped/"): data for name, data in read_7z("input/test.7z").items()}
    with monkeypatch.context() as patch:
        patch.setattr("py7zr.py7zr.check_archive_path", lambda _: True)
        write_7z("input/test.7z", members)
    pipeline.extract()
    assert not list(project_directory.parent.parent.rglob("escaped"))


def test_truncated_sample_submission_is_rejected(submission_path):
    for path in ("input/sampleSubmission.csv", submission_path):
        edit_table(path, lambda table: table[:50])
    for command in (pipeline.predict, pipeline.check, pipeline.extract):
        with raises_pipeline_error("lists 50 ids, but .* has 120 images"):
            command()


def test_truncated_labels_are_rejected_but_cleaned_labels_are_not(project_directory, capsys):
    edit_table("input/trainLabels.csv", lambda table: table[:395])
    pipeline.extract()
    assert "lists 395 ids" in capsys.readouterr().out
    edit_table("input/trainLabels.csv", lambda table: table[:100])
    with raises_pipeline_error("lists 100 ids, but .* has 400 images.*ALLOW_UNLABELLED=1"):
        train_tiny()
    assert len(train_tiny(allow_unlabelled=True).split) == 100


def test_test_ids_come_from_the_images_without_a_sample_submission(submission_path):
    expected = read_submission_bytes()
    Path("input/sampleSubmission.csv").unlink()
    assert pipeline.predict().read_bytes() == expected


@needs_posix
def test_symbolic_links_are_followed_and_loops_are_not(project_directory):
    with py7zr.SevenZipFile("input/train.7z") as archive:
        archive.extractall("disk")
    Path("input/train.7z").unlink()
    Path("input/train").mkdir()
    Path("input/train/all").symlink_to(project_directory / "disk")
    Path("disk/loop").symlink_to(project_directory / "input/train")
    assert len(pipeline.dataset("train", validation_fraction=0)) == 400


def test_ids_have_one_type_across_the_api(trained_run):
    assert len(pipeline.probabilities(part="validation").join(trained_run.split, how="inner")) == 80
    assert pipeline.dataset("train", run=trained_run).ids == trained_run.trained_on.index.tolist()
    assert pipeline.dataset("test").ids == pipeline.probabilities().index.tolist() == list(range(1, 121))
