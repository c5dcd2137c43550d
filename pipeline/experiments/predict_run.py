"""A run's probabilities for the test images, cached in chunks, or for arbitrary pixels."""

import contextlib
import logging
import time
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pipeline.data.competition import Competition
from pipeline.evaluation.calibration import apply_temperature
from pipeline.evaluation.ensemble import combine_probabilities
from pipeline.experiments.runtime import Runtime
from pipeline.inference.tta import list_view_stages
from pipeline.runs.prediction_cache import PredictionCache
from pipeline.runs.run import Run
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import lock_directory
from pipeline.utils.progress import track_progress

logger = logging.getLogger(__name__)
# BACKEND=auto has its own int8 cache, since it must not reuse predictions that skipped the check against torch.
CHECKED_INT8 = "int8-checked"
CACHE_NAMES = {"auto": ("torch", CHECKED_INT8), "torch": ("torch",), "int8": ("int8",)}
# The chunk size doubles until a chunk reaches either bound.
CHUNK_TARGET_SECONDS = 10
MAX_CHUNK_BYTES = 64 << 20
ModelPredictor = Callable[[Run, pd.Index], pd.DataFrame]


def predict_test_images(run: Run, ids: pd.Index, competition: Competition, runtime: Runtime) -> pd.DataFrame:
    def predict_model(model: Run, model_ids: pd.Index) -> pd.DataFrame:
        with lock_directory(model.folder):
            cache_name, cached = _read_largest_cache(model, competition, CACHE_NAMES[runtime.backend])
            if model_ids.isin(cached.index).all():
                return cached.loc[model_ids]
            return _predict_and_cache(model, model_ids, competition, runtime, cache_name).loc[model_ids]

    return _combine_models(run, ids, predict_model)


def read_cached_predictions(run: Run, competition: Competition) -> pd.DataFrame | None:
    """The run's probabilities for those of the current test images that it has predicted, if any."""
    models = run.list_models()
    if not (models[0].folder / "test").exists() or not competition.has_test_data():
        return None
    cached = {
        model.folder: _read_largest_cache(model, competition, ("torch", CHECKED_INT8, "int8"))[1] for model in models
    }
    ids = cached[models[0].folder].index
    # An image that a needed member lacks becomes NaN.
    probabilities = _combine_models(run, ids, lambda model, model_ids: cached[model.folder].reindex(model_ids)).dropna()
    return probabilities if len(probabilities) else None


def predict_pixels(run: Run, pixels: np.ndarray, runtime: Runtime) -> pd.DataFrame:
    """Uncached probabilities, indexed by row number."""

    def predict_model(model: Run, rows: pd.Index) -> pd.DataFrame:
        _prepare_predictor(model, runtime)
        return pd.DataFrame(runtime.executor.predict_probabilities(pixels[rows]), rows, model.metadata.classes)

    return _combine_models(run, pd.RangeIndex(len(pixels)), predict_model)


def _combine_models(run: Run, ids: pd.Index, predict_model: ModelPredictor, calibrate: bool = True) -> pd.DataFrame:
    """Apply the run's ensembling and calibration to the raw probabilities of its models."""
    if ensemble := run.metadata.ensemble:
        probabilities = combine_probabilities(
            ensemble,
            ids,
            lambda index, member_ids: _combine_models(
                run.members[index], member_ids, predict_model, ensemble.calibrated
            ),
        )[run.metadata.classes]
    else:
        probabilities = predict_model(run, ids)
    return apply_temperature(probabilities, run.temperature if calibrate else 1)


def _read_largest_cache(model: Run, competition: Competition, names: Sequence[str]) -> tuple[str, pd.DataFrame]:
    """The name and content of the cache that has the most predictions."""
    fingerprint = competition.test_images.reader.fingerprint
    caches = {name: PredictionCache(model, fingerprint, name).read_all() for name in names}
    return max(caches.items(), key=lambda item: len(item[1]))


def _prepare_predictor(model: Run, runtime: Runtime) -> None:
    from pipeline.runs.weights import get_classifier_spec, load_classifier  # cached predictions need no torch

    runtime.executor.set_model(load_classifier(model, runtime.model_factory), get_classifier_spec(model))
    runtime.executor.prepare_predictor(list_view_stages(model.recipe), model.recipe.views.threshold)


def _predict_and_cache(
    model: Run, ids: pd.Index, competition: Competition, runtime: Runtime, cache_name: str
) -> pd.DataFrame:
    from pipeline.experiments.backend import enable_int8, enable_int8_if_better

    _prepare_predictor(model, runtime)
    predictor, fingerprint = runtime.executor.predictor, competition.test_images.reader.fingerprint
    if runtime.backend == "int8":
        enable_int8(model, predictor, competition)
    elif cache_name == CHECKED_INT8:  # resume with the earlier choice, if this device and data still allow it
        with contextlib.suppress(PipelineError):
            enable_int8(model, predictor, competition)
    elif runtime.backend == "auto":
        missing_count = (~ids.isin(PredictionCache(model, fingerprint).read_all().index)).sum()
        enable_int8_if_better(model, predictor, missing_count, competition)
    cache = PredictionCache(model, fingerprint, CACHE_NAMES[runtime.backend][-1] if predictor.int8_model else "torch")
    ids = ids[~ids.isin(cache.read_all().index)]
    (images,) = competition.extract_images(model.metadata.image_size, test_ids=ids)
    backend_note = ", with int8 on ONNX Runtime" if predictor.int8_model else ""
    logger.info(f"Predicting {len(ids):,} images with {model.name} on {runtime.executor.context}{backend_note}")
    start, chunk_size = 0, 256
    with track_progress("Predicting", len(ids)) as update_progress:
        while start < len(ids):
            start_time, chunk_ids = time.monotonic(), ids[start : start + chunk_size]
            pixels = images.get_images(chunk_ids)
            cache.write_chunk(pd.DataFrame(runtime.executor.predict_probabilities(pixels), index=chunk_ids))
            update_progress(len(chunk_ids))
            start += len(chunk_ids)
            if time.monotonic() - start_time < CHUNK_TARGET_SECONDS and 2 * pixels.nbytes <= MAX_CHUNK_BYTES:
                chunk_size *= 2
    return cache.read_all()
