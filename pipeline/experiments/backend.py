"""Choosing between torch and int8 for a prediction, by a check on this machine with labelled images."""

import importlib.util
import logging
import time

import numpy as np
import pandas as pd

from pipeline.data.competition import Competition
from pipeline.data.layouts.submission_format import PROBABILITY_METRICS
from pipeline.distributed.collectives import get_world_size
from pipeline.evaluation.calibration import apply_temperature
from pipeline.experiments.run_spec import is_trained_on
from pipeline.inference.predictor import Predictor
from pipeline.inference.quantization import Int8Model
from pipeline.runs.run import Run
from pipeline.utils.errors import PipelineError

logger = logging.getLogger(__name__)
CALIBRATION_IMAGE_COUNT, CHECK_IMAGE_COUNT = 256, 512
# Exporting and quantising take about this long; int8 can save at most about half of torch's time.
SETUP_SECONDS = 20
MIN_IMAGE_COUNT = 4 * CHECK_IMAGE_COUNT
# The accuracy lost where int8 changes a label, in expectation under torch's calibrated probabilities.
MAX_EXPECTED_ACCURACY_LOSS = 0.001


def enable_int8(run: Run, predictor: Predictor, competition: Competition) -> None:
    if cause := _get_int8_unsupported_reason(run, predictor, competition):
        raise PipelineError(f"BACKEND=int8 {cause}. Use BACKEND=torch.")
    pixels = _load_sample(run, run.training_labels.index, CALIBRATION_IMAGE_COUNT, competition)
    predictor.int8_model = Int8Model(predictor.model, pixels)


def enable_int8_if_better(run: Run, predictor: Predictor, image_count: int, competition: Competition) -> None:
    is_installed = all(map(importlib.util.find_spec, ("onnxruntime", "onnxscript")))
    # A score on probabilities is sensitive to errors that leave the label unchanged.
    if image_count < MIN_IMAGE_COUNT or run.metadata.metric in PROBABILITY_METRICS or not is_installed:
        return
    if _get_int8_unsupported_reason(run, predictor, competition):
        return
    ids = run.raw_validation.labels.index
    pixels = _load_sample(
        run, ids if len(ids) >= CHECK_IMAGE_COUNT else run.split_table.index, CHECK_IMAGE_COUNT, competition
    )
    expected, torch_seconds = _time_prediction(predictor, pixels)
    if torch_seconds * image_count / 2 < SETUP_SECONDS:
        return
    try:
        enable_int8(run, predictor, competition)
        actual, int8_seconds = _time_prediction(predictor, pixels)
    except Exception as error:  # the exporter, the quantiser and the runtime each have their own exception types
        predictor.int8_model = None
        logger.info(f"int8 is unavailable for this model ({type(error).__name__}), so torch predicts.")
        return
    calibrated = apply_temperature(pd.DataFrame(expected), run.temperature).to_numpy()
    expected_loss = (calibrated.max(axis=1) - calibrated[np.arange(len(pixels)), actual.argmax(axis=1)]).mean()
    logger.info(
        f"int8 is {torch_seconds / int8_seconds:.1f} times as fast as torch here, "
        f"with an expected loss of {100 * expected_loss:.2f} points of accuracy."
    )
    if expected_loss > MAX_EXPECTED_ACCURACY_LOSS or int8_seconds >= torch_seconds:
        predictor.int8_model = None


def _get_int8_unsupported_reason(run: Run, predictor: Predictor, competition: Competition) -> str | None:
    if predictor.context.device.type != "cpu" or get_world_size() > 1:
        return "needs DEVICE=cpu and NPROC=1"
    return (
        None
        if is_trained_on(run, competition)
        else f"is calibrated on the training images of {run.name}, which are absent"
    )


def _load_sample(run: Run, ids: pd.Index, count: int, competition: Competition) -> np.ndarray:
    return competition.train_images.get_cache(run.metadata.image_size).get_images(
        ids[:: max(1, len(ids) // count)][:count]
    )


def _time_prediction(predictor: Predictor, pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """The probabilities, and the seconds per image after a warm-up."""
    predictor.predict_probabilities(pixels[:1])
    start_time = time.perf_counter()
    return predictor.predict_probabilities(pixels), (time.perf_counter() - start_time) / len(pixels)
