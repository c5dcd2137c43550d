"""Streaming images from a .7z archive.

py7zr's extraction is slow, buffers every member, and can return another member's bytes, so only its decompressors
and parts of its header parser are used. They are private API: every such call is here or in seven_zip_header.py, and
pyproject.toml bounds the version.
"""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO

from pipeline.data.readers.base import ImageReader, create_member_limit_error
from pipeline.data.readers.seven_zip_header import ArchiveHeader, SolidBlock, read_header
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_file, hash_parts

CHUNK_BYTES = 4 << 20


class SevenZipReader(ImageReader):
    is_sequential = True

    @cached_property
    def fingerprint(self) -> str:
        return hash_parts(hash_file(self.path), self.prefix) if self.prefix else hash_file(self.path)

    @property
    def members(self) -> tuple[list[str], list[int]]:
        return self._header.names, self._header.sizes

    def read_images(self, requested_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Verify each image's CRC. A block is decompressed only up to its last requested member."""
        header = self._header
        pending_ids = {self.member_indices[image_id]: image_id for image_id in requested_ids}
        with self._open_archive() as file:
            for block in header.blocks:
                last_index = next((index for index in reversed(block.members) if index in pending_ids), -1)
                indices = range(block.members.start, last_index + 1)
                payloads = _iter_block_members(file, block, header.sizes[indices.start : last_index + 1])
                for index, payload in zip(indices, payloads, strict=True):
                    if index in pending_ids:
                        if header.checksums[index] not in (None, zlib.crc32(payload)):
                            raise self._create_corruption_error(f"image {pending_ids[index]} fails its checksum")
                        yield pending_ids.pop(index), payload
        for image_id in pending_ids.values():  # empty files belong to no block
            yield image_id, b""

    @cached_property
    def _header(self) -> ArchiveHeader:
        with self._open_archive() as file:
            return read_header(self.path, file)

    @contextmanager
    def _open_archive(self) -> Iterator[BinaryIO]:
        from py7zr.exceptions import PasswordRequired, UnsupportedCompressionMethodError

        with self.path.open("rb") as file:
            try:
                yield file
            except (PipelineError, MemoryError):
                raise
            except PasswordRequired as error:
                raise PipelineError(f"{self.path} is encrypted. Recreate it without a password.") from error
            except UnsupportedCompressionMethodError as error:
                raise PipelineError(
                    f"{self.path} uses a compression method that py7zr cannot read. Recreate it with LZMA2, "
                    "or replace it with the extracted directory."
                ) from error
            except Exception as error:  # each decompressor has its own exception types
                if "exceeds limit" in str(error):
                    raise create_member_limit_error(self.path) from error
                raise self._create_corruption_error(str(error)) from error

    def _create_corruption_error(self, cause: str) -> PipelineError:
        return PipelineError(f"{self.path} is corrupt ({cause}). Download it again.")


def _iter_block_members(file: BinaryIO, block: SolidBlock, sizes: list[int]) -> Iterator[bytes]:
    """Decompress the first `len(sizes)` members of `block`."""
    if not sizes:
        return
    decompressor = block.coder.get_decompressor(block.packed_size, reset=True)
    block.coder.decompressor = None  # otherwise every block retains its dictionary
    file.seek(block.offset)
    buffer, start, remaining_bytes = b"", 0, sum(sizes)
    for size in sizes:
        while len(buffer) - start < size:
            position = file.tell()
            chunk = decompressor.decompress(file, min(CHUNK_BYTES, remaining_bytes))
            if not chunk and file.tell() == position:
                raise EOFError("a block is truncated")
            buffer, start, remaining_bytes = buffer[start:] + chunk, 0, remaining_bytes - len(chunk)
        yield buffer[start : start + size]
        start += size
