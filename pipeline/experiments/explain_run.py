"""Grad-CAM maps for a run's predictions."""

import numpy as np

from pipeline.inference.grad_cam import compute_grad_cam
from pipeline.models.build import ModelFactory
from pipeline.runs.run import Run
from pipeline.runs.weights import load_classifier


def explain_predictions(
    run: Run, pixels: np.ndarray, class_names: list[str], factory: ModelFactory | None
) -> np.ndarray:
    """For an ensemble, the mean of its models' maps."""
    maps = [
        compute_grad_cam(
            load_classifier(model, factory), pixels, np.array(list(map(model.metadata.classes.index, class_names)))
        )
        for model in run.list_models()
    ]
    return np.mean(maps, axis=0)
