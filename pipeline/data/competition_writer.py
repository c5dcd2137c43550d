"""Writing a local competition in CIFAR-10's layout, with an answer key, for `demo` and `practice`."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import py7zr
import tomli_w
from PIL import Image

from pipeline.data.competition import ORIGIN_FILE
from pipeline.utils.files import open_atomic, write_atomic

SOLUTION_FILE = "solution.csv"
LabelledImages = Iterable[tuple[np.ndarray | Image.Image, str]]
COPY_FILTER = {"id": py7zr.FILTER_COPY}  # PNGs are already compressed
LZMA_FILTER = {"id": py7zr.FILTER_LZMA, "preset": 0}
PROJECT_PATHS = {
    "input_dir": "input",
    "working_dir": "working",
    "submissions_dir": "submissions",
    "solution": f"input/{SOLUTION_FILE}",
}


def write_project_config(directory: Path) -> tuple[Path, dict[str, Path]]:
    """Write a CONFIG file that confines commands to `directory`. Return its path and the path settings in it."""
    config_path = directory / "settings.toml"
    write_atomic(config_path, tomli_w.dumps(PROJECT_PATHS))
    return config_path, {key: directory / path for key, path in PROJECT_PATHS.items()}


def write_competition(
    directory: Path, origin: str, train: LabelledImages, test: LabelledImages, compress: bool = False
) -> None:
    """Ids start at 1. The answer key is written last, and marks the directory as complete."""
    write_atomic(directory / ORIGIN_FILE, origin)
    _write_table(directory / "trainLabels.csv", _write_archive(directory / "train.7z", train, compress))
    test_labels = _write_archive(directory / "test.7z", test, compress)
    _write_table(directory / "sampleSubmission.csv", test_labels[:1] * len(test_labels))
    _write_table(directory / SOLUTION_FILE, test_labels)


def _write_archive(path: Path, examples: LabelledImages, compress: bool) -> list[str]:
    labels = []
    filters = [LZMA_FILTER if compress else COPY_FILTER]
    with open_atomic(path) as file, py7zr.SevenZipFile(file, "w", filters=filters) as archive:
        for image_id, (image, label) in enumerate(examples, start=1):
            png = io.BytesIO()
            Image.fromarray(np.asarray(image)).save(png, "PNG")
            archive.writestr(png.getvalue(), f"{path.stem}/{image_id}.png")
            labels.append(label)
    return labels


def _write_table(path: Path, labels: list[str]) -> None:
    table = pd.DataFrame({"id": range(1, len(labels) + 1), "label": labels})
    write_atomic(path, table.to_csv(index=False, lineterminator="\n"))
