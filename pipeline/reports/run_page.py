"""report.html: a run's data, learning curves and errors."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.recipe import Recipe
from pipeline.data.splits import PARENT_TRAIN, SPLIT_COLUMN
from pipeline.evaluation import classification
from pipeline.evaluation.label_errors import find_label_errors
from pipeline.evaluation.metrics import METRICS
from pipeline.evaluation.statistics import compute_wilson_interval
from pipeline.reports import charts, text
from pipeline.reports.image_grid import (
    COLUMN_COUNT,
    Tile,
    overlay_heatmaps,
    render_augmentation_samples,
    render_image_grid,
)
from pipeline.reports.pages import format_table, write_page
from pipeline.runs.run import Run
from pipeline.utils.files import write_atomic

ImageLoader = Callable[[pd.Index], np.ndarray]
Figures = dict[str, bytes]
COLUMN_FORMATS = {"learning rate": "{:.3g}", "seconds": "{:.1f}", "support": "{:,.0f}", "confidence": "{:.0%}"}
COLUMN_FORMATS |= {f"validation {name.replace('_', ' ')}": "{:.4f}" for name in METRICS}
COLUMN_FORMATS |= dict.fromkeys(["training loss", "validation loss"], "{:.3f}")
COLUMN_FORMATS |= dict.fromkeys(
    ["training accuracy", "validation accuracy", "precision", "recall", "f1-score"], "{:.1%}"
)
MAX_BARS = 30
GRID_IMAGE_COUNT = 2 * COLUMN_COUNT


@dataclass
class ReportInputs:
    """Data from outside the run directory. A section whose input is None is omitted."""

    metric_name: str = "accuracy"
    load_train_images: ImageLoader | None = None
    test_probabilities: pd.DataFrame | None = None
    load_test_images: ImageLoader | None = None
    solution: pd.Series | None = None
    # Maps pixels and their predicted classes to Grad-CAM heatmaps.
    explain_predictions: Callable[[np.ndarray, list[str]], np.ndarray] | None = None


def write_data_page(directory: Path, split: pd.DataFrame, recipe: Recipe, load_images: ImageLoader) -> Path:
    figures = {
        "samples": _render_class_samples(split, load_images),
        "augmentation": _render_augmentation(split, recipe, load_images),
    }
    return write_page(directory / "report.html", "data.html", figures, title="The data", counts=_count_classes(split))


def write_run_page(run: Run, inputs: ReportInputs) -> Path:
    recipe = run.metadata.recipe
    figures: Figures = {}
    variables: dict[str, Any] = {"counts": _count_classes(run.split_table)}
    if load_images := inputs.load_train_images:
        figures["samples"] = _render_class_samples(run.split_table, load_images)
        if (cached_path := run.folder / "figures" / "augmentation.png").exists():  # rendering it imports torch
            figures["augmentation"] = cached_path.read_bytes()
        elif recipe:
            figures["augmentation"] = _render_augmentation(run.split_table, recipe, load_images)
    if len(run.history):
        figures["curves"] = charts.plot_learning_curves(run.history, run.result.best_epoch)
        history = run.history.rename(columns=lambda name: name.replace("_", " "))
        variables["history"] = format_table(history, COLUMN_FORMATS)
    if validation := run.result.validation:
        variables["interval"] = compute_wilson_interval(validation.accuracy, validation.count)
        variables["score"] = run.compute_score(inputs.metric_name)
        _add_validation_section(run, inputs, figures, variables)
    if inputs.test_probabilities is not None:
        _add_test_section(inputs.test_probabilities, inputs, figures, variables)
    write_atomic(run.folder / "validation.txt", text.format_validation_summary(run))
    variables |= {
        "metric": None if inputs.metric_name == "accuracy" else METRICS[inputs.metric_name].title,
        "findings": text.summarize_findings(run),
        "command": text.format_reproduction_command(run),
        "layers": (run.list_models()[0] if recipe else run).result.layers,
    }
    return write_page(run.folder / "report.html", "run.html", figures, title=run.name, run=run, **variables)


def _count_classes(split: pd.DataFrame) -> pd.DataFrame:
    counts = pd.crosstab(split["label"], split[SPLIT_COLUMN]).rename(columns={PARENT_TRAIN: "trained on earlier"})
    counts = pd.concat([counts, counts.sum().to_frame("all classes").T]).map("{:,}".format)
    return counts.T.rename_axis("images") if len(counts) <= COLUMN_COUNT + 1 else counts.rename_axis("class")


def _render_class_samples(split: pd.DataFrame, load_images: ImageLoader) -> bytes:
    """One column per class if there are COLUMN_COUNT classes; otherwise consecutive tiles per class."""
    class_ids = [group.index for _, group in split.groupby("label")]
    if len(class_ids) == COLUMN_COUNT:
        ids = [group[row % len(group)] for row in range(4) for group in class_ids]
    else:
        ids = [image_id for group in class_ids for image_id in group[: max(1, 40 // len(class_ids))]][:100]
    images, labels = load_images(pd.Index(ids)), split["label"].loc[ids]
    tiles = [Tile(image, [label]) for image, label in zip(images, labels, strict=True)]
    return render_image_grid(tiles, column_headers=len(class_ids) == COLUMN_COUNT)


def _render_augmentation(split: pd.DataFrame, recipe: Recipe, load_images: ImageLoader) -> bytes:
    return render_augmentation_samples(load_images(split.index[-2:]), recipe.augmentation)


def _add_validation_section(run: Run, inputs: ReportInputs, figures: Figures, variables: dict[str, Any]) -> None:
    probabilities, labels = run.validation
    confusion_matrix = classification.compute_confusion_matrix(probabilities, labels)
    variables["class_metrics"] = format_table(classification.compute_class_metrics(confusion_matrix), COLUMN_FORMATS)
    figures["class-accuracy"] = _plot_class_accuracy(probabilities, labels, "Accuracy by class")
    figures["confusion"] = charts.plot_confusion_matrix(confusion_matrix)
    figures["calibration"] = charts.plot_calibration(classification.compute_calibration_curve(probabilities, labels))
    label_errors = find_label_errors(probabilities, labels)
    variables["label_errors"] = format_table(label_errors.drop(columns="margin"), COLUMN_FORMATS)
    if load_images := inputs.load_train_images:
        error_confidence = probabilities[~classification.get_correct_mask(probabilities, labels)].max(axis=1)
        grids = {
            "predictions": _sample_ids(labels.index),
            "mistakes": error_confidence.nlargest(GRID_IMAGE_COUNT).index,
            "label-errors": label_errors.index[:GRID_IMAGE_COUNT],
        }
        for name, ids in grids.items():
            if len(ids):
                figures[name] = _render_predictions(probabilities, labels, ids, load_images)
        if (cached_path := run.folder / "figures" / "grad-cam.png").exists():  # rendering it needs the model
            figures["grad-cam"] = cached_path.read_bytes()
        elif inputs.explain_predictions and len(ids := grids["mistakes"]):
            pixels, predictions = load_images(ids), classification.get_predicted_labels(probabilities.loc[ids]).tolist()
            overlays = overlay_heatmaps(pixels, inputs.explain_predictions(pixels, predictions))
            figures["grad-cam"] = _render_predictions(probabilities, labels, ids, lambda _: overlays)


def _add_test_section(
    probabilities: pd.DataFrame, inputs: ReportInputs, figures: Figures, variables: dict[str, Any]
) -> None:
    fractions = classification.get_predicted_labels(probabilities).value_counts(normalize=True)
    fractions = fractions.reindex(probabilities.columns, fill_value=0)
    figures["test-shares"] = charts.plot_bars(fractions.nlargest(MAX_BARS), "Predicted class distribution")
    variables["prediction_count"] = len(probabilities)
    solution = classification.get_solution_if_covered(probabilities, inputs.solution)
    if solution is not None:
        variables["test_score"] = METRICS[inputs.metric_name].compute(probabilities, solution)
        variables["test_metrics"] = classification.compute_metrics(probabilities, solution)
        figures["test-class-accuracy"] = _plot_class_accuracy(probabilities, solution, "Test accuracy by class")
    if inputs.load_test_images:
        ids = _sample_ids(probabilities.index if solution is None else solution.index)
        figures["test-predictions"] = _render_predictions(probabilities, solution, ids, inputs.load_test_images)


def _plot_class_accuracy(probabilities: pd.DataFrame, labels: pd.Series, title: str) -> bytes:
    accuracy = classification.compute_class_accuracy(probabilities, labels)
    title += f" (the lowest {MAX_BARS})" if len(accuracy) > MAX_BARS else ""
    return charts.plot_bars(accuracy.nsmallest(MAX_BARS).iloc[::-1], title)


def _sample_ids(ids: pd.Index) -> pd.Index:
    return ids[:: max(1, len(ids) // GRID_IMAGE_COUNT)][:GRID_IMAGE_COUNT]


def _render_predictions(
    probabilities: pd.DataFrame, labels: pd.Series | None, ids: pd.Index, load_images: ImageLoader
) -> bytes:
    tiles = []
    for (image_id, row), image in zip(probabilities.loc[ids].iterrows(), load_images(ids), strict=True):
        caption, is_correct = [str(row.idxmax()), f"confidence {row.max():.0%}", f"id {image_id}"], None
        if labels is not None:
            caption.insert(2, f"label {labels[image_id]}")
            is_correct = bool(row.idxmax() == labels[image_id])
        tiles.append(Tile(image, caption, is_correct))
    return render_image_grid(tiles)
