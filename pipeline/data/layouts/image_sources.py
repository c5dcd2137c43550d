"""Finding the training and the test images among a competition's files."""

from itertools import islice
from pathlib import Path, PurePosixPath

from pipeline.data.images import has_image_extension
from pipeline.data.layouts.locate import InputFiles, MissingInputError, has_split_name
from pipeline.data.readers import ARCHIVE_READERS, ImageReader, open_reader
from pipeline.data.readers.directory import walk_files
from pipeline.data.readers.pixel_table import is_pixel_table
from pipeline.utils.errors import PipelineError, format_suggestion, format_truncated_list

# A directory is assumed to have no images if none is among this many files.
MAX_INSPECTED_FILES = 1_000


def find_image_source(files: InputFiles, split: str, explicit_path: str | None) -> ImageReader:
    """By name; else a directory of that name inside another container; else the one container of both splits."""
    if explicit_path:
        return _open_explicit_source(files, split, explicit_path)
    other_split = "test" if split == "train" else "train"
    shared_sources, named_sources = {}, {}
    for name, source in files.containers.items():
        cased_name = PurePosixPath(source[1]).name or source[0].name  # the case separates words, as in imagesTrain
        if has_split_name(cased_name, split) == has_split_name(cased_name, other_split):
            shared_sources[name] = source
        elif has_split_name(cased_name, split):
            named_sources[name] = source
    candidates = {name: source for name, source in named_sources.items() if _may_have_images(*source)}
    candidates = candidates or {
        name: (path, "") for name, path in files.tables.items() if has_split_name(name, split) and is_pixel_table(path)
    }
    candidates = candidates or _find_shared_sources(shared_sources, split, other_split) or named_sources
    if len(candidates) > 1:
        # An archive and its extracted directory are one source, and a name equal to `split` takes precedence.
        candidates = {
            name: source
            for name, source in candidates.items()
            if not any(name + suffix in candidates for suffix in ARCHIVE_READERS)
        }
        candidates = {
            name: source for name, source in candidates.items() if PurePosixPath(name).stem == split
        } or candidates
    if len(candidates) > 1:
        raise PipelineError(
            f"{files.location} has several sources of {split} images: {format_truncated_list(candidates)}. "
            f'Set layout.{split}_images to one, as in OVERRIDES="layout.{split}_images={min(candidates)}".'
        )
    if not candidates:
        raise MissingInputError(
            f"There are no {split} images in {files.location}, such as {split}.7z, {split}.zip or {split}/. Put the "
            "competition's files there (make download fetches them), or set INPUT_DIR. make demo needs no data."
            + files.format_unsupported_files()
        )
    return open_reader(*next(iter(candidates.values())))


def _find_shared_sources(
    containers: dict[str, tuple[Path, str]], split: str, other_split: str
) -> dict[str, tuple[Path, str]]:
    by_directory: dict[str, tuple[Path, str]] = {}
    unsplit_sources = {}
    for name, (path, prefix) in containers.items():
        reader = open_reader(path, prefix)
        image_names = (member.removeprefix("./") for member in reader.members[0] if has_image_extension(member))
        directories = {member.rpartition("/")[0] for member in image_names if member.startswith(reader.prefix)}
        if split_directories := _find_split_directories(directories, split, len(reader.prefix)):
            by_directory |= {
                f"{name}/{directory[len(reader.prefix) :]}": (reader.path, directory) for directory in split_directories
            }
        elif directories and not _find_split_directories(directories, other_split, len(reader.prefix)):
            unsplit_sources[name] = (path, prefix)
    return by_directory or unsplit_sources


def _find_split_directories(directories: set[str], split: str, prefix_length: int) -> set[str]:
    """The shallowest directories whose name has `split`, up to two levels down."""
    for depth in (1, 2):
        paths = {path[:prefix_length] + "/".join(path[prefix_length:].split("/")[:depth]) for path in directories}
        if matches := {path for path in paths if has_split_name(path[prefix_length:].rpartition("/")[2], split)}:
            return matches
    return set()


def _may_have_images(path: Path, prefix: str) -> bool:
    if path.is_dir():
        return any(map(has_image_extension, islice(walk_files(path / prefix), MAX_INSPECTED_FILES)))
    names = open_reader(path).members[0] if prefix else []
    return not prefix or any(name.startswith(f"{prefix}/") and has_image_extension(name) for name in names)


def _open_explicit_source(files: InputFiles, split: str, explicit_path: str) -> ImageReader:
    name, _, inner_path = explicit_path.replace("\\", "/").strip("/").partition("/")
    sources = files.containers | {table_name: (path, "") for table_name, path in files.tables.items()}
    if name.casefold() not in sources:
        suggestion = format_suggestion(name, sources)
        raise MissingInputError(
            f"layout.{split}_images={explicit_path} is not in {files.location}.{suggestion} Correct it."
        )
    path, prefix = sources[name.casefold()]
    return open_reader(path, f"{prefix}/{inner_path}".strip("/"))
