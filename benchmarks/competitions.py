"""The score of a recipe on another competition's real images."""

import re
import shlex
from pathlib import Path

from benchmarks.project import Project, measure_airbench_seconds
from benchmarks.results import Rows

# Each has a directory of its name in DATA_DIR, with input/ and solution.csv.
COMPETITION_JOBS = {
    "mnist": ("mnist", {}),
    "mnist-fast": ("mnist", {"recipe": "fast", "validation_fraction": 0, "num_epochs": 10}),
    "seedlings": ("seedlings", {"recipe": "transfer"}),
    "dogs": ("dogs", {"recipe": "transfer", "sample_fraction": 0.2}),
}
TIMED_JOBS = ("mnist-fast",)


def measure_competition(name: str, directory: Path, data_dir: Path) -> Rows:
    """An untimed job works in its data directory, so that an interrupted one resumes."""
    data_name, settings = COMPETITION_JOBS[name]
    source = data_dir / data_name
    project = Project(directory if name in TIMED_JOBS else source / "working", source / "input", **settings)
    seconds = sum(project.run_command(command).seconds for command in ("extract", "train", "predict"))
    output = project.run_command("score", solution=source / "solution.csv").output
    row = {
        "data": data_name,
        "settings": f"`{shlex.join(f'{key.upper()}={value}' for key, value in settings.items())}`" if settings else "",
        "test score": re.search(r" scores (.+)", output)[1],
    }
    return [
        row | ({"relative to airbench": f"{seconds / measure_airbench_seconds():.2f}"} if name in TIMED_JOBS else {})
    ]
