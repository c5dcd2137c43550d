from pathlib import Path

import pytest

from pipeline.config.catalog import build_recipe
from pipeline.config.settings import Settings
from tests.support.helpers import raises_pipeline_error, train_tiny


def test_arguments_override_config_which_overrides_defaults(project_directory):
    Path("c.toml").write_text("recipe = 'small'\nnum_epochs = 7\nbatch_size = 9\n[model]\nhidden = 5\n")
    settings = Settings.resolve({"config": "c.toml", "num_epochs": "2"}).with_defaults({"batch_size": 4, "seed": 3})
    recipe = build_recipe(settings.recipe, settings.get_recipe_overrides())
    assert (recipe.num_epochs, recipe.batch_size, recipe.seed, recipe.sample_fraction) == (2, 9, 3, 0.2)
    assert (recipe.model.hidden, recipe.model.stages) == (5, [[32], [64], [128]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_fraction": 10}, "SAMPLE_FRACTION=10 is not allowed.*less than or equal to 1"),
        ({"learning_rate": "nan"}, "LEARNING_RATE=nan"),
        ({"num_epoch": 3}, "Did you mean NUM_EPOCHS"),
        ({"recipe": "fats"}, "Did you mean fast"),
        ({"augmentation": {"cutot": 3}}, "no setting augmentation.cutot. Did you mean cutout"),
        ({"sample_fraction": "10%"}, "decimal point"),
        ({"model": {"kind": "resnet"}}, "model.kind=resnet is not allowed. Use one of: plain, whitened"),
        ({"model": {"pretrained": False}}, "no setting model.pretrained. Keys here: kind, widths"),
        ({"weight_decay": 0.1}, "Did you mean optimizer.weight_decay"),
        ({"optimizer": "sgd"}, "It is a section"),
        ({"model": {"kind": "plain"}}, "stages is missing"),
        ({"config": "absent.toml"}, "no file absent.toml"),
        ({"config": "solution.csv"}, "not valid TOML"),
        ({"device": "gpu"}, "DEVICE=gpu is not a device"),
        ({"device": "cuda:99"}, "DEVICE=cuda:99 is unusable"),
    ],
)
def test_invalid_setting_error_names_the_remedy(project_directory, settings, message):
    with raises_pipeline_error(message):
        train_tiny(**settings)


@pytest.mark.parametrize("runs", ["a b", "a, b", ["a,b"], ("a", "b")])
def test_runs_accepts_lists_and_separated_strings(runs):
    assert Settings.from_dict({"runs": runs}).runs == ["a", "b"]
