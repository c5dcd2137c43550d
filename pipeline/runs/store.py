"""The runs in a working directory: listing, naming and creating them."""

import logging
import re
import shutil
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipeline.runs.run import Run
from pipeline.utils.errors import PipelineError, format_suggestion, format_truncated_list
from pipeline.utils.files import lock_directory, write_atomic

logger = logging.getLogger(__name__)
# Names that are invalid on some file system, would be split in RUNS, or would collide with a submission file.
INVALID_NAME_PATTERN = re.compile(
    r'[\x00-\x20<>:"/\\|?*,]|^\.|\.$|^.{81}|\.preview$|^(top|submission|con|prn|aux|nul|com\d|lpt\d)?$', re.IGNORECASE
)


# File names allow 255 bytes, and submission files add a prefix and suffixes.
MAX_NAME_BYTES = 200


class StudyOrigin(BaseModel):
    name: str
    settings: str  # a hash of the training settings that the study was given


class LatestRun(BaseModel):
    """The result of the last command that created a run."""

    name: str
    identity: str | None = None
    study: StudyOrigin | None = None
    # For a study's result, the last result of train or blend.
    previous_name: str | None = None


def validate_run_name(name: str) -> None:
    encoding = sys.getfilesystemencoding()
    is_encodable = name.encode(encoding, "ignore").decode(encoding) == name
    if INVALID_NAME_PATTERN.search(name) or not is_encodable or len(name.encode(encoding)) > MAX_NAME_BYTES:
        raise PipelineError(
            f"NAME={name} is not a valid run name. Use up to 80 ASCII letters, digits and hyphens, as in my-run."
        )


class RunStore:
    def __init__(self, working_dir: Path) -> None:
        self.directory = working_dir / "runs"
        self._latest_path = self.directory / ".latest"
        self._logged_warnings: set[str] = set()

    def list_names(self) -> list[str]:
        return sorted(path.name for path in self.directory.glob("*") if path.is_dir() and not path.name.startswith("."))

    def list_runs(self) -> list[Run]:
        """Oldest first. A run that cannot be opened is logged and skipped."""
        runs = []
        for name in self.list_names():
            try:
                runs.append(Run(self.directory / name))
            except PipelineError as error:
                self.warn_skipped_run(error)
        return sorted(runs, key=lambda run: run.metadata.created.timestamp())

    def warn_skipped_run(self, error: PipelineError) -> None:
        if str(error) not in self._logged_warnings:
            self._logged_warnings.add(str(error))
            logger.warning(f"Skipped: {error}")

    def find_runs(self, identity: str) -> list[Run]:
        return [run for run in self.list_runs() if run.metadata.identity == identity]

    def get_run(self, name: str) -> Run:
        names = self.list_names()
        if name not in names:
            remedy = f"Runs: {format_truncated_list(names, 10)}." if names else "Train one with make train."
            raise PipelineError(f"There is no run {name} in {self.directory}.{format_suggestion(name, names)} {remedy}")
        return Run(self.directory / name)

    def read_latest(self) -> LatestRun | None:
        if not self._latest_path.exists():
            return None
        content = self._latest_path.read_text("utf-8", "replace")
        try:
            return LatestRun.model_validate_json(content)
        except ValidationError:  # format 1 stores only the name
            return LatestRun(name=content)

    def get_latest_run(self, latest: LatestRun) -> Run:
        run = self.get_run(latest.name)
        if latest.identity not in (None, run.metadata.identity):
            raise PipelineError(f"The latest run was deleted, and another run now has its name {run.name}. Set RUN.")
        return run

    def set_latest_run(self, run: Run, study: StudyOrigin | None = None) -> None:
        with lock_directory(self.directory):
            latest = LatestRun(name=run.name, identity=run.metadata.identity, study=study)
            if study and (previous := self.read_latest()):
                latest.previous_name = previous.previous_name if previous.study else previous.name
            write_atomic(self._latest_path, latest.model_dump_json())

    def get_or_create_run(
        self, identity: str, name_prefix: str, name: str | None, force_new: bool, initialize: Callable[[Path], object]
    ) -> Run:
        """The newest run with `identity`, finished or not; otherwise a new directory, filled by `initialize`."""
        if name is not None:
            validate_run_name(name)
        with lock_directory(self.directory):
            matching_runs = self.find_runs(identity)
            existing_names = {existing.casefold() for existing in self.list_names()}
            candidates = [run for run in matching_runs if name is None or run.name == name]
            if candidates and not (force_new and candidates[-1].is_finished):
                return candidates[-1]
            if name is None:
                base_name = f"{name_prefix}-{identity[:4]}"
                names = (base_name if suffix == 1 else f"{base_name}-{suffix}" for suffix in count(1))
                name = next(candidate for candidate in names if candidate.casefold() not in existing_names)
            elif name.casefold() in existing_names:
                raise PipelineError(f"Run {name} already exists, and runs are never overwritten. Choose another NAME.")
            # Staged under a hidden name, so that a visible run always has its metadata.
            staging_directory = self.directory / ".staging"
            shutil.rmtree(staging_directory, ignore_errors=True)
            if matching_runs and matching_runs[-1].is_finished and not force_new:
                copy_run(matching_runs[-1], staging_directory)
            else:
                initialize(staging_directory)
            return Run(staging_directory.rename(self.directory / name))


def copy_run(run: Run, directory: Path) -> None:
    ignored = shutil.ignore_patterns(".*", "report.html", "validation.txt", "figures", "leaderboard.json", "*.onnx")
    shutil.copytree(run.folder, directory, symlinks=True, ignore=ignored)
