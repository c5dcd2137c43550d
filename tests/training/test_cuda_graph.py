from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn

from pipeline.config.recipe import OptimizerConfig, WarmupDecayConfig
from pipeline.training.cuda_graph import GraphedStep
from pipeline.training.lr_schedulers import LRScheduler
from pipeline.training.optimizers import build_optimizer
from pipeline.training.trainer import Trainer
from tests.support.helpers import CPU, read_weight_bytes, train_tiny


def record_on_cpu(function):
    """Like a CUDA graph: recording executes nothing, and each replay overwrites one output tensor."""
    output = torch.empty(0)
    return lambda: output.resize_as_(result := function()).copy_(result), output


@pytest.mark.parametrize("recipe", ["deep", "fast"])
def test_replayed_steps_equal_eager_steps(project_directory, monkeypatch, recipe):
    expected, recorder = train_tiny(recipe=recipe, batch_size=21, device="cpu"), Mock(side_effect=record_on_cpu)
    initialize = Trainer.__init__

    def initialize_with_graphs(trainer, *arguments):
        initialize(trainer, *arguments)
        trainer._run_step = GraphedStep(trainer.train_step, recorder)

    monkeypatch.setattr(Trainer, "__init__", initialize_with_graphs)
    actual = train_tiny(recipe=recipe, batch_size=21, device="cpu", retrain=True)
    assert read_weight_bytes(actual) == read_weight_bytes(expected)
    assert actual.history["training_loss"].equals(expected.history["training_loss"])
    assert 1 <= recorder.call_count <= 4


@pytest.mark.parametrize("kind", ["adamw", "sgd", "muon"])
def test_step_reads_the_schedule_only_from_persistent_tensors(kind):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(4, 2))
    optimizer = build_optimizer(model, OptimizerConfig(kind=kind), 0.1, torch.float32)
    scheduler = LRScheduler(WarmupDecayConfig(kind="linear"), optimizer, CPU.device)
    tensors = [group["lr"] for group in optimizer.param_groups]
    scheduler.step(0.75, 0)
    assert [float(tensor) for tensor in tensors] == pytest.approx([0.025] * 3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("recipe", ["deep", "fast"])
def test_cuda_graphs_match_eager_training(project_directory, monkeypatch, recipe):
    settings = {"recipe": recipe, "device": "cuda", "model": {"widths": [16, 32], "dropout": 0}}
    expected = train_tiny(**settings, cuda_graphs=False).history
    actual = train_tiny(**settings, cuda_graphs=True, retrain=True).history
    assert np.allclose(actual["training_loss"], expected["training_loss"], rtol=0.03)
