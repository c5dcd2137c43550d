"""Progress reporting: a tqdm bar on a terminal, periodic log messages elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

logger = logging.getLogger(__name__)
LOG_INTERVAL_SECONDS = 30
ProgressCallback = Callable[[int], object]
# Receives an epoch's row of the history.
EpochCallback = Callable[[dict[str, float]], object]


@contextmanager
def track_progress(description: str, total: int, initial: int = 0) -> Iterator[ProgressCallback]:
    """Yield a function that takes the number of images completed since its last call."""
    if logger.isEnabledFor(logging.INFO) and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        with tqdm(desc=description, total=total, initial=initial, unit=" images", leave=False, smoothing=0.05) as bar:
            yield bar.update
        return
    completed_count = initial
    start_time = last_log_time = time.monotonic()

    def update_progress(image_count: int) -> None:
        nonlocal completed_count, last_log_time
        completed_count += image_count
        now = time.monotonic()
        if now - last_log_time >= LOG_INTERVAL_SECONDS and completed_count > initial:
            remaining_seconds = (total - completed_count) * (now - start_time) / (completed_count - initial)
            logger.info(f"{description}: {completed_count / total:.0%}, ETA {tqdm.format_interval(remaining_seconds)}")
            last_log_time = now

    yield update_progress
