import numpy as np
import pytest

import pipeline
from pipeline.experiments import backend
from pipeline.experiments.predict_run import CHECKED_INT8

pytest.importorskip("onnxruntime")


@pytest.mark.slow
def test_int8_agrees_with_torch_and_has_its_own_cache(trained_run):
    expected, actual = (pipeline.probabilities(backend=name, device="cpu") for name in ("torch", "int8"))
    assert 0 < np.abs(actual - expected).to_numpy().mean() < 0.01
    assert len(list(trained_run.folder.glob("test/*"))) == 2
    assert pipeline.probabilities(backend="torch").equals(expected)


@pytest.mark.parametrize(
    ("is_accurate", "int8_seconds", "is_selected"), [(True, 1, True), (False, 1, False), (True, 3, False)]
)
def test_auto_selects_int8_only_if_it_agrees_and_is_faster(
    trained_run, monkeypatch, is_accurate, int8_seconds, is_selected
):
    def time_prediction(predictor, pixels):
        return predictor.predict_probabilities(pixels), int8_seconds if predictor.int8_model else 2

    monkeypatch.setattr(backend, "MIN_IMAGE_COUNT", 1)
    monkeypatch.setattr(backend, "CHECK_IMAGE_COUNT", 20)
    monkeypatch.setattr(backend, "_time_prediction", time_prediction)
    monkeypatch.setattr(
        backend, "Int8Model", lambda model, _: lambda images: model(images) * (1 if is_accurate else -1)
    )
    pipeline.predict(device="cpu")
    assert next(trained_run.folder.glob("test/*")).name.endswith(CHECKED_INT8) == is_selected


def test_auto_never_reuses_unchecked_int8_predictions(trained_run, monkeypatch):
    monkeypatch.setattr(backend, "Int8Model", lambda model, _: lambda images: -model(images))
    unchecked = pipeline.probabilities(backend="int8", device="cpu")
    assert pipeline.probabilities(device="cpu").equals(pipeline.probabilities(backend="torch"))
    assert not unchecked.equals(pipeline.probabilities())
