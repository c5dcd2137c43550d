"""Hyperparameter search with Optuna, on one validation split. Trials are runs in a store of their own."""

import logging
import shutil
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.loading import RawConfig, deep_merge
from pipeline.config.overrides import nest_dotted_keys
from pipeline.config.search_space import Range, load_search_space
from pipeline.config.settings import Settings
from pipeline.data.competition import Competition
from pipeline.data.splits import VALIDATION, get_split_labels
from pipeline.evaluation.metrics import METRICS
from pipeline.experiments.finalists import FINALIST_COUNT, predict_held_out_images
from pipeline.experiments.monitoring import Monitoring
from pipeline.experiments.run_spec import build_run_spec, resolve_recipe
from pipeline.experiments.runtime import Runtime
from pipeline.experiments.train_run import train_or_reuse_run
from pipeline.runs.run import LabelledProbabilities, Run
from pipeline.runs.store import RunStore
from pipeline.utils.errors import DivergenceError, ModelShapeError, PipelineError, import_extra
from pipeline.utils.files import hash_parts, lock_directory
from pipeline.utils.logging import suppress_info_messages
from pipeline.utils.progress import EpochCallback

logger = logging.getLogger(__name__)
DEFAULT_TRIAL_COUNT = 20
RANDOM_TRIAL_COUNT = 6
# At 1, 3, 9, ... epochs, a trial continues only if it is in the best third.
REDUCTION_FACTOR = 3


@dataclass
class TuningResult:
    directory: Path
    # One row per trial: state, score, epochs, seconds, the parameters and, for a finalist, final_score.
    trials: pd.DataFrame
    baseline: Run
    best: Run
    best_settings: Settings
    # For the images on which the finalists were compared.
    baseline_predictions: LabelledProbabilities
    best_predictions: LabelledProbabilities


class Tuner:
    def __init__(self, settings: Settings, competition: Competition, store: RunStore, runtime: Runtime) -> None:
        self.optuna = import_extra("optuna", "tune", "tune")
        self.settings = settings.with_overrides(minutes=None)  # MINUTES is the budget of the whole search
        self.competition, self.store, self.runtime = competition, store, runtime
        self.trial_count = settings.trials or (None if settings.minutes else DEFAULT_TRIAL_COUNT)
        self.budget_seconds = 60 * (settings.minutes or float("inf"))
        spec = build_run_spec(self.settings, competition, store)
        if len(spec.splits) > 1 or get_split_labels(spec.splits[0], VALIDATION).empty:
            raise PipelineError(
                "tune uses one validation split. Set VALIDATION_FRACTION above 0; remove FOLDS, REPEATS, "
                "and a START_FROM that was trained on all images."
            )
        self.settings = self.settings.with_overrides(recipe=spec.metadata.recipe_name)  # START_FROM may imply it
        self.recipe, self.metric, self.parent = spec.recipe, METRICS[spec.recipe.metric], spec.parent
        self.space = load_search_space(settings.search_space, spec.recipe)
        self._validate_space()
        search_id = hash_parts(spec.metadata.identity, repr(self.space), str(settings.prune))[:8]
        self.directory = settings.working_dir / "tuning" / f"{spec.metadata.recipe_name}-{search_id}"
        self.trial_store = RunStore(self.directory)

    def run_search(self) -> TuningResult:
        """Run the trials that the stored study lacks."""
        with lock_directory(self.directory):
            study, states = self._open_study(), self.optuna.trial.TrialState
            logger.info(f"Tuning {', '.join(self.space)} in {self.directory}")
            baseline = self._train_run(self.settings, "baseline", None)
            logger.info(f"Baseline: {self.metric.title} {self.metric.format_score(baseline.compute_score())}")
            while not self._is_search_complete(
                trials := study.get_trials(states=(states.COMPLETE, states.PRUNED)), baseline
            ):
                # Seeded per trial, so that a resumed search continues as an uninterrupted one.
                seed = (self.recipe.seed + len(trials)) % 2**32
                study.sampler = self.optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIAL_COUNT)
                self._run_trial(study, len(trials) + 1)
        return self._select_best_trial(trials, baseline)

    def _select_best_trial(self, trials: list[Any], baseline: Run) -> TuningResult:
        parameters = [self._decode_parameters(trial.params) for trial in trials]
        rows = [
            {"state": trial.state.name.lower(), **trial.user_attrs, **values}
            for trial, values in zip(trials, parameters, strict=True)
        ]
        table = pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="trial"))
        finalists = (self.metric.sign * table["score"][table["state"] == "complete"]).nlargest(FINALIST_COUNT).index
        runs = [baseline, *(self.trial_store.get_run(f"trial-{trial_number}") for trial_number in finalists)]
        predictions = predict_held_out_images(runs, self.parent, self.competition, self.runtime)
        scores = pd.Series([self.metric.compute(*labelled) for labelled in predictions])
        table["final_score"] = scores.iloc[1:].set_axis(finalists)
        index = int((self.metric.sign * scores).argmax())
        settings = self._apply_parameters(parameters[finalists[index - 1] - 1]) if index else self.settings
        return TuningResult(self.directory, table, baseline, runs[index], settings, predictions[0], predictions[index])

    def _open_study(self) -> Any:
        optuna = self.optuna
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        path = self.directory / "study.sqlite"
        storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": lambda: sqlite3.connect(path)})
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION_FACTOR)
        return optuna.create_study(
            storage=storage, study_name="tune", direction="maximize", pruner=pruner, load_if_exists=True
        )

    def _start_or_resume_trial(self, study: Any) -> Any:
        """An interrupted trial keeps its reported scores, which decide the pruning of later trials."""
        interrupted = study.get_trials(states=(self.optuna.trial.TrialState.RUNNING,))
        return self.optuna.Trial(study, interrupted[0]._trial_id) if interrupted else study.ask()

    def _is_search_complete(self, trials: list[Any], baseline: Run) -> bool:
        elapsed_seconds = baseline.result.seconds + sum(trial.user_attrs["seconds"] for trial in trials)
        return len(trials) >= (self.trial_count or float("inf")) or (
            bool(trials) and elapsed_seconds >= self.budget_seconds
        )

    def _run_trial(self, study: Any, trial_number: int) -> None:
        trial, start_time, name = self._start_or_resume_trial(study), time.monotonic(), f"trial-{trial_number}"
        parameters = self._decode_parameters(
            {key: _suggest_value(trial, key, values) for key, values in self.space.items()}
        )
        epoch_count, score = 0, float("nan")

        def report_epoch(row: dict[str, float]) -> None:
            nonlocal epoch_count, score
            epoch_count, score = int(row["epoch"]), row[f"validation_{self.recipe.metric}"]
            if epoch_count not in study.get_trials(deepcopy=False)[trial.number].intermediate_values:
                trial.report(self.metric.sign * score, epoch_count)
            # Pruning a nearly finished trial saves little.
            if self.settings.prune and epoch_count <= 0.75 * self.recipe.num_epochs and trial.should_prune():
                raise self.optuna.TrialPruned

        try:
            # An interruption can fall between an epoch's checkpoint and its report.
            for row in self._read_checkpoint_history(name)[-1:]:
                report_epoch(row)
            run = self._train_run(self._build_trial_settings(parameters), name, report_epoch)
            epoch_count, score, outcome = len(run.history), run.compute_score(), "complete"
        except (self.optuna.TrialPruned, DivergenceError, ModelShapeError, MemoryError):
            shutil.rmtree(self.trial_store.directory / name, ignore_errors=True)
            outcome = "pruned"
        for key, value in {"score": score, "epochs": epoch_count, "seconds": time.monotonic() - start_time}.items():
            trial.set_user_attr(key, value)
        if outcome == "complete":
            study.tell(trial, self.metric.sign * score)
        else:
            study.tell(trial, state=self.optuna.trial.TrialState.PRUNED)
        values = " ".join(f"{key}={value}" for key, value in parameters.items())
        result = f"{self.metric.format_score(score)}, {outcome} at epoch {epoch_count}"
        logger.info(f"Trial {trial_number}: {result} | {values}")

    def _read_checkpoint_history(self, name: str) -> list[dict[str, float]]:
        from pipeline.training.checkpoint import load_checkpoint  # imports torch

        is_started = name in self.trial_store.list_names()
        return load_checkpoint(self.trial_store.get_run(name).checkpoint_path).history if is_started else []

    def _train_run(self, settings: Settings, name: str, on_epoch_end: EpochCallback | None) -> Run:
        with suppress_info_messages():
            spec = build_run_spec(settings, self.competition, self.store)
            monitoring = Monitoring(on_epoch_end, settings.tensorboard, plot_curves=False)
            return train_or_reuse_run(
                spec, self.competition, self.trial_store, self.runtime, name=name, monitoring=monitoring
            )

    def _decode_parameters(self, values: dict[str, Any]) -> RawConfig:
        return {key: _decode_value(value, self.space[key]) for key, value in values.items()}

    def _build_trial_settings(self, parameters: RawConfig) -> Settings:
        """Values that are valid one by one can be invalid together, which must not block the search."""
        try:
            resolve_recipe(settings := self._apply_parameters(parameters), self.parent)
        except PipelineError as error:
            logger.warning(f"Skipping a trial: {error}")
            raise self.optuna.TrialPruned from error
        return settings

    def _apply_parameters(self, parameters: RawConfig) -> Settings:
        return Settings.from_dict(deep_merge(self.settings.get_explicit_values(), nest_dotted_keys(parameters)))

    def _validate_space(self) -> None:
        """An invalid key or bound must fail before any training."""
        for key, values in self.space.items():
            if isinstance(values, Range):
                values = [round(bound) if values.is_integer else bound for bound in (values.low, values.high)]
            for value in values:
                resolve_recipe(self._apply_parameters({key: value}), self.parent)


def _decode_value(value: Any, dimension: Range | list[Any]) -> Any:
    """A choice is stored as its index, since Optuna stores only scalars. A float is rounded for the recipe file."""
    if isinstance(dimension, list):
        return dimension[value]
    return value if dimension.is_integer else min(max(float(f"{value:.3g}"), dimension.low), dimension.high)


def _suggest_value(trial: Any, key: str, values: Range | list[Any]) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(key, range(len(values)))
    if values.is_integer:
        return trial.suggest_int(key, round(values.low), round(values.high), log=values.log)
    return trial.suggest_float(key, values.low, values.high, log=values.log)
