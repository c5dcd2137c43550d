"""The plain baseline: deep-classic as a notebook runs it. Prints each stage's seconds, extrapolated from a sample."""

import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import pandas as pd
import py7zr
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from pipeline.config.catalog import build_recipe
from pipeline.models.plain import build_plain_cnn

RECIPE = build_recipe("deep-classic", {})
WARMUP_BATCHES, TIMED_BATCHES = 3, 25


class ImageFileDataset(Dataset):
    def __init__(self, table: pd.DataFrame, directory: Path, flip: bool) -> None:
        self.table, self.directory, self.classes = table, directory, sorted(set(table["label"]))
        normalize = transforms.Normalize(RECIPE.normalization.mean, RECIPE.normalization.deviation)
        self.transform = transforms.Compose(
            [transforms.RandomHorizontalFlip(flip / 2), transforms.ToTensor(), normalize]
        )

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self.table.iloc[index]
        image = Image.open(self.directory / f"{row['id']}.png").convert("RGB")
        return self.transform(image), self.classes.index(row["label"])


def measure_seconds_per_image(network: nn.Module, images: ImageFileDataset, training: bool) -> float:
    optimizer = torch.optim.AdamW(network.parameters(), RECIPE.learning_rate)
    network.train(training)
    end_times = []
    for batch, targets in islice(
        DataLoader(images, RECIPE.batch_size, training, num_workers=2), WARMUP_BATCHES + TIMED_BATCHES
    ):
        with torch.set_grad_enabled(training):
            logits = network(batch)
        if training:
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, targets).backward()
            optimizer.step()
        end_times.append(time.perf_counter())
    return (end_times[-1] - end_times[WARMUP_BATCHES - 1]) / (len(end_times) - WARMUP_BATCHES) / RECIPE.batch_size


def estimate_stage_seconds(directory: Path) -> dict[str, float]:
    labels, test_count = (
        pd.read_csv(directory / "trainLabels.csv"),
        len(pd.read_csv(directory / "sampleSubmission.csv")),
    )
    network = build_plain_cnn(RECIPE.model, 10, (32, 32))
    with tempfile.TemporaryDirectory() as temporary_directory:
        start_time = time.perf_counter()
        with py7zr.SevenZipFile(directory / "train.7z") as archive:
            archive.extractall(temporary_directory)
        extract_seconds = (time.perf_counter() - start_time) / len(labels)
        train_seconds, predict_seconds = (
            measure_seconds_per_image(network, ImageFileDataset(labels, Path(temporary_directory, "train"), mode), mode)
            for mode in (True, False)
        )
    validation_fraction = RECIPE.validation_fraction
    return {
        "extract": extract_seconds * (len(labels) + test_count),
        "train": RECIPE.num_epochs
        * len(labels)
        * ((1 - validation_fraction) * train_seconds + validation_fraction * predict_seconds),
        "predict": predict_seconds * test_count,
    }


if __name__ == "__main__":
    print(json.dumps(estimate_stage_seconds(Path(sys.argv[1]))))
