"""Images in a .zip archive, which is read in place."""

import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pipeline.data.images import has_image_extension, read_image_size
from pipeline.data.readers.base import ImageReader
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_parts


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Errors while the archive is open are reported as its corruption."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except NotImplementedError as error:
        raise PipelineError(f"{path} cannot be read ({error}). Replace it with the extracted directory.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise PipelineError(f"{path} is corrupt ({error}). Delete it, then download it again.") from error
    except RuntimeError as error:
        if "encrypted" not in str(error):
            raise
        raise PipelineError(f"{path} is encrypted. Recreate it without a password.") from error


def get_posix_name(entry: zipfile.ZipInfo) -> str:
    """Some Windows tools write backslashes."""
    return entry.filename.replace("\\", "/")


class ZipReader(ImageReader):
    @cached_property
    def fingerprint(self) -> str:
        entries = (self._entries[index] for index in self.member_indices.values())
        return hash_parts(repr([(entry.filename, entry.file_size, entry.CRC) for entry in entries]))

    @cached_property
    def members(self) -> tuple[list[str], list[int]]:
        return list(map(get_posix_name, self._entries)), [entry.file_size for entry in self._entries]

    def read_images(self, requested_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        with open_zip(self.path) as archive:
            for image_id in sorted(requested_ids, key=self.member_indices.__getitem__):
                yield image_id, archive.read(self._entries[self.member_indices[image_id]])

    def has_image_content(self, member_index: int) -> bool:
        return member_index in self._sniffed_indices

    @cached_property
    def _sniffed_indices(self) -> set[int]:
        indices = set()
        with open_zip(self.path) as archive:
            for index, name in enumerate(self.members[0]):
                if name.startswith(self.prefix) and not has_image_extension(name):
                    with archive.open(self._entries[index]) as file:
                        indices |= {index} if read_image_size(file) else set()
        return indices

    @cached_property
    def _entries(self) -> list[zipfile.ZipInfo]:
        with open_zip(self.path) as archive:
            return archive.infolist()
