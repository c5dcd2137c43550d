"""Whole jobs on CIFAR-10: their score, calibration, time and memory."""

import json
import shlex
import statistics
import sys
from pathlib import Path

import pandas as pd

import pipeline
from benchmarks.measure import measure_process
from benchmarks.project import Project, measure_airbench_seconds
from benchmarks.results import Rows

JOBS = {
    "quick-job": (("train", "predict"), {"recipe": "fast", "sample_fraction": 0.1, "num_epochs": 5}),
    "fast": (("train", "predict"), {"recipe": "fast", "validation_fraction": 0}),
    "default": (("extract", "train", "predict"), {}),
    "deep-lite": (("extract", "train", "predict"), {"recipe": "deep-lite"}),
    "best": (("train", "predict"), {"recipe": "best", "validation_fraction": 0}),
}


def measure_job(name: str, directory: Path, input_dir: Path, solution_path: Path, seeds: list[int]) -> Rows:
    commands, settings = JOBS[name]
    project, airbench_seconds = Project(directory, input_dir, **settings), [measure_airbench_seconds()]
    if "extract" not in commands:
        project.run_command("extract")
    solution = pd.read_csv(solution_path, index_col="id")["label"]
    seconds, gigabytes, scores, confidences = [], [], [], []
    for seed in seeds:
        measurements = [project.run_command(command, seed=seed) for command in commands]
        print(
            seed, {command: round(m.seconds, 1) for command, m in zip(commands, measurements, strict=True)}, flush=True
        )
        seconds.append(sum(measurement.seconds for measurement in measurements))
        gigabytes += [measurement.gigabytes for measurement in measurements]
        scores.append(project.read_score(solution_path, seed=seed))
        probabilities = pipeline.probabilities(**project.settings, seed=seed)
        confidences.append(probabilities.loc[solution.index].max(axis=1).mean())
    airbench_seconds.append(measure_airbench_seconds())
    command = shlex.join(["make", *commands, *(f"{key.upper()}={value}" for key, value in settings.items())])
    row = {
        "command": f"`{command}`",
        "test accuracy": f"{statistics.mean(scores):.2%}",
        "mean confidence": f"{statistics.mean(confidences):.1%}",
        "time": f"{statistics.mean(seconds) / 60:.1f} min",
        "relative to airbench": f"{statistics.mean(seconds) / statistics.mean(airbench_seconds):.2f}",
        "memory": f"{max(gigabytes):.1f} GB",
        "test images": f"{len(probabilities):,}",
        "seeds": str(len(seeds)),
    }
    return [row]


def measure_baseline(input_dir: Path) -> Rows:
    output = measure_process([sys.executable, "-W", "ignore", "-m", "benchmarks.baseline", input_dir]).output
    return [
        {"stage": stage, "extrapolated time": f"{seconds / 60:.1f} min"}
        for stage, seconds in json.loads(output).items()
    ]
