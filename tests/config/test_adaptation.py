import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.adaptation import compute_adaptations
from pipeline.config.catalog import build_recipe


@pytest.mark.parametrize("name", ["deep", "fast", "best", "transfer"])
def test_cifar_10_needs_no_adaptation(name):
    assert compute_adaptations(build_recipe(name, {}), (32, 32), 10, 50_000) == {}


@given(st.integers(4, 512), st.integers(2, 1000), st.integers(4, 10**6), st.sampled_from(["deep", "transfer"]))
def test_adapted_recipe_is_valid(side_length, num_classes, image_count, name):
    recipe = build_recipe(
        name, compute_adaptations(build_recipe(name, {}), (side_length,) * 2, num_classes, image_count)
    )
    assert recipe.augmentation.cutout < side_length
    if name == "deep":
        assert side_length / recipe.model.stem_stride / 2 ** len(recipe.model.widths) < 6
