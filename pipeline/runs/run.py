"""A run directory: one trained model, or an ensemble of member runs. Nothing in it is ever executed."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from pipeline.config.recipe import Recipe
from pipeline.data.ids import convert_to_public_ids, pack_strings, unpack_strings
from pipeline.data.splits import SPLIT_COLUMN, VALIDATION
from pipeline.evaluation.calibration import apply_temperature, estimate_temperature_from_smoothing, fit_temperature
from pipeline.evaluation.classification import EvaluationMetrics, compute_log_loss, compute_metrics
from pipeline.evaluation.metrics import METRICS
from pipeline.runs.metadata import FORMAT_VERSION, KaggleSubmission, RunMetadata, TrainingResult
from pipeline.runs.probability_files import read_probabilities, write_probabilities
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import open_atomic, write_atomic

CORRUPT_FILE_ERRORS = (
    *(OSError, ValueError, LookupError, TypeError, EOFError, RecursionError),
    *(zipfile.BadZipFile, zlib.error),
)


ORIGINAL_DIRECTORY = "original"


class LabelledProbabilities(NamedTuple):
    probabilities: pd.DataFrame
    labels: pd.Series


class Run:
    """A stored run. `name`, `folder`, `accuracy`, `history`, `split` and `trained_on` are public."""

    def __init__(self, directory: Path, name: str | None = None) -> None:
        self.folder = directory
        self.name = name or directory.name
        self.checkpoint_path = directory / "checkpoint.pt"
        with self.guard_read("run.json") as path:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT_VERSION:
                raise PipelineError(
                    f"Run {self.name} has format {fields['format']}, and this version reads up to {FORMAT_VERSION}. "
                    "Upgrade cifar-pipeline."
                )
            self.metadata = RunMetadata.model_validate(fields)

    def __repr__(self) -> str:
        return f"<Run {self.name}>"

    @classmethod
    def create(cls, directory: Path, metadata: RunMetadata, split: pd.DataFrame) -> "Run":
        with open_atomic(directory / "split.npz") as file:
            labels, split_names = pack_strings(split["label"]), pack_strings(split[SPLIT_COLUMN])
            np.savez_compressed(file, ids=pack_strings(split.index), labels=labels, sides=split_names)
        write_atomic(directory / "run.json", metadata.model_dump_json(indent=1))
        return cls(directory)

    def update_metadata(self, **changes: object) -> None:
        self.metadata = self.metadata.model_copy(update=changes)
        write_atomic(self.folder / "run.json", self.metadata.model_dump_json(indent=1))

    def save_result(self, result: TrainingResult, validation_probabilities: pd.DataFrame) -> None:
        """The result is written last, and marks the run as finished."""
        labels = self.split_table["label"].loc[validation_probabilities.index]
        write_probabilities(self.folder / "validation.npz", validation_probabilities, labels=pack_strings(labels))
        metrics = compute_metrics(*self.validation) if len(labels) else None
        self.update_metadata(result=result.model_copy(update={"validation": metrics}))

    def save_ensemble_result(self, validation_probabilities: pd.DataFrame) -> None:
        results = [member.result for member in self.members]
        total = TrainingResult(
            seconds=sum(result.seconds for result in results),
            parameter_count=sum(result.parameter_count for result in results),
            device=results[0].device,
        )
        self.save_result(total, validation_probabilities)

    @property
    def is_finished(self) -> bool:
        return self.metadata.result is not None

    def require_result(self) -> TrainingResult:
        if self.metadata.result is None:
            can_finalize = not (self.metadata.ensemble or self.metadata.refit_of)
            alternative = f", or keep its best epoch with make finalize RUN={self.name}" if can_finalize else ""
            raise PipelineError(
                f"Run {self.name} is unfinished. Resume it with make train RUN={self.name}{alternative}."
            )
        return self.metadata.result

    @property
    def result(self) -> TrainingResult:
        return self.require_result()

    @property
    def recipe(self) -> Recipe:
        if self.metadata.recipe is None:
            raise PipelineError(f"Run {self.name} is a blend, so it has no recipe. Name one of its members.")
        return self.metadata.recipe

    @property
    def accuracy(self) -> float | None:
        """Validation accuracy; None without validation images."""
        return self.result.validation.accuracy if self.result.validation else None

    @property
    def model_seed(self) -> int:
        return self.recipe.seed if self.metadata.parent_seed is None else self.metadata.parent_seed

    @cached_property
    def scored_run(self) -> "Run":
        """The run whose validation score ranks this one: a refit's original, or else itself."""
        return Run(self.folder / ORIGINAL_DIRECTORY, self.metadata.refit_of) if self.metadata.refit_of else self

    def compute_score(self, metric_name: str | None = None) -> float:
        """The validation score by `metric_name`, or by the run's own metric."""
        return METRICS[metric_name or self.metadata.metric].compute(*self.scored_run.validation)

    def list_member_probabilities(self) -> list[pd.DataFrame]:
        """The members' validation probabilities, as the ensemble combines them."""
        is_calibrated = self.metadata.ensemble and self.metadata.ensemble.calibrated
        return [
            (member.validation if is_calibrated else member.raw_validation).probabilities for member in self.members
        ]

    def get_member_directory(self, member_index: int) -> Path:
        return self.folder / "members" / str(member_index + 1)

    @cached_property
    def members(self) -> list["Run"]:
        names = self.metadata.ensemble.members if self.metadata.ensemble else []
        return [Run(self.get_member_directory(index), f"{self.name}/{name}") for index, name in enumerate(names)]

    def list_models(self) -> list["Run"]:
        """The single-model runs in this run, at any depth."""
        return [model for member in self.members for model in member.list_models()] or [self]

    @property
    def split(self) -> pd.DataFrame:
        """Each image's `label` and `side` (train or validation), by id."""
        return self.split_table.set_axis(convert_to_public_ids(self.split_table.index))

    @property
    def trained_on(self) -> pd.Series:
        """The label of every image that any of this run's weights were trained on, by id."""
        return self.training_labels.set_axis(convert_to_public_ids(self.training_labels.index))

    @cached_property
    def split_table(self) -> pd.DataFrame:
        with self.guard_read("split.npz") as path, np.load(path) as arrays:
            columns = {"label": unpack_strings(arrays["labels"]), SPLIT_COLUMN: unpack_strings(arrays["sides"])}
            return pd.DataFrame(columns, index=unpack_strings(arrays["ids"]), dtype=object)

    @cached_property
    def training_labels(self) -> pd.Series:
        splits = (run.split_table for run in self.list_models())
        labels = pd.concat([split["label"][split[SPLIT_COLUMN] != VALIDATION] for split in splits])
        return labels[~labels.index.duplicated()]

    @cached_property
    def temperature(self) -> float:
        """Stored probabilities are uncalibrated; this temperature is applied wherever they are used."""
        if (ensemble := self.metadata.ensemble) and ensemble.calibrated:
            return 1
        if self.metadata.inherited_temperature:
            return self.metadata.inherited_temperature
        recipe, (probabilities, labels) = self.list_models()[0].recipe, self.raw_validation
        prior = estimate_temperature_from_smoothing(recipe.label_smoothing, len(self.metadata.classes))
        if len(labels):
            return fit_temperature(probabilities, labels, prior)
        return self.result.training_temperature or prior

    @cached_property
    def validation(self) -> LabelledProbabilities:
        probabilities, labels = self.raw_validation
        return LabelledProbabilities(apply_temperature(probabilities, self.temperature), labels)

    @cached_property
    def validation_metrics(self) -> EvaluationMetrics | None:
        """Format 1 stores the loss of uncalibrated probabilities."""
        stored = self.result.validation
        return stored and stored.model_copy(update={"loss": compute_log_loss(*self.validation)})

    @cached_property
    def raw_validation(self) -> LabelledProbabilities:
        with self.guard_read("validation.npz") as path, np.load(path) as arrays:
            probabilities = read_probabilities(arrays, self.metadata.classes)
            labels = pd.Series(unpack_strings(arrays["labels"]), index=probabilities.index, dtype=object)
            return LabelledProbabilities(probabilities, labels)

    @cached_property
    def history(self) -> pd.DataFrame:
        """One row per epoch; for folds, their mean. Empty for a blend."""
        if self.metadata.ensemble is None:
            with self.guard_read("history.csv") as path:
                return pd.read_csv(path, index_col="epoch", dtype=float).rename(index=int)
        if self.metadata.recipe:
            return pd.concat([member.history for member in self.members]).groupby("epoch").mean()
        return pd.DataFrame()

    def read_kaggle_submissions(self) -> list[KaggleSubmission]:
        with self.guard_read("leaderboard.json") as path:
            return TypeAdapter(list[KaggleSubmission]).validate_json(path.read_bytes()) if path.exists() else []

    def save_kaggle_submissions(self, submissions: list[KaggleSubmission]) -> None:
        content = TypeAdapter(list[KaggleSubmission]).dump_json(submissions, indent=1)
        write_atomic(self.folder / "leaderboard.json", content)

    @contextmanager
    def guard_read(self, file_name: str) -> Iterator[Path]:
        """Yield the file's path, and report an error while reading it as corruption of this run."""
        try:
            yield self.folder / file_name
        except CORRUPT_FILE_ERRORS as error:
            raise PipelineError(
                f"Run {self.name} is corrupt: {file_name} is missing or unreadable. Restore {self.folder} from a "
                "backup, or delete it and train again."
            ) from error
