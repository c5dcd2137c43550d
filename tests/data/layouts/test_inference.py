import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pipeline
from pipeline.data.competition import Competition
from tests.support.helpers import edit_table, raises_pipeline_error
from tests.support.layouts import LAYOUT_WRITERS, write_layout

SETTINGS = {"recipe": "batchnorm", "model": {"stages": [[8]], "hidden": 0}, "num_epochs": 3, "batch_size": 8}
SETTINGS |= {"learning_rate": 0.01, "validation_fraction": 0.2, "device": "cpu"}
EXPECTED_METRICS = ["accuracy", "roc_auc", "log_loss", "micro_f1", "log_loss", "accuracy", "roc_auc", "log_loss"]
EXPECTED_METRICS += ["log_loss", "quadratic_kappa", "roc_auc", "accuracy"]


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "metric"), list(zip(LAYOUT_WRITERS, EXPECTED_METRICS, strict=True)))
def test_kaggles_zip_gives_a_submission_of_the_samples_shape(name, metric):
    write_layout(name, as_zip=True)
    pipeline.extract(device="cpu")
    assert pipeline.train(**SETTINGS).metadata.metric == metric
    actual, sample = pd.read_csv(pipeline.check(pipeline.predict())), pd.read_csv(next(Path().glob("sample_*")))
    assert list(actual.columns) == list(sample.columns)
    assert actual.iloc[:, 0].equals(sample.iloc[:, 0])
    score = pipeline.score(solution="solution.csv")
    assert score < 0.3 if metric == "log_loss" else score > 0.9


@pytest.mark.parametrize("name", LAYOUT_WRITERS)
def test_extracted_files_give_the_same_labels_and_format_as_the_zip(name):
    write_layout(name, as_zip=True)
    shutil.unpack_archive(f"input/{name}.zip", f"extracted/{name}")
    zipped, extracted = (Competition(Path(path), Path("cache")) for path in ("input", "extracted"))
    assert zipped.labels.equals(extracted.labels)
    assert (len(zipped.labels), len(extracted.test_ids)) == (90, 12)
    assert zipped.submission_format == extracted.submission_format


def test_inferred_layout_is_logged(capsys):
    write_layout("dogs-vs-cats-redux-kernels-edition")
    pipeline.extract()
    assert re.search("from file names.*probability of class dog.*assumed.*flips", capsys.readouterr().out, re.DOTALL)


def test_integer_placeholders_of_a_binary_task_need_the_metric():
    write_layout("aerial-cactus-identification")
    edit_table("input/sample_submission.csv", lambda table: table.assign(has_cactus=0))
    with raises_pipeline_error("a class or a probability. Set METRIC"):
        pipeline.train(**SETTINGS)
    pipeline.train(**SETTINGS, metric="roc_auc")
    assert pd.read_csv(pipeline.predict(metric="ROC AUC"))["has_cactus"].dtype == float
    Path("input/competition.toml").write_text('submission = "label"')
    assert pd.read_csv(pipeline.predict())["has_cactus"].dtype == int


@pytest.mark.parametrize(
    ("create_ambiguity", "setting"),
    [
        (lambda: [shutil.copytree("input/train_images", "input/train_extra")], "train_images=train_images"),
        (lambda: [shutil.copy("input/train.csv", "input/labels.csv")], "labels=train.csv"),
        (
            lambda: edit_table("input/train.csv", lambda t: t.rename(columns={"label": "disease"}).assign(site=1)),
            "label_column=disease",
        ),
    ],
)
def test_ambiguity_names_the_setting_that_resolves_it(create_ambiguity, setting):
    write_layout("cassava-leaf-disease-classification")
    create_ambiguity()
    with raises_pipeline_error(f"Set layout.{setting.partition('=')[0]}"):
        pipeline.extract()
    assert len(pipeline.dataset(overrides=f"layout.{setting}", validation_fraction=0)) == 90


@pytest.mark.parametrize(
    ("transform", "task"),
    [
        (lambda table: table.assign(label=np.linspace(0, 9, 90)), "regression"),
        (lambda table: table.assign(label=["a", "b", "c", "a b", "b c"] * 18), "multi-label"),
        (lambda table: table.assign(label=range(90)), "regression"),
        (lambda table: table.assign(label=[f"U+{n} {n} 2 3 4 U+1 5 6 7 8" for n in range(90)]), "detection"),
        (lambda table: table.assign(bbox="[1, 2, 3, 4]"), "detection"),
    ],
)
def test_other_tasks_are_rejected_by_name(transform, task):
    write_layout("cassava-leaf-disease-classification")
    edit_table("input/train.csv", transform)
    with raises_pipeline_error(f"so this is {task}"):
        pipeline.extract()


def test_unnamed_competition_is_never_submitted_to_the_default():
    write_layout("plant-seedlings-classification")
    pipeline.predict(pipeline.train(**SETTINGS))
    with raises_pipeline_error("Set COMPETITION"):
        pipeline.submit()


def test_invalid_probabilities_fail_the_check():
    write_layout("dog-breed-identification")
    with raises_pipeline_error("row 2 is not a valid probability"):
        pipeline.check("input/sample_submission.csv")
    edit_table("input/sample_submission.csv", lambda table: table.assign(Sky=0.9))
    with raises_pipeline_error("sum to 0.9"):
        pipeline.check("input/sample_submission.csv")


def rename_binary_classes(negative, positive, placeholder):
    write_layout("aerial-cactus-identification")
    edit_table(
        "input/train.csv",
        lambda table: table.assign(has_cactus=table["has_cactus"].map([negative, positive].__getitem__)),
    )
    edit_table("input/sample_submission.csv", lambda table: table.assign(has_cactus=placeholder))


@pytest.mark.parametrize("classes", [("Cat", "Dog"), (-1, 1)])
def test_submission_has_the_spelling_of_the_training_labels(classes):
    rename_binary_classes(*classes, placeholder=classes[1])
    run = pipeline.train(**SETTINGS, metric="accuracy")
    assert set(pd.read_csv(pipeline.predict(run, metric="accuracy"))["has_cactus"]) == set(classes)


def test_predict_rejects_a_format_that_contradicts_the_runs_metric():
    rename_binary_classes("no", "yes", placeholder="")
    pipeline.train(**SETTINGS, metric="roc_auc")
    with raises_pipeline_error("trained with METRIC=roc_auc"):
        pipeline.predict()


def load_labels():
    return Competition(Path("input"), Path("cache")).labels


def test_metadata_table_never_replaces_class_directories():
    write_layout("plant-seedlings-classification")
    expected = load_labels()
    names = [path.name for path in Path("input/train").rglob("*.png")]
    pd.DataFrame({"image": names, "camera": ["left", "right"] * 45}).to_csv("input/metadata.csv", index=False)
    Path("input/labels.txt").write_text("\n".join(expected.unique()))
    assert load_labels().equals(expected)
    Path("input/sample_submission.csv").unlink()
    with raises_pipeline_error("could be in metadata.csv or in the directory names"):
        load_labels()


def test_unrelated_image_directory_does_not_hide_kaggles_zip():
    write_layout("plant-seedlings-classification", as_zip=True)
    Path("input/photos").mkdir()
    Image.new("RGB", (8, 8)).save("input/photos/beach.png")
    assert len(load_labels()) == 90


def test_split_names_in_camel_case_are_recognized():
    write_layout("plant-seedlings-classification")
    for split in ("train", "test"):
        Path("input", split).rename(f"input/images{split.title()}")
    assert len(load_labels()) == 90


def test_competition_directory_may_start_with_train():
    write_layout("plant-seedlings-classification")
    Path("input").rename("training-data")
    Path("input").mkdir()
    Path("training-data").rename("input/training-data")
    assert Competition(Path("input"), Path("cache")).files.location.name == "training-data"


def test_negated_column_name_selects_the_other_class():
    write_layout("dogs-vs-cats-redux-kernels-edition")
    edit_table("input/sample_submission.csv", lambda table: table.rename(columns={"label": "not_dog"}))
    assert Competition(Path("input"), Path("cache")).submission_format.column_classes == {"not_dog": "cat"}


def test_nested_directories_are_classes_only_if_the_sample_mentions_the_first_level():
    write_layout("plant-seedlings-classification")
    expected = load_labels().value_counts()
    for index, path in enumerate(sorted(Path("input/train").rglob("*.png"))):
        (directory := path.with_name(f"group-{index % 2}")).mkdir(exist_ok=True)
        path.rename(directory / f"{index}.png")
    assert load_labels().value_counts().sort_index().equals(expected.sort_index())
    edit_table("input/sample_submission.csv", lambda table: table.assign(species=0))
    Path("input/annotations.json").write_text("{}")
    with raises_pipeline_error("several levels of directories.*annotations.json"):
        load_labels()


def test_label_column_may_be_named_id():
    write_layout("cassava-leaf-disease-classification")
    for name, values in (("train", lambda t: "w_" + t["label"].astype(str)), ("sample_submission", "w_0 w_1 w_2")):
        edit_table(f"input/{name}.csv", lambda t, v=values: t.assign(label=v).set_axis(["Image", "Id"], axis=1))
    with raises_pipeline_error("several classes per image"):
        pipeline.extract()
    Path("input/competition.toml").write_text('submission = "label"')
    submission = pd.read_csv(pipeline.check(pipeline.predict(pipeline.train(**SETTINGS))))
    assert submission["Image"].equals(pd.read_csv("input/sample_submission.csv")["Image"])
    assert set(submission["Id"]) == {"w_0", "w_1", "w_2"}


def test_unsupported_archive_is_named():
    write_layout("plant-seedlings-classification")
    shutil.make_archive("input/train", "gztar", "input/train")
    shutil.rmtree("input/train")
    with raises_pipeline_error("train.tar.gz cannot be read in this format; extract it"):
        pipeline.extract()
