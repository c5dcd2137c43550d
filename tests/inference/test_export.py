import json
from unittest.mock import Mock

import numpy as np
import pytest

import pipeline
from tests.support.helpers import ROOT, train_tiny

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.slow
def test_exported_blend_matches_its_probabilities_and_survives_an_interruption(project_directory, monkeypatch):
    runs = [train_tiny(seed=seed, views={"count": 1}, device="cpu") for seed in (1, 2)]
    blend = pipeline.blend(runs, rule="cascade")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("os.fsync", Mock(side_effect=KeyboardInterrupt))
        pipeline.export(runs[0])
    assert not list(runs[0].folder.glob("*onnx*"))
    path = pipeline.export()
    session, expected = onnxruntime.InferenceSession(path), pipeline.probabilities(blend)
    (actual,) = session.run(None, {"pixels": np.stack([image for image, _ in pipeline.dataset("test")])})
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(expected.columns)
    assert np.median(np.abs(actual - expected.to_numpy()).max(axis=1)) < 0.02
    assert str(ROOT).encode() not in path.read_bytes()
