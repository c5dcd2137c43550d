"""Resolving which submission file a command refers to, and verifying where it came from."""

import logging
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.experiments.run_lookup import resolve_run
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.submission.writer import (
    LATEST_SUBMISSION,
    SubmissionMetadata,
    find_submission_metadata,
    read_submission_metadata,
)
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def resolve_submission_path(settings: Settings, competition: Competition, store: RunStore) -> Path:
    """SUBMISSION; else the file of the run that the settings specify; else submission.csv."""
    if settings.test_sample_fraction < 1 and not settings.submission:
        raise PipelineError("A preview is not a submission. Run make predict without TEST_SAMPLE_FRACTION first.")
    specifies_run = bool(settings.run or settings.runs)
    if not settings.submission:
        specifies_run |= settings.has_training_overrides() or bool(
            settings.model_fields_set & {"name", "study", "model_factory"}
        )
    run = resolve_run(settings, competition, store) if specifies_run else None
    path = settings.submission or settings.submissions_dir / (f"{run.name}.csv" if run else LATEST_SUBMISSION)
    if not path.exists():
        remedy = f"make predict RUN={run.name}" if run else "make predict"
        raise PipelineError(f"There is no {path} yet. Run {remedy}, or set SUBMISSION to a file.")
    if run:
        verify_submission_run(path, run)
    if not settings.submission and (metadata := find_submission_metadata(path)):
        if competition.has_test_data():
            verify_submission_images(path, metadata, competition)
        logger.info(f"predict last wrote {path} for run {metadata.run}.")
    return path


def verify_submission_run(path: Path, run: Run) -> None:
    metadata = read_submission_metadata(path)
    if metadata.identity != run.metadata.identity or metadata.run_created not in ("", run.metadata.created.isoformat()):
        writer = (
            f"an earlier run named {run.name}" if metadata.run == run.name else f"run {metadata.run}, not {run.name}"
        )
        raise PipelineError(f"{path} was written by {writer}. Run make predict RUN={run.name}.")


def verify_submission_images(path: Path, metadata: SubmissionMetadata, competition: Competition) -> None:
    if metadata.images != competition.test_images.reader.fingerprint:
        raise PipelineError(f"The test images have changed since {path} was written. Run make predict again.")
