import pytest
import torch

from pipeline.config.catalog import build_recipe
from pipeline.models.build import build_model


@pytest.mark.parametrize(("name", "parameter_count"), [("resnet18", 11_173_962), ("wrn-28-10", 36_479_194)])
def test_recipes_have_the_published_parameter_counts(name, parameter_count):
    with torch.device("meta"):
        network = build_model(build_recipe(name, {}).model, 10, (32, 32))
        assert network(torch.empty(2, 3, 32, 32)).shape == (2, 10)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameter_count
