"""`make bench`, or `python -m benchmarks [SECTION ...]`. Each section replaces its table in results.json and the docs.

INPUT_DIR names CIFAR-10's files and SOLUTION their answer key; SEEDS is a list of seeds for the jobs. DATA_DIR has the
other competitions.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import measure_commands
from benchmarks.competitions import COMPETITION_JOBS, measure_competition
from benchmarks.experiments import measure_refit, measure_tuning
from benchmarks.extraction import measure_extraction
from benchmarks.inputs import ensure_shapes_competition
from benchmarks.jobs import JOBS, measure_baseline, measure_job
from benchmarks.project import BENCH_DIRECTORY
from benchmarks.results import Rows, save_table

SYNTHETIC_SECTIONS = ("small-commands", "extraction")
EXPERIMENTS = {"tuning": measure_tuning, "refit": measure_refit}
CIFAR_SECTIONS = ("large-commands", "baseline", *EXPERIMENTS, *JOBS)


def measure_section(section: str, directory: Path) -> Rows:
    if section == "extraction":
        return measure_extraction(directory)
    if section == "small-commands":
        input_dir = ensure_shapes_competition(BENCH_DIRECTORY / "small", 200, 100)
        return measure_commands(
            directory, input_dir, input_dir / "solution.csv", ["make", "cli", "python"], num_epochs=1
        )
    if section in COMPETITION_JOBS:
        return measure_competition(section, directory, Path(os.environ["DATA_DIR"]))
    input_dir, solution_path = Path(os.environ.get("INPUT_DIR", "input")), Path(os.environ["SOLUTION"])
    if section == "large-commands":
        return measure_commands(directory, input_dir, solution_path, ["make"], recipe="small", num_epochs=1)
    if section in EXPERIMENTS:
        return EXPERIMENTS[section](directory, input_dir, solution_path)
    if section == "baseline":
        return measure_baseline(input_dir)
    seeds = os.environ.get("SEEDS", "101 102 103" if section == "fast" else "42")
    return measure_job(section, directory, input_dir, solution_path, list(map(int, seeds.split())))


def main(requested_sections: list[str]) -> None:
    available = SYNTHETIC_SECTIONS + (CIFAR_SECTIONS if os.environ.get("SOLUTION") else ())
    available += tuple(COMPETITION_JOBS) if os.environ.get("DATA_DIR") else ()
    if not set(requested_sections) <= set(available):
        sys.exit(
            f"The sections are {', '.join(SYNTHETIC_SECTIONS)}; with SOLUTION, {', '.join(CIFAR_SECTIONS)}; "
            f"and with DATA_DIR, {', '.join(COMPETITION_JOBS)}."
        )
    BENCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for section in requested_sections or available:
        with tempfile.TemporaryDirectory(dir=BENCH_DIRECTORY) as directory:
            save_table(section, measure_section(section, Path(directory)))


if __name__ == "__main__":
    main(sys.argv[1:])
