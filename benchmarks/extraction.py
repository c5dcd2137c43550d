"""Extracting 800x600 JPEGs, compared with one pass of torchvision's ImageFolder with Resize."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import measure_process
from benchmarks.project import Project
from benchmarks.results import Rows

IMAGE_COUNTS = (1_000, 10_000)
IMAGE_FOLDER_SCRIPT = """
import os, sys
from torch.utils.data import DataLoader
from torchvision import datasets, transforms
transform = transforms.Compose([transforms.Resize((64, 64)), transforms.PILToTensor()])
for _ in DataLoader(datasets.ImageFolder(sys.argv[1], transform), 64, num_workers=os.cpu_count()):
    pass
"""


def measure_extraction(directory: Path) -> Rows:
    rows = []
    for image_count in IMAGE_COUNTS:
        input_dir = _write_photographs(directory / f"input-{image_count}", image_count)
        measurement = Project(directory / f"working-{image_count}", input_dir, image_size=64).run_command("extract")
        reference = measure_process([sys.executable, "-c", IMAGE_FOLDER_SCRIPT, input_dir / "train"])
        row = {
            "images": f"{image_count:,}",
            "`make extract`": f"{measurement.seconds:.1f} s",
            "memory": f"{measurement.gigabytes:.2f} GB",
        }
        rows.append(
            row
            | {
                "`ImageFolder`": f"{reference.seconds:.1f} s",
                "speed-up": f"{reference.seconds / measurement.seconds:.1f}",
            }
        )
    return rows


def _write_photographs(directory: Path, image_count: int) -> Path:
    """Noise at several scales, which compresses to about 120 KB, as photographs of this size do."""
    generator, payloads = np.random.default_rng(0), []
    for _ in range(20):
        layers = [Image.fromarray(generator.integers(256, size=(3 * n, 4 * n, 3), dtype="u1")) for n in (2, 15, 60)]
        pixels = np.mean([layer.resize((800, 600), Image.Resampling.BICUBIC) for layer in layers], axis=0)
        Image.fromarray(pixels.astype("u1")).save(file := io.BytesIO(), "JPEG", quality=85)
        payloads.append(file.getvalue())
    paths = [directory / f"train/class-{index % 5}/{index}.jpg" for index in range(image_count)]
    for index, path in enumerate([*paths, directory / "test/0.jpg"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(payloads[index % len(payloads)])
    return directory
