"""Competitions in the layouts of well-known Kaggle competitions, from synthetic images."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

COLORS = {"Red rose": (220, 30, 30), "green_leaf": (30, 200, 30), "Sky": (40, 60, 230)}


def create_examples(count, seed, class_count=3):
    """Each has a hexadecimal id, a class index, and an image of its class's colour."""
    generator = np.random.default_rng(seed)
    colors = np.array(list(COLORS.values()))
    rows = [
        (hashlib.md5(f"{seed}-{index}".encode()).hexdigest()[:9] + "a", index % class_count) for index in range(count)
    ]
    table = pd.DataFrame(rows, columns=["id", "target"])
    table["image"] = [
        (colors[target] + generator.normal(0, 10, (8, 8, 3))).clip(0, 255).astype("u1") for target in table["target"]
    ]
    return table.assign(name=table["target"].map(list(COLORS).__getitem__), number=range(1, count + 1))


def save_images(directory, names, examples, sizes=((16, 16),)):
    for index, (name, pixels) in enumerate(zip(names, examples["image"], strict=True)):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize(sizes[index % len(sizes)]).save(directory / name)


def save_table(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def replace_with_zip(directory, include_root=True):
    shutil.make_archive(str(directory), "zip", *((directory.parent, directory.name) if include_root else (directory,)))
    shutil.rmtree(directory)


def write_pixel_tables(directory, train, test):
    for split, examples, extra in (("train", train, {"label": train["target"]}), ("test", test, {})):
        pixels = np.stack([image[..., 0] // 4 * 3 + image[..., 1] // 2 for image in examples["image"]]).reshape(-1, 64)
        save_table(directory / f"{split}.csv", **extra, **{f"pixel{index}": pixels[:, index] for index in range(64)})
    save_table(directory / "sample_submission.csv", ImageId=test["number"], Label=0)
    return test["number"], test["target"]


def write_binary_zips(directory, train, test):
    for split, examples in (("train", train), ("test", test)):
        save_images(directory / split, examples["id"] + ".jpg", examples)
        replace_with_zip(directory / split)
    save_table(directory / "train.csv", id=train["id"] + ".jpg", has_cactus=train["target"] % 2)
    save_table(directory / "sample_submission.csv", id=test["id"] + ".jpg", has_cactus=0.5)
    return test["id"] + ".jpg", test["target"] % 2


def write_class_columns(directory, train, test):
    for split, examples in (("train", train), ("test", test)):
        save_images(directory / split, examples["id"] + ".jpg", examples, [(20, 30), (41, 17)])
    save_table(directory / "labels.csv", id=train["id"], photographer="x", breed=train["name"])
    save_table(directory / "sample_submission.csv", id=test["id"], **dict.fromkeys(COLORS, 0))
    return test["id"], test["name"]


def write_class_directories(directory, train, test):
    names = [f"{name}/{number // 3}.png" for name, number in zip(train["name"], train["number"], strict=True)]
    save_images(directory / "train", names, train, [(20, 20), (33, 33)])
    save_images(directory / "test", test["id"] + ".png", test)
    save_table(directory / "sample_submission.csv", file=test["id"] + ".png", species="Sky")
    return test["id"] + ".png", test["name"]


def write_file_name_labels(directory, train, test):
    train_labels, test_labels = (
        examples["target"].map(lambda target: ["cat", "dog"][target % 2]) for examples in (train, test)
    )
    save_images(directory / "train", train_labels + "." + train["number"].astype(str) + ".jpg", train)
    save_images(directory / "test", test["number"].astype(str) + ".jpg", test)
    for split in ("train", "test"):
        replace_with_zip(directory / split)
    save_table(directory / "sample_submission.csv", id=test["number"], label=0.5)
    return test["number"], test_labels


def write_unused_files(directory, train, test):
    for split, examples in (("train", train), ("test", test)):
        save_images(directory / f"{split}_images", examples["id"] + ".tif", examples, [(96, 72)])
        (directory / f"{split}_tfrecords").mkdir()
        (directory / f"{split}_tfrecords/0.tfrec").write_bytes(b"record")
    (directory / "label_map.json").write_text("{}")
    save_table(directory / "train.csv", image_id=train["id"] + ".tif", label=train["target"])
    save_table(directory / "test.csv", image_id=test["id"] + ".tif")
    save_table(directory / "sample_submission.csv", image_id=test["id"] + ".tif", label="")
    return test["id"], test["target"]


def write_shared_directory(directory, train, test):
    for examples in (train, test):
        save_images(directory / "images", examples["id"] + ".png", examples)
    save_table(
        directory / "train.csv", image_id=train["id"], **{name: (train["name"] == name).astype(int) for name in COLORS}
    )
    save_table(directory / "sample_submission.csv", image_id=test["id"], **dict.fromkeys(COLORS, 0.25))
    return test["id"], test["name"]


def write_one_archive(directory, train, test):
    save_images(directory / "imgs/train", "c" + train["target"].astype(str) + "/" + train["id"] + ".jpg", train)
    save_images(directory / "imgs/test", test["id"] + ".jpg", test)
    replace_with_zip(directory / "imgs", include_root=False)
    columns = {"subject": "p1", "classname": "c" + train["target"].astype(str), "img": train["id"] + ".jpg"}
    save_table(directory / "driver_imgs_list.csv", **columns)
    pd.DataFrame({"img": test["id"] + ".jpg", "c0": 0.1, "c1": 0.1, "c2": 0.1}).to_csv(
        directory / "sample_submission.csv.zip", index=False
    )
    return test["id"], "c" + test["target"].astype(str)


def write_feature_table(directory, train, test):
    test = test.assign(number=test["number"] + len(train))
    for examples in (train, test):
        save_images(directory / "images", examples["number"].astype(str) + ".jpg", examples, [(30, 20), (18, 40)])
    replace_with_zip(directory / "images")
    features = {f"margin{index}": 0.5 for index in range(1, 65)}
    pd.DataFrame({"id": train["number"], "species": train["name"], **features}).to_csv(
        directory / "train.csv.zip", index=False
    )
    save_table(directory / "sample_submission.csv", id=test["number"], **dict.fromkeys(COLORS, 0.33))
    return test["number"], test["name"]


def write_ordinal_grades(directory, train, test):
    for split, examples in (("train", train), ("test", test)):
        save_images(directory / f"{split}_images", examples["id"] + ".png", examples)
    save_table(directory / "train.csv", id_code=train["id"], diagnosis=train["target"])
    save_table(directory / "test.csv", id_code=test["id"])
    save_table(directory / "sample_submission.csv", id_code=test["id"], diagnosis=0)
    return test["id"], test["target"]


def write_dicom_beside_jpeg(directory, train, test):
    for split, examples in (("train", train), ("test", test)):
        save_images(directory / "jpeg" / split, "ISIC_" + examples["id"] + ".jpg", examples)
        (directory / split).mkdir()
        (directory / split / "ISIC_0.dcm").write_bytes(b"DICM")
    save_table(
        directory / "train.csv",
        image_name="ISIC_" + train["id"],
        patient_id="IP_1",
        sex="male",
        target=train["target"] % 2,
    )
    save_table(directory / "sample_submission.csv", image_name="ISIC_" + test["id"], target=0)
    return "ISIC_" + test["id"], test["target"] % 2


def write_table_beside_class_directories(directory, train, test):
    save_images(directory / "train_images", train["name"] + "/" + train["id"] + ".jpg", train)
    save_images(directory / "test_images", test["id"] + ".jpg", test)
    save_table(directory / "train.csv", image_id=train["id"] + ".jpg", label=train["name"], variety="ADT45", age=45)
    save_table(directory / "sample_submission.csv", image_id=test["id"] + ".jpg", label="")
    return test["id"] + ".jpg", test["name"]


LAYOUT_WRITERS = {
    "digit-recognizer": write_pixel_tables,
    "aerial-cactus-identification": write_binary_zips,
    "dog-breed-identification": write_class_columns,
    "plant-seedlings-classification": write_class_directories,
    "dogs-vs-cats-redux-kernels-edition": write_file_name_labels,
    "cassava-leaf-disease-classification": write_unused_files,
    "plant-pathology-2020-fgvc7": write_shared_directory,
    "state-farm-distracted-driver-detection": write_one_archive,
    "leaf-classification": write_feature_table,
    "aptos2019-blindness-detection": write_ordinal_grades,
    "siim-isic-melanoma-classification": write_dicom_beside_jpeg,
    "paddy-disease-classification": write_table_beside_class_directories,
}


def write_layout(name, as_zip=False):
    """Write input/ and solution.csv in the current directory."""
    directory = Path("input", name if as_zip else "")
    directory.mkdir(parents=True)
    ids, labels = LAYOUT_WRITERS[name](directory, create_examples(90, seed=1), create_examples(12, seed=2))
    save_table("solution.csv", id=ids, label=labels)
    if as_zip:
        shutil.copy(next(directory.glob("sample_submission.*")), ".")
        replace_with_zip(directory, include_root=False)
