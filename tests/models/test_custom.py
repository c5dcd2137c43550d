import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import pipeline
from pipeline.models.build import build_model
from pipeline.models.custom import call_model_factory, hash_model_factory, is_same_factory
from tests.support.helpers import raises_pipeline_error, train_tiny

CUSTOM_MODEL_SOURCE = """
from torch import nn

def build(classes):
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, classes))

def build_model_with_extra_outputs(classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(3072, 77))
"""


@pytest.fixture
def custom_model(project_directory, monkeypatch):
    path = project_directory / "custom_model.py"
    path.write_text(CUSTOM_MODEL_SOURCE)
    monkeypatch.syspath_prepend(project_directory)
    monkeypatch.delitem(sys.modules, "custom_model", raising=False)
    return path


SCRIPT = """
from functools import partial
from torch import nn
from pipeline.models.custom import hash_model_factory
GAIN = 11
def helper(x): return x * 22 * GAIN
class Net(nn.Linear):
    def __init__(self, classes, shift):
        super().__init__(3, classes)
        self.scale, self.shift = 33, shift
    def forward(self, x): return helper(x) * self.scale
factory = partial(Net, shift=44)
note = 55
"""

CALLABLE_OBJECT_SOURCE = "class Builder:\n    def __call__(self, classes): return Net(classes, 44)\nfactory = Builder()"


def test_factory_is_required_and_verified_for_prediction(custom_model):
    run = train_tiny(model_factory="custom_model:build")
    assert run.result.parameter_count == 314
    assert "custom_model" not in (run.folder / "run.json").read_text()
    with raises_pipeline_error("Set MODEL_FACTORY again"):
        pipeline.predict()
    assert pipeline.predict(model_factory="custom_model:build").exists()
    custom_model.write_text(CUSTOM_MODEL_SOURCE + "# changed\n")
    with raises_pipeline_error("has changed"):
        pipeline.load(run, model_factory="custom_model:build")
    assert train_tiny(model_factory="custom_model:build").name != run.name


def test_factory_never_selects_a_run_without_a_custom_model(custom_model):
    train_tiny(model_factory="custom_model:build")
    train_tiny()
    with raises_pipeline_error("No run matches"):
        pipeline.predict(model_factory="custom_model:build")


@pytest.mark.parametrize("is_callable_object", [False, True])
def test_main_module_factory_hash_covers_referenced_code(tmp_path, is_callable_object):
    script = (
        SCRIPT.replace("factory = partial(Net, shift=44)", CALLABLE_OBJECT_SOURCE) if is_callable_object else SCRIPT
    )

    def hash_script(code):
        path = tmp_path / f"cell{len(list(tmp_path.iterdir()))}.py"
        path.write_text(code)
        namespace = {"__name__": "__main__"}
        exec(compile(code, path, "exec"), namespace)
        return namespace["hash_model_factory"](namespace["factory"])

    changed = [
        hash_script(script.replace(number, "7")) != hash_script(script) for number in ("11", "22", "33", "44", "55")
    ]
    assert changed == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        ("custom_model:build_model_with_extra_outputs", "shape"),
        ("custom_model:absent", "could not be imported"),
        ("math:sqrt", "nn.Module"),
    ],
)
def test_invalid_factory_raises(custom_model, factory, message):
    with raises_pipeline_error(message):
        train_tiny(model_factory=factory)
    assert not list(Path("working/runs").glob("deep-*"))


def test_fixed_size_model_trains_in_the_default_recipe(project_directory):
    run = train_tiny(
        num_epochs=3, model_factory=lambda n: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, n))
    )
    assert [epoch.scale for epoch in run.metadata.plan] == [1, 1, 1]


def test_run_is_reused_after_a_change_of_torchs_repr(custom_model, monkeypatch):
    run = train_tiny(model_factory="custom_model:build")
    monkeypatch.setattr(nn.Conv2d, "extra_repr", lambda _: "another release")
    assert pipeline.predict(model_factory="custom_model:build").exists()
    assert train_tiny(model_factory="custom_model:build").name == run.name


@pytest.mark.parametrize(
    "factory",
    [
        lambda size: nn.Linear(4, size),
        lambda size, k=4: nn.Linear(k, size),
        lambda *arguments, num_classes=3: nn.Linear(4, num_classes),
        lambda width=4, num_classes=1000: nn.Linear(width, num_classes),
        lambda *, weights=None, **options: nn.Linear(4, options["num_classes"]),
        lambda width=4: nn.Linear(width, 10),
        lambda: nn.Linear(4, 10),
    ],
)
def test_class_count_is_passed_according_to_the_signature(factory):
    assert call_model_factory(factory, 10).weight.shape == (10, 4)


def test_hash_covers_a_notebooks_config_dict():
    namespace = {"__name__": "__main__", "nn": nn, "CONFIG": {"model": {"gain": 1}}}
    exec("def build(n):\n    return nn.Linear(1, n).requires_grad_(CONFIG['model']['gain'] > 0)", namespace)
    stored = hash_model_factory(namespace["build"])
    assert is_same_factory(namespace["build"], stored)
    namespace["CONFIG"]["model"]["gain"] = 2
    assert not is_same_factory(namespace["build"], stored)


def test_format_1_factory_receives_a_positional_class_count():
    def build(c=10):
        return nn.Linear(4, c)

    stored = hash_model_factory(build, is_format_1=True).model_copy(update={"structure": ""})
    assert build_model(stored, 7, (2, 2), build).out_features == 7


class RandomProjection(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.register_buffer("projection", torch.randn(3, 8), persistent=False)
        self.head = nn.Linear(8, num_classes)

    def forward(self, images):
        return self.head(images.mean((2, 3)) @ self.projection).squeeze()


def test_start_from_keeps_random_buffers_and_a_squeezed_batch_keeps_its_shape(project_directory):
    parent = train_tiny(model_factory=RandomProjection, seed=7)
    child = train_tiny(model_factory=RandomProjection, seed=8, start_from=parent.name)
    expected, actual = (pipeline.load(run, model_factory=RandomProjection) for run in (parent, child))
    assert torch.equal(actual.network.projection, expected.network.projection)
    assert actual(torch.zeros(1, 3, 32, 32)).shape == (1, 10)


@pytest.mark.slow
def test_model_that_requires_state_dict_versions_trains_and_loads(project_directory):
    settings = {"model_factory": "torchvision.models:mnasnet0_5", "sample_fraction": 0.1, "num_epochs": 1}
    assert pipeline.load(train_tiny(**settings), **settings)(torch.zeros(2, 3, 32, 32)).shape == (2, 10)
