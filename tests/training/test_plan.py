from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.catalog import build_recipe
from pipeline.training.plan import create_plan


@given(st.integers(2, 60_000), st.integers(2, 2000), st.integers(1, 30), st.sampled_from(["fast", "deep", "basic"]))
def test_plan_starts_with_every_image_and_ends_at_full_resolution(image_count, batch_size, epoch_count, recipe_name):
    plan = create_plan(build_recipe(recipe_name, {"batch_size": batch_size}), image_count, epoch_count)
    assert (len(plan), plan[0].images, plan[-1].scale) == (epoch_count, image_count, 1)
    assert all(2 <= epoch.images / epoch.steps <= max(batch_size, 3) for epoch in plan)
    assert [epoch.scale for epoch in plan] == sorted(epoch.scale for epoch in plan)
