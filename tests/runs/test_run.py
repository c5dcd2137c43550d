import json
import pickle
from pathlib import Path

import pytest
import torch

import pipeline
from pipeline.runs.weights import read_state_dict, save_state_dict
from tests.support.helpers import flip_byte, raises_pipeline_error, train_tiny, train_until_interrupt


class PicklePayload:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


@pytest.mark.parametrize("name", ["run.json", "validation.npz", "history.csv"])
def test_corrupt_run_is_skipped_with_a_warning(trained_run, capsys, name):
    other = train_tiny(seed=1)
    (trained_run.folder / name).write_bytes(b"\x00damage")
    assert pipeline.compare().index.tolist() == [other.name]
    assert f"Run {trained_run.name} is corrupt: {name}" in capsys.readouterr().out


def test_corrupt_weights_raise(trained_run):
    flip_byte(trained_run.folder / "weights.safetensors")
    with raises_pipeline_error(f"Run {trained_run.name} is corrupt: weights"):
        pipeline.predict()


def test_non_finite_probabilities_raise(trained_run):
    corrupted = {
        name: value * torch.nan if "weight" in name else value for name, value in read_state_dict(trained_run).items()
    }
    trained_run.update_metadata(
        result=trained_run.result.model_copy(update={"weights_hash": save_state_dict(trained_run, corrupted)})
    )
    with raises_pipeline_error("not finite"):
        pipeline.predict()
    assert not Path("submissions/submission.csv").exists()


@pytest.mark.report
def test_load_run_rejects_pickle_payload(trained_run, monkeypatch):
    torch.save({"history": PicklePayload()}, train_until_interrupt(monkeypatch, 1, seed=1))
    train_tiny(seed=1)
    for name in ("weights.safetensors", "validation.npz", "split.npz"):
        (trained_run.folder / name).write_bytes(pickle.dumps(PicklePayload()))
    for command in (pipeline.load, pipeline.predict, pipeline.report, lambda name: pipeline.compare([name])):
        with raises_pipeline_error("is corrupt"):
            command(trained_run.name)
    assert not Path("executed").exists()


def test_newer_format_is_rejected(trained_run):
    (trained_run.folder / "run.json").write_text(json.dumps({"format": 99}))
    with raises_pipeline_error("format 99.*Upgrade"):
        pipeline.predict()
