import shutil
from unittest.mock import Mock

import pytest
import torch
from torch.nn import functional

import pipeline
from pipeline.config.recipe import TimmModelConfig
from pipeline.models.pretrained import build_timm_model, get_backbone_statistics
from pipeline.training.trainer import Trainer
from tests.support.helpers import read_weight_bytes


@pytest.mark.slow
def test_timm_run_resumes_and_predicts_without_its_backbone_files(project_directory, monkeypatch):
    timm = pytest.importorskip("timm")
    timm.models._hub.save_for_hf(
        timm.create_model("test_vit", img_size=32), project_directory / "backbone", safe_serialization=True
    )
    settings = {"recipe": "transfer", "model": {"backbone": "backbone", "size": 32}, "num_epochs": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "evaluate", Mock(side_effect=KeyboardInterrupt))
        pipeline.train(**settings)
    run = pipeline.train(**settings)
    assert read_weight_bytes(run) == read_weight_bytes(pipeline.train(**settings, retrain=True))
    shutil.rmtree("backbone")
    assert run.metadata.outside_data
    assert pipeline.probabilities(run).shape == (120, 10)


@pytest.mark.parametrize("architecture", ["repvit_m0_9", "deit_tiny_distilled_patch16_224"])
def test_new_head_starts_at_zero_and_receives_gradients(architecture):
    pytest.importorskip("timm")
    config = TimmModelConfig(kind="pretrained", backbone=architecture, size=64)
    network = build_timm_model(config, 3, architecture, None)
    logits = network(torch.rand(4, 3, 32, 32))
    functional.cross_entropy(logits, torch.tensor([0, 1, 2, 0])).backward()
    assert not logits.any()
    assert any(p.grad.abs().sum() > 0 for p in network.parameters() if p.ndim == 2 and len(p) == 3)


@pytest.mark.slow
def test_local_backbone_keeps_its_arguments_and_statistics(project_directory):
    timm = pytest.importorskip("timm")
    backbone = timm.create_model("test_vit", img_size=32, depth=1)
    backbone.pretrained_cfg |= {"mean": (0.1, 0.2, 0.3), "std": (0.4, 0.5, 0.6)}
    timm.models._hub.save_for_hf(backbone, "backbone", model_args={"depth": 1}, safe_serialization=True)
    settings = {"model": {"backbone": "backbone", "size": 32}, "sample_fraction": 0.1}
    run = pipeline.train("transfer", **settings)
    assert run.recipe.normalization.deviation == (0.4, 0.5, 0.6)
    assert pipeline.train("transfer", **settings, normalization={"mean": [0, 0, 0]}).recipe.normalization.mean == (
        0,
        0,
        0,
    )
    shutil.rmtree("backbone")
    assert len(pipeline.load(run).network.backbone.blocks) == 1


@pytest.mark.slow
def test_statistics_come_from_timms_registry():
    pytest.importorskip("timm")
    config = TimmModelConfig(kind="pretrained", backbone="vit_tiny_patch16_224.augreg_in21k", size=32)
    assert get_backbone_statistics(config) == {"mean": (0.5, 0.5, 0.5), "deviation": (0.5, 0.5, 0.5)}
