"""The base class of readers: it maps a container's members to image ids."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from pipeline.data.ids import derive_ids, sort_naturally
from pipeline.data.images import has_image_extension
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError, format_truncated_list

logger = logging.getLogger(__name__)
# Hidden entries at any depth, and operating systems' metadata.
IGNORED_PATH_PATTERN = re.compile(r"(?:^|/)(?:\.(?!\.?/)|__MACOSX/|Thumbs\.db$|desktop\.ini$)")


class ImageReader(ABC):
    # Whether one thread must read every image in storage order, which occupies a core.
    is_sequential = False

    def __init__(self, path: Path, prefix: str = "") -> None:
        self.path, self.prefix = path, f"{prefix.strip('/')}/" if prefix else ""
        self.location = path / prefix

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes whenever an image does."""

    @property
    @abstractmethod
    def members(self) -> tuple[list[str], list[int]]:
        """Every file's POSIX path and size in bytes."""

    @abstractmethod
    def read_images(self, requested_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Each requested id with its encoded image, in any order."""

    def has_image_content(self, member_index: int) -> bool:
        """Whether a member without an image extension is an image, if that can be checked cheaply."""
        return False

    def list_ids(self) -> list[str]:
        """Every image id, the cheapest to read first."""
        return list(self.member_indices) if self.is_sequential else sort_naturally(self.member_indices)

    def get_member_name(self, image_id: str) -> str:
        return self.members[0][self.member_indices[image_id]]

    def count_bytes(self) -> int:
        return sum(self.members[1][index] for index in self.member_indices.values())

    @cached_property
    def member_indices(self) -> dict[str, int]:
        """Each image id's index in `members`."""
        names, sizes = self.members
        if len(names) > limits.MAX_ARCHIVE_MEMBERS:
            raise create_member_limit_error(self.path)
        images, skipped_names = {}, []
        for index, name in enumerate(names):
            if not name.startswith(self.prefix) or name.endswith("/") or IGNORED_PATH_PATTERN.search(name):
                continue
            if has_image_extension(name):
                images[index] = name
            elif sizes[index] and self.has_image_content(index):
                images[index] = re.sub(r"\.[A-Za-z]\w*$", "", name)
            elif sizes[index]:
                skipped_names.append(name.removeprefix("./"))
        if skipped_names and images:
            logger.info(
                f"Skipped in {self.location}, since they are not images: {format_truncated_list(skipped_names)}"
            )
        indices: dict[str, int] = {}
        for image_id, index in zip(derive_ids(list(images.values())), images, strict=True):
            if sizes[index] > limits.MAX_MEMBER_BYTES:
                limit = limits.MAX_MEMBER_BYTES >> 20
                raise PipelineError(f"{self.location}: {names[index]} exceeds the limit of {limit} MB. Remove it.")
            if indices.setdefault(image_id, index) != index:
                first_name = names[indices[image_id]]
                raise PipelineError(
                    f"{self.location}: {first_name} and {names[index]} both have the id {image_id}. Remove one."
                )
        return indices


def create_member_limit_error(container: Path) -> PipelineError:
    return PipelineError(f"{container} exceeds the limit of {limits.MAX_ARCHIVE_MEMBERS:,} files. Split it.")
