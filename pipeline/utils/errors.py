"""The user-facing error type, and helpers for its messages."""

import difflib
import errno
import importlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any


class PipelineError(Exception):
    """An error that the user can correct. The message names the cause and the remedy."""


class ModelShapeError(PipelineError):
    """The model cannot process images of the requested size."""


class DivergenceError(PipelineError):
    """The loss or a prediction is not finite."""


def import_extra(module_name: str, extra_name: str, feature: str) -> Any:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise PipelineError(f'{feature} requires {module_name}. Run: pip install ".[{extra_name}]"') from error


def format_truncated_list(items: Collection[object], max_items: int = 5) -> str:
    text = ", ".join(str(item)[:60] for item in islice(items, max_items))
    return text if len(items) <= max_items else f"{text} and {len(items) - max_items:,} more"


def format_suggestion(word: str, candidates: Iterable[str]) -> str:
    """A sentence that suggests the closest candidate, or an empty string."""
    by_casefold = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_casefold, n=1)
    return f" Did you mean {by_casefold[matches[0]]}?" if matches else ""


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Re-raise OSError and MemoryError as a PipelineError with a remedy."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Free disk space (make clean deletes the caches) or set WORKING_DIR to another disk"
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            remedy = "Close any program that has it open, or set WORKING_DIR and SUBMISSIONS_DIR to writable paths"
        else:
            remedy = "Check the paths in your settings"
        location = f": {error.filename}" if error.filename else ""
        raise PipelineError(f"{error.strerror or error}{location}. {remedy}, then rerun the command.") from error
    except MemoryError as error:
        raise PipelineError("Out of memory. Close other programs, or lower BATCH_SIZE or SAMPLE_FRACTION.") from error
