"""Images in a directory tree."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from pipeline.data.ids import sort_naturally
from pipeline.data.images import read_image_size
from pipeline.data.readers.base import IGNORED_PATH_PATTERN, ImageReader
from pipeline.utils import limits
from pipeline.utils.files import hash_parts


def walk_files(root: Path) -> Iterator[str]:
    """The relative POSIX path of each visible file. Symbolic links are followed, but each directory only once."""
    visited_directories = set()
    for parent, directory_names, file_names in os.walk(root, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited_directories:
            directory_names.clear()
            continue
        visited_directories.add(real_path)
        directory_names[:] = sorted(name for name in directory_names if not IGNORED_PATH_PATTERN.search(f"{name}/"))
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in file_names if not name.startswith("."))


class DirectoryReader(ImageReader):
    @cached_property
    def fingerprint(self) -> str:
        return hash_parts(repr([self._entries[index] for index in self.member_indices.values()]))

    @cached_property
    def members(self) -> tuple[list[str], list[int]]:
        return [name for name, _, _ in self._entries], [size for _, size, _ in self._entries]

    def read_images(self, requested_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        for image_id in sort_naturally(requested_ids):
            yield image_id, (self.path / self.get_member_name(image_id)).read_bytes()

    def has_image_content(self, member_index: int) -> bool:
        with (self.path / self.members[0][member_index]).open("rb") as file:
            return read_image_size(file) is not None

    @cached_property
    def _entries(self) -> list[tuple[str, int, int]]:
        """Each file's relative path, size and modification time."""
        entries = []
        for name in islice(walk_files(self.path), limits.MAX_ARCHIVE_MEMBERS + 1):
            stat = os.stat(os.path.join(self.path, name))
            entries.append((name, stat.st_size, max(stat.st_mtime_ns, stat.st_ctime_ns)))
        return sorted(entries)
