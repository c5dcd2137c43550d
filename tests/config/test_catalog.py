import pytest

import pipeline
from pipeline.config.catalog import build_recipe, load_named_recipes, load_study_variants
from pipeline.config.settings import Settings
from pipeline.models.plain import build_plain_cnn
from tests.support.helpers import read_weight_bytes

SIZE_OVERRIDES = {"wrn-28-10": {"model": {"depth": 10, "width": 1}}, "resnet18": {"image_size": 8}}
PARAMETER_COUNTS = {"deep-classic": 3_250_122, "small": 356_810, "basic": 586_250, "batchnorm": 1_147_914}

PARAMETER_COUNTS |= {"batchnorm-step": 1_147_914, "starter": 620_362, "pooled": 141_354}


@pytest.mark.parametrize(("name", "count"), PARAMETER_COUNTS.items())
def test_classic_recipes_have_the_published_parameter_counts(name, count):
    network = build_plain_cnn(build_recipe(name, {}).model, 10, (32, 32))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in load_named_recipes() if name not in ("transfer", "best")])
def test_every_recipe_trains(project_directory, name):
    assert name in pipeline.recipes()
    assert len(pipeline.train(name, sample_fraction=0.05, num_epochs=2, **SIZE_OVERRIDES.get(name, {})).history) == 2


def test_default_recipe_uses_dropout_adamw_and_plateau():
    recipe = build_recipe(Settings().recipe, {})
    assert (recipe.model.kind, recipe.optimizer.kind, recipe.schedule.kind) == ("whitened", "adamw", "plateau")
    assert recipe.model.dropout > 0


@pytest.mark.slow
def test_every_technique_changes_a_classic_recipe(project_directory):
    baseline = {
        "recipe": "batchnorm",
        "sample_fraction": 0.1,
        "num_epochs": 2,
        "batch_size": 10,
        "validation_fraction": 0,
    }
    changes = [{"augmentation": {key: value}} for key, value in [("cutout", 8), ("mixup", 0.2), ("cutmix", 1)]]
    changes += [{"optimizer": {"kind": "muon"}}, {"selection": {"keep": 0.5}}, {"weight_average": 0.9}]
    changes += [{"resolutions": [{"until": 0.5, "scale": 0.5}]}, {"label_smoothing": 0.1}, {}]
    assert len({read_weight_bytes(pipeline.train(**baseline, **change)) for change in changes}) == len(changes)


@pytest.mark.parametrize("study", ["ablation", "ladder", "upgrade"])
def test_study_variants_are_distinct_recipes(study):
    variants = [Settings.from_dict(table) for table in load_study_variants(study).values()]
    assert len({build_recipe(v.recipe, v.get_recipe_overrides()).model_dump_json() for v in variants}) == len(variants)
