"""Readers that yield encoded images by id, one module per container format."""

from pathlib import Path

from pipeline.data.readers.base import ImageReader
from pipeline.data.readers.directory import DirectoryReader
from pipeline.data.readers.pixel_table import PixelTableReader
from pipeline.data.readers.seven_zip import SevenZipReader
from pipeline.data.readers.zip import ZipReader

ARCHIVE_READERS: dict[str, type[ImageReader]] = {".7z": SevenZipReader, ".zip": ZipReader}


def open_reader(path: Path, prefix: str = "") -> ImageReader:
    """`prefix` selects a directory inside an archive."""
    if path.is_dir():
        return DirectoryReader(path / prefix)
    return ARCHIVE_READERS.get(path.suffix.lower(), PixelTableReader)(path, prefix)
