"""`python -m benchmarks.input_limits`: inputs that exceed each limit, under a 2 GB memory limit. Linux only."""

import io
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from benchmarks.measure import build_command
from benchmarks.scale import write_repeated_archive
from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes
from pipeline.utils import limits

IMAGE_COUNT = 20
MEMORY_LIMIT_BYTES = 2 << 30


def create_oversized_png() -> bytes:
    file = io.BytesIO()
    Image.new("1", (30_000, 30_000)).save(file, "PNG")
    return file.getvalue()


def replace_labels(rows: str) -> Callable[[Path], object]:
    return lambda input_dir: (input_dir / "trainLabels.csv").write_text("id,label\n" + rows)


def replace_archive(payload: bytes, count: int) -> Callable[[Path], object]:
    return lambda input_dir: write_repeated_archive(input_dir / "test.7z", payload, count)


def main() -> None:
    corruptions = {
        "table size": replace_labels("x" * limits.MAX_TABLE_BYTES),
        "table rows": replace_labels("1,a\n" * limits.MAX_TABLE_ROWS),
        "a row's cells": replace_labels("1,a\n2" + "," * (limits.MAX_TABLE_BYTES // 2)),
        "classes": replace_labels("".join(f"{n},{n}\n" for n in range(1_000_000))),
        "members": replace_archive(b"x", limits.MAX_ARCHIVE_MEMBERS + 1),
        "member size": replace_archive(bytes(limits.MAX_MEMBER_BYTES + 1), IMAGE_COUNT),
        "pixels": replace_archive(create_oversized_png(), IMAGE_COUNT),
        "TOML size": lambda input_dir: (input_dir / "settings.toml").write_text("#" * (limits.MAX_TOML_BYTES + 1)),
        "TOML nesting": lambda input_dir: (input_dir / "settings.toml").write_text("a" + ".a" * 100_000 + " = 1"),
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        valid_input = Path(temporary_directory, "clean")
        write_competition(valid_input, "demo", generate_shapes(100, 1), generate_shapes(IMAGE_COUNT, 2))
        (valid_input / "settings.toml").touch()
        for name, corrupt in corruptions.items():
            input_dir = shutil.copytree(valid_input, Path(temporary_directory, name))
            corrupt(input_dir)
            command = build_command(
                "cli",
                "extract",
                input_dir=input_dir,
                working_dir=temporary_directory,
                config=input_dir / "settings.toml",
            )
            start_time = time.perf_counter()
            result = subprocess.run(
                command,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)),
            )
            if not result.returncode or "Traceback" in result.stderr or "Out of memory" in result.stderr:
                sys.exit(f"Exceeding the {name} limit gave no PipelineError:\n{result.stderr[-2000:]}")
            print(f"{name:14}{time.perf_counter() - start_time:5.1f} s  {result.stderr.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
