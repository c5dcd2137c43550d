import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import pipeline
from pipeline.hardware import device
from pipeline.hardware.device import DeviceContext, select_device
from tests.support.helpers import train_tiny

GPU = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None

needs_gpu = pytest.mark.skipif(GPU is None, reason="needs a GPU")

needs_cuda = pytest.mark.skipif(GPU != "cuda", reason="needs CUDA")


@pytest.mark.skipif(GPU is not None, reason="needs a GPU that fails")
def test_unusable_gpu_falls_back_to_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    context = select_device("auto")
    assert context.device.type == "cpu"
    assert "cuda is unusable" in context.selection_reason


@pytest.mark.slow
def test_cpu_without_bfloat16_uses_float32():
    script = "from pipeline.hardware.device import select_device; print(select_device('cpu'))"
    environment = os.environ | {"ATEN_CPU_CAPABILITY": "default"}
    assert b"float32" in subprocess.check_output([sys.executable, "-c", script], env=environment)


def test_thread_count_respects_cpu_quota(monkeypatch):
    monkeypatch.setattr(device.joblib, "cpu_count", lambda: 1)
    torch.set_num_threads(4)
    select_device("cpu")
    assert torch.get_num_threads() == 1


def test_float32_run_predicts_in_default_precision(project_directory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(device, "_cpu_has_bfloat16", lambda: False)
        assert "float32" in train_tiny(recipe="fast", num_epochs=4, device="cpu").result.device
    pipeline.predict()
    assert pipeline.score(solution="solution.csv") > 0.4


@needs_gpu
@pytest.mark.parametrize("recipe", ["deep", "fast"])
def test_gpu_run_predicts_on_cpu(project_directory, recipe):
    run = train_tiny(recipe=recipe, device=GPU, num_epochs=5, augmentation={"cutout": 4, "mixup": 0.1, "window": 0.8})
    assert run.history["validation_loss"].iloc[-1] < run.history["validation_loss"].iloc[0]
    gpu_probabilities = pipeline.probabilities(run, device=GPU)
    shutil.rmtree(run.folder / "test")
    assert np.abs(gpu_probabilities - pipeline.probabilities(run, device="cpu")).to_numpy().mean() < 0.01


@needs_cuda
def test_pixels_stream_when_they_exceed_device_memory(project_directory, monkeypatch):
    expected = train_tiny(device="cuda").history["training_loss"]
    monkeypatch.setattr(DeviceContext, "has_free_memory", lambda *_: False)
    assert np.allclose(train_tiny(device="cuda", retrain=True).history["training_loss"], expected, rtol=0.02)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_train(project_directory):
    expected = train_tiny(device="cpu").history["training_loss"]
    assert np.allclose(train_tiny(nproc=2, retrain=True).history["training_loss"], expected, rtol=0.1)
