"""`python -m benchmarks.resume [COUNT]`: kill the job at random moments, resume it, and compare the results."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes

JOB = """
import sys, pipeline
settings = dict(num_epochs=4, batch_size=25, model=dict(widths=[16, 32], depth=1), num_workers=1, device="cpu")
settings |= dict(input_dir=sys.argv[1], working_dir=sys.argv[2], submissions_dir=sys.argv[2], **{settings})
for stage in (pipeline.extract, pipeline.train, pipeline.predict):
    stage(**settings)
"""
JOB_SETTINGS = [{"recipe": "deep"}, {"recipe": "fast", "validation_fraction": 0}, {"recipe": "fast", "folds": 2}]


def run_job(
    input_dir: Path, directory: Path, settings: dict[str, object], timeout_seconds: float | None = None
) -> bool:
    """Whether it was killed."""
    command = [sys.executable, "-c", JOB.format(settings=settings), input_dir, directory]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL if timeout_seconds else None)
    try:
        assert process.wait(timeout_seconds) == 0
    except psutil.TimeoutExpired:
        process.send_signal(random.choice([signal.SIGKILL, signal.SIGINT]))
        process.wait(30)
        return True
    return False


def read_outputs(directory: Path) -> list[bytes]:
    return [path.read_bytes() for path in [directory / "submission.csv", *sorted(directory.rglob("*.safetensors"))]]


def main(count: int) -> None:
    random.seed(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a shell's background, jobs would inherit "ignore"
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_dir = Path(temporary_directory, "input")
        write_competition(input_dir, "demo", generate_shapes(2000, 1), generate_shapes(3000, 2), compress=True)
        expected, seconds = [], []
        for index, settings in enumerate(JOB_SETTINGS):
            start_time = time.monotonic()
            run_job(input_dir, Path(temporary_directory, f"reference-{index}"), settings)
            seconds.append(time.monotonic() - start_time)
            expected.append(read_outputs(Path(temporary_directory, f"reference-{index}")))
        kill_count = trial = 0
        while kill_count < count:
            # A job is killed repeatedly, at random times, until it completes.
            index, directory = trial % len(JOB_SETTINGS), Path(temporary_directory, f"killed-{trial}")
            while run_job(input_dir, directory, JOB_SETTINGS[index], random.uniform(0.1, 0.7) * seconds[index]):
                kill_count += 1
            if read_outputs(directory) != expected[index]:
                sys.exit(f"Job {trial} ({JOB_SETTINGS[index]}) differs from the uninterrupted one.")
            trial += 1
            print(f"{kill_count} kills in {trial} jobs: every submission and all weights are identical", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
