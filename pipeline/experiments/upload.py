"""Uploading a submission file to Kaggle at most once."""

import logging
from pathlib import Path

from pipeline.config.settings import SETTING_FIELDS
from pipeline.data.competition import KAGGLE_ORIGIN, Competition
from pipeline.data.labels import is_cifar_label_file
from pipeline.experiments.submission_lookup import verify_submission_images, verify_submission_run
from pipeline.runs.metadata import KaggleSubmission
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.submission.kaggle import KaggleClient, ScoringError
from pipeline.submission.validation import validate_submission
from pipeline.submission.writer import (
    read_submission_metadata,
)
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import lock_directory

logger = logging.getLogger(__name__)


def submit_file(path: Path, competition: Competition, store: RunStore) -> tuple[Run, float]:
    """Return the file's run and its public score."""
    metadata = read_submission_metadata(path)
    if metadata.preview:
        raise PipelineError("A preview cannot be submitted. Run make predict submit without TEST_SAMPLE_FRACTION.")
    if metadata.origin != KAGGLE_ORIGIN:
        raise PipelineError(f"{path} comes from the {metadata.origin} data. Train and predict on Kaggle's files first.")
    validate_submission(path, competition.test_ids, competition.submission_format, competition.classes)
    verify_submission_images(path, metadata, competition)
    run = store.get_run(metadata.run)
    verify_submission_run(path, run)
    # Data in another layout than CIFAR-10's must never be uploaded to the default competition.
    if (name := competition.name) is None and not (
        is_cifar_label_file(competition.label_source.path)
        and list(map(str.casefold, competition.submission_format.header)) == ["id", "label"]
    ):
        raise PipelineError("The competition's name is unknown. Set COMPETITION to the name in its URL on Kaggle.")
    with lock_directory(run.folder):
        return run, _upload_once(path, metadata.file_hash, run, name or SETTING_FIELDS["competition"].default)


def _upload_once(path: Path, file_hash: str, run: Run, competition_name: str) -> float:
    """Progress is saved after each step, so that a retry never submits the file twice."""
    submissions = {entry.file_hash: entry for entry in run.read_kaggle_submissions()}
    was_attempted = file_hash in submissions
    entry = submissions[file_hash] = submissions.pop(file_hash, KaggleSubmission(file_hash=file_hash))
    if entry.score is not None:
        logger.info("This file was submitted before, so it is not uploaded again.")
        return entry.score
    client, message = KaggleClient(competition_name), f"{run.name} (file {file_hash[:8]})"
    if was_attempted and entry.reference is None:  # the upload may have succeeded without a response
        entry.reference = client.find_submission(message)
    if entry.reference is None:
        run.save_kaggle_submissions(list(submissions.values()))
        logger.info(f"Uploading {path} as: {message}")
        entry.reference = client.upload_submission(path, message)
    run.save_kaggle_submissions(list(submissions.values()))
    try:
        entry.score = client.wait_for_score(entry.reference)
    except ScoringError:
        run.save_kaggle_submissions([other for other in submissions.values() if other is not entry])
        raise
    run.save_kaggle_submissions(list(submissions.values()))
    return entry.score
