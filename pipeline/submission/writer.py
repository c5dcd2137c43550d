"""Writing a validated submission, with a metadata file that records its provenance."""

import itertools
import logging
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from pipeline.data.layouts.submission_format import SubmissionFormat
from pipeline.submission.formats import format_submission
from pipeline.submission.validation import validate_submission
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_file, lock_directory, write_atomic

logger = logging.getLogger(__name__)
LATEST_SUBMISSION = "submission.csv"


class SubmissionMetadata(BaseModel):
    file_hash: str = ""
    run: str
    identity: str
    # Distinguishes runs with one identity and name. Empty in format 1.
    run_created: str = ""
    origin: str
    images: str  # the fingerprint of the test images
    preview: bool


def write_submission(
    directory: Path,
    probabilities: pd.DataFrame,
    test_ids: pd.Series,
    submission_format: SubmissionFormat,
    metadata: SubmissionMetadata,
) -> Path:
    """Write <run>.csv and submission.csv, or only <run>.preview.csv. Return the last of these."""
    content = format_submission(probabilities, test_ids, submission_format)
    names = [f"{metadata.run}.preview.csv"] if metadata.preview else [f"{metadata.run}.csv", LATEST_SUBMISSION]
    with lock_directory(directory):
        temporary_path = directory / ".unchecked.partial"
        write_atomic(temporary_path, content)
        validate_submission(temporary_path, test_ids, submission_format, list(probabilities.columns))
        metadata = metadata.model_copy(update={"file_hash": hash_file(temporary_path)})
        temporary_path.unlink()
        for name in names:
            _back_up_unmanaged_files(directory / name, metadata.file_hash)
            write_atomic(directory / name, content)
            write_atomic((directory / name).with_suffix(".json"), metadata.model_dump_json(indent=1))
    return directory / names[-1]


def _back_up_unmanaged_files(path: Path, new_hash: str) -> None:
    """Rename `path` and its .json unless they are exactly as this package wrote them."""
    metadata = find_submission_metadata(path)
    unmanaged_paths = [] if metadata else [path.with_suffix(".json")]
    if path.exists() and hash_file(path) not in (new_hash, metadata and metadata.file_hash):
        unmanaged_paths.append(path)
    for unmanaged_path in filter(Path.exists, unmanaged_paths):
        candidates = (unmanaged_path.with_stem(f"{path.stem}.backup-{index}") for index in itertools.count(1))
        backup_path = unmanaged_path.rename(next(candidate for candidate in candidates if not candidate.exists()))
        logger.warning(f"{unmanaged_path} was not written by predict, so it is kept as {backup_path.name}.")


def find_submission_metadata(path: Path) -> SubmissionMetadata | None:
    try:
        return SubmissionMetadata.model_validate_json(path.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def read_submission_metadata(path: Path) -> SubmissionMetadata:
    """The metadata of a file that is unchanged since predict wrote it."""
    if (metadata := find_submission_metadata(path)) is None:
        raise PipelineError(f"{path} has no .json metadata file, so its run is unknown. Run make predict.")
    if metadata.file_hash != hash_file(path):
        raise PipelineError(f"{path} has changed since predict wrote it. Run make predict again.")
    return metadata
