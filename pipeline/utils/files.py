"""Atomic writes, directory locks and content hashes."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock

from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)
SPREADSHEET_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` after it is flushed to disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes) -> None:
    with open_atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def read_text(path: Path, max_bytes: int) -> str:
    """Read a user-supplied text file in any encoding."""
    if not path.is_file():
        raise PipelineError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > max_bytes:
        raise PipelineError(f"{path} exceeds the limit of {max_bytes >> 20} MB. Check that it is the intended file.")
    return decode_text(path.read_bytes(), path)[0]


def decode_text(content: bytes, path: Path) -> tuple[str, str]:
    """The text and its encoding."""
    from bs4 import UnicodeDammit

    if content.startswith(SPREADSHEET_SIGNATURES):
        raise PipelineError(f"{path} is not a text file. Save it as plain text (in a spreadsheet, as CSV).")
    decoded = UnicodeDammit(content, user_encodings=["utf-8"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. The operating system releases it if the process is killed."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / ".lock")
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        logger.info(f"Waiting for another command that has locked {directory}")
        lock.acquire()
    try:
        for stale_path in directory.glob(".*.partial"):
            stale_path.unlink()
        yield
    finally:
        lock.release()


def hash_parts(*parts: str | bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode(errors="replace") if isinstance(part, str) else part).digest())
    return digest.hexdigest()


def hash_stream(buffers: Iterable[memoryview]) -> str:
    """Equals `hash_parts` of the concatenation, without holding it in memory."""
    digest = hashlib.sha256()
    for buffer in buffers:
        digest.update(buffer)
    return hashlib.sha256(digest.digest()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
