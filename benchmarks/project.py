"""Running measured commands in a temporary project."""

import re
import sys
from pathlib import Path

from benchmarks.measure import Measurement, build_command, measure_process

BENCH_DIRECTORY = Path("working/bench")


class Project:
    def __init__(self, directory: Path, input_dir: Path, interface: str = "make", **settings: object) -> None:
        self.directory, self.input_dir, self.interface = directory, input_dir, interface
        self.settings = {"input_dir": input_dir, "working_dir": directory, "submissions_dir": directory / "submissions"}
        self.settings |= settings

    def run_command(self, name: str, environment: dict[str, str] | None = None, /, **settings: object) -> Measurement:
        measurement = measure_process(build_command(self.interface, name, **self.settings | settings), environment)
        with (BENCH_DIRECTORY / "log.txt").open("a") as log:
            log.write(measurement.output)
        return measurement

    def score_run(self, run_name: str, solution: Path) -> float:
        self.run_command("predict", run=run_name)
        return self.read_score(solution, run=run_name)

    def read_score(self, solution: Path, **settings: object) -> float:
        text = re.search(r"scores ([\d.]+)(%?)", self.run_command("score", solution=solution, **settings).output)
        return float(text[1]) / (100 if text[2] else 1)


def measure_airbench_seconds() -> float:
    seconds = float(measure_process([sys.executable, "-m", "benchmarks.airbench_time"]).output)
    print(f"airbench would take {seconds:.0f} s on this CPU", flush=True)
    return seconds
