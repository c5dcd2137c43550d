"""Creating a run's submission file."""

import logging
from pathlib import Path

from pipeline.data.competition import LAYOUT_FILE, Competition
from pipeline.experiments.predict_run import predict_test_images
from pipeline.experiments.runtime import Runtime
from pipeline.runs.run import Run
from pipeline.submission.writer import (
    LATEST_SUBMISSION,
    SubmissionMetadata,
    find_submission_metadata,
    write_submission,
)
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)


def create_submission(
    run: Run,
    competition: Competition,
    runtime: Runtime,
    output_directory: Path,
    test_fraction: float,
    is_preview: bool = False,
) -> Path:
    logger.info(f"Using run {run.name}" + ("" if run.accuracy is None else f" ({run.accuracy:.2%} on validation)"))
    if competition.has_training_data() and not set(run.metadata.classes) <= set(competition.classes):
        raise PipelineError(
            f"Run {run.name} has other classes than {competition.files.location}. Train on this data, or set RUN."
        )
    if run.metadata.origin != competition.origin:
        raise PipelineError(
            f"Run {run.name} was trained on the {run.metadata.origin} data, but {competition.files.location} "
            f"contains the {competition.origin} data. Set the CONFIG or INPUT_DIR that it was trained with."
        )
    ids = competition.sample_test_ids(test_fraction)
    submission_format = competition.infer_submission_format(run.metadata.classes)
    if submission_format.kind != competition.infer_submission_format(run.metadata.classes, run.metadata.metric).kind:
        raise PipelineError(
            f"Run {run.name} was trained with METRIC={run.metadata.metric}, which changes the submission's values. "
            f"Set the competition's METRIC here too, or in {competition.input_dir / LAYOUT_FILE}."
        )
    probabilities = predict_test_images(run, ids, competition, runtime)
    metadata = SubmissionMetadata(
        run=run.name,
        identity=run.metadata.identity,
        run_created=run.metadata.created.isoformat(),
        origin=competition.origin,
        images=competition.test_images.reader.fingerprint,
        preview=is_preview or test_fraction < 1,
    )
    previous = None if metadata.preview else find_submission_metadata(output_directory / LATEST_SUBMISSION)
    if previous and previous.run != run.name:
        logger.info(f"This replaces the submission of run {previous.run}, which remains in {previous.run}.csv.")
    path = write_submission(output_directory, probabilities, competition.test_ids.loc[ids], submission_format, metadata)
    description = f"the preview {path}" if metadata.preview else f"{path} and its copy {run.name}.csv"
    logger.info(f"Wrote {description}: {len(ids):,} rows, checked.")
    return path
