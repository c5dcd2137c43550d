"""Collecting the inputs of a run's report from the run and the available data."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.competition import Competition
from pipeline.experiments.predict_run import read_cached_predictions
from pipeline.experiments.recipe_files import write_run_recipe
from pipeline.experiments.run_spec import is_trained_on
from pipeline.experiments.runtime import Runtime
from pipeline.models.custom import is_same_factory
from pipeline.runs.run import Run
from pipeline.utils.files import hash_parts, lock_directory, write_atomic


def write_report(
    run: Run, competition: Competition, runtime: Runtime, solution: pd.Series | None, metric_name: str | None = None
) -> Path:
    from pipeline.reports.run_page import ReportInputs, write_run_page  # importing matplotlib is slow

    def compute_heatmaps(pixels: np.ndarray, class_names: list[str]) -> np.ndarray:
        from pipeline.experiments.explain_run import explain_predictions  # imports torch

        return explain_predictions(run, pixels, class_names, runtime.model_factory)

    image_size = run.metadata.image_size
    inputs = ReportInputs(
        metric_name or run.metadata.metric, test_probabilities=read_cached_predictions(run, competition)
    )
    if is_trained_on(run, competition):
        inputs.load_train_images = competition.train_images.get_cache(image_size).get_images
        configs = [model.recipe.model for model in run.list_models()]
        if all(is_same_factory(runtime.model_factory, config) for config in configs if config.kind == "own"):
            inputs.explain_predictions = compute_heatmaps
    if inputs.test_probabilities is not None:
        inputs.load_test_images, inputs.solution = partial(competition.load_test_images, image_size), solution
    with lock_directory(run.folder):
        write_run_recipe(run)
        return write_run_page(run, inputs)


def ensure_report(
    run: Run,
    competition: Competition,
    runtime: Runtime,
    solution: pd.Series | None = None,
    test_fraction: float | None = None,
) -> None:
    """Write the report if it is missing or, given `test_fraction`, lacks those predictions."""
    key_path, key = run.folder / "figures" / ".inputs", ""
    if test_fraction is not None:
        solution_text = "" if solution is None else solution.to_csv()
        key = hash_parts(competition.test_images.reader.fingerprint, str(test_fraction), solution_text)
    if not (key_path.exists() and (run.folder / "report.html").exists()) or key not in ("", key_path.read_text()):
        write_report(run, competition, runtime, solution)
        write_atomic(key_path, key)
