"""Idioms of public CIFAR-10 code, each through training, saving, loading and prediction."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import pipeline
from tests.support.helpers import raises_pipeline_error, train_tiny

SETTINGS = {"num_epochs": 1, "sample_fraction": 0.1, "test_sample_fraction": 0.1, "views": {"count": 1}}


class Network(nn.Module):
    def __init__(self, num_classes, forward_head, **attributes):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(10))
        self.head, self.forward_head = nn.Linear(36, num_classes), forward_head
        for name, create in attributes.items():
            setattr(self, name, create())

    def forward(self, images):
        return self.forward_head(self, self.features(images))


def store_activation(self, features):
    self.last = features
    return self.head(features.flatten(1))


def compute_logits(self, features):
    return self.head(features.flatten(1))


IDIOMS = {
    "view": (lambda self, x: self.head(x.view(len(x), -1)), {}),
    "stored activation": (store_activation, {}),
    "features first": (lambda self, x: (x, compute_logits(self, x)), {}),
    "dict": (lambda self, x: {"features": x, "out": compute_logits(self, x)}, {}),
    "object": (lambda self, x: SimpleNamespace(logits=compute_logits(self, x)), {}),
    "4-d logits": (lambda self, x: compute_logits(self, x)[..., None, None], {}),
    "log-softmax": (lambda self, x: compute_logits(self, x).log_softmax(1), {}),
    "lazy": (lambda self, x: self.head(self.extra(x.flatten(1))), {"extra": lambda: nn.LazyLinear(36)}),
    "conv3d": (lambda self, x: compute_logits(self, self.extra(x[:, None])), {"extra": lambda: nn.Conv3d(1, 1, 1)}),
    "random constant": (lambda self, x: self.head(x.flatten(1) * self.extra), {"extra": lambda: torch.randn(36)}),
    "unpicklable": (compute_logits, {"lock": threading.Lock, "unused": lambda: nn.Linear(2, 2)}),
    "spectral norm": (
        lambda self, x: self.head(self.extra(x.flatten(1))),
        {"extra": lambda: nn.utils.spectral_norm(nn.Linear(36, 36))},
    ),
}


def assert_round_trip(factory):
    run = train_tiny(model_factory=factory, **SETTINGS)
    model = pipeline.load(run, model_factory=factory)
    images = torch.stack([image for image, _ in pipeline.dataset("validation", run=run, transform=model.preprocess)])
    assert np.allclose(model(images).softmax(1).detach(), pipeline.probabilities(run, part="validation"), atol=0.03)
    assert pipeline.predict(run, model_factory=factory, test_sample_fraction=0.1).exists()


@pytest.mark.parametrize("idiom", IDIOMS)
def test_idiom_trains_and_reloads(project_directory, idiom):
    forward_head, attributes = IDIOMS[idiom]
    assert_round_trip(lambda num_classes: Network(num_classes, forward_head, **attributes))


@pytest.mark.slow
def test_torchvision_builder_trains_from_scratch(project_directory):
    assert_round_trip("torchvision.models:shufflenet_v2_x0_5")


def fail_in_training(self, features):
    logits = compute_logits(self, features).sigmoid()
    return logits.mul_(2)


def fail_for_large_batches(self, features):
    assert len(features) < 10, "too many"
    return compute_logits(self, features)


@pytest.mark.parametrize(
    ("forward_head", "attributes", "message"),
    [
        (lambda self, x: compute_logits(self, x).softmax(1), {}, "must return logits"),
        (lambda self, x: (x, x), {}, "no tensor of shape"),
        (fail_in_training, {}, "fails in a training step"),
        (fail_for_large_batches, {}, "raised AssertionError: too many"),
        (
            lambda self, x: compute_logits(self, x * self.extra),
            {"extra": lambda: np.random.default_rng().random()},
            "outside its state_dict",
        ),
    ],
)
def test_unusable_model_fails_before_the_first_epoch(project_directory, capsys, forward_head, attributes, message):
    with raises_pipeline_error(message):
        train_tiny(model_factory=lambda num_classes: Network(num_classes, forward_head, **attributes), **SETTINGS)
    assert "Epoch" not in capsys.readouterr().out
