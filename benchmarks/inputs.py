"""Synthetic inputs for the benchmarks."""

from pathlib import Path

import numpy as np

from pipeline.data.competition import ORIGIN_FILE
from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes
from tests.support.fake_cifar import write_fake_cifar


def ensure_shapes_competition(directory: Path, train_count: int, test_count: int) -> Path:
    if not (directory / "solution.csv").exists():
        print(f"Generating {train_count + test_count:,} images in {directory}", flush=True)
        write_competition(directory, "demo", generate_shapes(train_count, 1), generate_shapes(test_count, 2), True)
    (directory / ORIGIN_FILE).unlink(missing_ok=True)  # submit rejects demo data
    return directory


def write_noise_as_cifar(directory: Path, image_count: int) -> dict[str, str]:
    pixels = np.random.default_rng(0).integers(256, size=(image_count, 3072), dtype=np.uint8)
    return write_fake_cifar(directory, pixels, np.arange(image_count) % 10)
