"""Measuring the wall time and memory of whole processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil


class Measurement(NamedTuple):
    seconds: float
    gigabytes: float
    output: str = ""


def measure_process(command: Sequence[object], environment: dict[str, str] | None = None) -> Measurement:
    """Memory is the peak allocation of the process tree, excluding pages of mapped files."""
    # The variables of make bench must not become settings of the measured command.
    inherited = {key: value for key, value in os.environ.items() if key not in ("SOLUTION", "INPUT_DIR")}
    with tempfile.TemporaryFile("w+") as log:
        start_time, peak_bytes = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=inherited | (environment or {}))
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                root = psutil.Process(process.pid)
                peak_bytes = max(peak_bytes, sum(map(_get_allocated_bytes, [root, *root.children(recursive=True)])))
                process.wait(0.25)
        seconds = time.perf_counter() - start_time
        log.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{log.read()}")
        return Measurement(seconds, peak_bytes / 1e9, log.read())


def _get_allocated_bytes(process: psutil.Process) -> int:
    parent = process.parent()
    if parent and parent.cmdline() == process.cmdline():  # a forked worker shares most pages with its parent
        return process.memory_full_info().uss
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def build_command(interface: str, command_name: str, **settings: object) -> list[object]:
    """`interface` is make, cli or python."""
    if interface == "make":
        variables = (f"{key.upper()}={value}" for key, value in settings.items())
        return ["make", f"PYTHON={sys.executable}", command_name, *variables]
    if interface == "cli":
        flags = (f"--{key.replace('_', '-')}={value}" for key, value in settings.items())
        return [sys.executable, "-m", "pipeline", command_name, *flags]
    arguments = {key: str(value) for key, value in settings.items()}
    return [sys.executable, "-c", f"import pipeline; pipeline.{command_name}(**{arguments!r})"]
