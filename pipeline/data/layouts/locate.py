"""Locating the competition's files: directly in the input directory, in a subdirectory, or in Kaggle's zip."""

import logging
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pipeline.data.readers import ARCHIVE_READERS
from pipeline.data.readers.base import IGNORED_PATH_PATTERN
from pipeline.data.readers.zip import get_posix_name, open_zip
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError, format_truncated_list
from pipeline.utils.files import hash_parts, lock_directory, open_atomic

logger = logging.getLogger(__name__)
KAGGLE_INPUT = Path("/kaggle/input")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Formats that competitions use and that no reader supports, each with its remedy.
UNSUPPORTED_FORMATS = {
    (".tar", ".tar.gz", ".tgz", ".rar", ".csv.7z", ".csv.gz"): "extract it",
    (".json", ".json.7z", ".json.zip", ".xlsx", ".parquet"): "save its labels as a CSV table of id and label",
}
SAMPLE_NAME_PATTERN = re.compile(r"(sample|example).?sub|submission", re.IGNORECASE)


class MissingInputError(PipelineError):
    """A part of the competition is absent, as opposed to invalid."""


@dataclass
class InputFiles:
    """The top level of a competition. `location` is a directory or the outer zip."""

    location: Path
    tables: dict[str, Path] = field(default_factory=dict)
    # Archives and directories, each as the arguments of `open_reader`.
    containers: dict[str, tuple[Path, str]] = field(default_factory=dict)
    # Other small files, such as origin.txt.
    directory: Path | None = None
    names: list[str] = field(default_factory=list)

    def format_unsupported_files(self) -> str:
        """A sentence per unsupported format, to append to the error for a missing part."""
        sentences = (
            f" {format_truncated_list(names)} cannot be read in this format; {remedy}."
            for suffixes, remedy in UNSUPPORTED_FORMATS.items()
            if (names := [name for name in self.names if name.lower().endswith(suffixes)])
        )
        return "".join(sentences)


def has_split_name(name: str, split: str) -> bool:
    """Matches train_images, TrainingSet and imgs-test, but not contest."""
    return re.search(rf"(?i:^{split}|[^a-z]{split})|(?<=[a-z]){split.title()}", name) is not None


def find_input_files(
    input_dir: Path, cache_directory: Path, mounts: list[Path], is_complete: Callable[[InputFiles], bool]
) -> InputFiles:
    """The first level that has a complete competition: `input_dir`, a subdirectory, a zip, or one of `mounts`."""
    top_level_files = _list_directory(input_dir, cache_directory)
    partial_matches = [top_level_files]
    for candidates in _iter_candidate_levels(top_level_files, cache_directory, mounts):
        for files in candidates:
            files.tables |= top_level_files.tables  # a table in `input_dir` overrides the one inside
        if len(complete := list(filter(is_complete, candidates))) > 1:
            raise PipelineError(
                f"{complete[0].location} and {complete[1].location} could both be the competition. "
                f"Keep one in {input_dir}, or set INPUT_DIR."
            )
        if complete:
            return complete[0]
        partial_matches += candidates
    partial_matches.sort(key=lambda files: not files.containers)
    return next((files for files in partial_matches if files.tables), top_level_files)


def list_kaggle_mounts(competition_name: str | None) -> list[Path]:
    """Where a Kaggle notebook mounts a competition. Without a name, CIFAR-10 or else any."""

    def find_mounts(pattern: str) -> list[Path]:
        return sorted([*KAGGLE_INPUT.glob(pattern), *KAGGLE_INPUT.glob(f"competitions/{pattern}")])

    mounts = find_mounts(competition_name or "cifar-10")[:1] or ([] if competition_name else find_mounts("*"))
    return [mount for mount in mounts if mount.name not in ("competitions", "datasets")]


def _iter_candidate_levels(
    top_level_files: InputFiles, cache_directory: Path, mounts: list[Path]
) -> Iterator[list[InputFiles]]:
    yield [top_level_files]
    entries = _list_visible_entries(top_level_files.location)
    yield [_list_directory(entry, cache_directory) for entry in entries if _is_nested_competition(entry, is_zip=False)]
    yield [_list_zip(entry, cache_directory) for entry in entries if _is_nested_competition(entry, is_zip=True)]
    yield [_list_directory(mount, cache_directory) for mount in mounts]


def _list_visible_entries(directory: Path) -> list[Path]:
    return [entry for entry in sorted(directory.glob("*")) if not IGNORED_PATH_PATTERN.search(f"{entry.name}/")]


def _is_nested_competition(path: Path, is_zip: bool) -> bool:
    """Whether a directory or zip has a competition's tables, as opposed to only images."""
    if re.match("train|test", path.name, re.IGNORECASE):  # as training-data is; train and test may be too large to list
        is_split = path.name.lower() in ("train", "test")
        return not (is_zip or is_split) and path.is_dir() and any(path.glob("*[Ss]ubmission*"))
    if _is_zipped_table(path.name):
        return False
    if is_zip and path.suffix.lower() == ".zip" and path.is_file():
        with open_zip(path) as archive:
            names = [
                PurePosixPath(name).name for name in map(get_posix_name, archive.infolist()) if name.count("/") < 2
            ]
    else:
        names = [] if is_zip or not path.is_dir() else [entry.name for entry in path.iterdir()]
    files = (name for name in names if name.lower().endswith((*TABLE_SUFFIXES, *ARCHIVE_READERS)))
    return any(SAMPLE_NAME_PATTERN.search(name) or has_split_name(name, "train") for name in files)


def _is_zipped_table(name: str) -> bool:
    return name.lower().removesuffix(".zip").endswith(TABLE_SUFFIXES) and name.lower().endswith(".zip")


def _list_directory(directory: Path, cache_directory: Path) -> InputFiles:
    files = InputFiles(directory, directory=directory)
    for entry in _list_visible_entries(directory):
        files.names.append(entry.name)
        _add_entry(files, entry, cache_directory)
    return files


def _add_entry(files: InputFiles, path: Path, cache_directory: Path) -> None:
    name = path.name.casefold()
    if path.is_file() and name.endswith(TABLE_SUFFIXES):
        files.tables[name] = path
    elif _is_zipped_table(name):
        files.tables = _list_zip(path, cache_directory).tables | files.tables
    elif (path.is_dir() or name.endswith(tuple(ARCHIVE_READERS))) and not _is_nested_competition(path, path.is_file()):
        files.containers[name] = (path, "")


def _list_zip(path: Path, cache_directory: Path) -> InputFiles:
    """Tables and nested archives are copied to the cache, since they must be seekable. Images stay in the zip."""
    directory = cache_directory / f"unzipped-{hash_parts(str(path.resolve()))[:8]}"
    files, copy_paths = InputFiles(path), []
    with open_zip(path) as archive, lock_directory(directory):
        entries = {get_posix_name(entry): entry for entry in archive.infolist() if not entry.is_dir()}
        entries = {name: entry for name, entry in entries.items() if not IGNORED_PATH_PATTERN.search(name)}
        roots = {name.partition("/")[0] for name in entries}
        root_prefix = f"{min(roots)}/" if len(roots) == 1 and min(roots) not in entries else ""
        members, files.names = {}, [name for name in entries if "/" not in name.removeprefix(root_prefix)]
        for name, entry in entries.items():
            top_level, separator, _ = name.removeprefix(root_prefix).partition("/")
            if separator:
                files.containers[top_level.casefold()] = (path, root_prefix + top_level)
            elif top_level.lower().endswith((*TABLE_SUFFIXES, *ARCHIVE_READERS)):
                # Sanitise the member name to prevent path traversal.
                members[directory / re.sub(r"[^\w. ()-]", "_", top_level)] = entry
        if sum(entry.file_size for entry in members.values()) > limits.MAX_ZIP_BYTES:
            raise PipelineError(
                f"{path} exceeds the limit of {limits.MAX_ZIP_BYTES >> 30} GB when extracted. Extract it."
            )
        for copy_path, entry in members.items():
            if _compute_crc(copy_path) != entry.CRC:
                logger.info(f"Unpacking {copy_path.name} from {path}")
                with archive.open(entry) as member, open_atomic(copy_path) as file:
                    shutil.copyfileobj(member, file)
            copy_paths.append(copy_path)
    for copy_path in copy_paths:
        if not _is_zipped_table(path.name) or copy_path.suffix.lower() in TABLE_SUFFIXES:  # bounds the nesting
            _add_entry(files, copy_path, cache_directory)
    return files


def _compute_crc(path: Path) -> int | None:
    if not path.exists():
        return None
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
