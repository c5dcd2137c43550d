"""Console output for the `pipeline` logger."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm


class ConsoleHandler(logging.Handler):
    """Writes messages to stdout, above any progress bar, unless the application already logs to the console."""

    def emit(self, record: logging.LogRecord) -> None:
        root_streams = [getattr(handler, "stream", None) for handler in logging.getLogger().handlers]
        if logging.getLogger("pipeline").propagate and (sys.stdout in root_streams or sys.stderr in root_streams):
            return
        if sys.stdout is None:
            return
        try:
            tqdm.write(self.format(record), file=sys.stdout)
            sys.stdout.flush()
        except UnicodeEncodeError:
            tqdm.write(self.format(record).encode("ascii", "backslashreplace").decode(), file=sys.stdout)
        except OSError:
            # A closed pipe must not abort the job, nor fail the final flush at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def suppress_info_messages() -> Iterator[None]:
    logger = logging.getLogger("pipeline")
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


def configure_logging() -> None:
    """Attach the console handler. A level that the application has set is preserved."""
    logger = logging.getLogger("pipeline")
    logger.addHandler(ConsoleHandler())
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
