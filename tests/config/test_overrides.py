import pytest

from pipeline.config.overrides import parse_overrides
from pipeline.config.settings import Settings
from tests.support.helpers import raises_pipeline_error, train_tiny


def test_values_are_parsed_as_toml():
    text = "optimizer.weight_decay=0.1, Schedule.Kind=Cosine model.stages = [[8, 8], [16]]"
    text += " resolutions=[{until=0.5, scale=0.5}]"
    assert parse_overrides(text) == {
        "optimizer": {"weight_decay": 0.1},
        "schedule": {"kind": "cosine"},
        "model": {"stages": [[8, 8], [16]]},
        "resolutions": [{"until": 0.5, "scale": 0.5}],
    }


def test_overrides_describe_the_same_run_as_sections(project_directory):
    run = train_tiny(optimizer={"weight_decay": 0.1}, augmentation={"cutout": 8})
    assert train_tiny(overrides="optimizer.weight_decay=0.1 augmentation.cutout=8").name == run.name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("augmentation.cutot=8", "Did you mean cutout"),
        ("augmentation.cutout=-1", "cutout=-1 is not allowed"),
        ("optimizer.weight_decay=0,1", "decimal point"),
        ("cutout", "not key=value"),
        ("model.widths=[8", "not key=value"),
        ("seed=1 seed=2", "twice"),
        ("num_epochs=1", "both directly and in OVERRIDES"),
    ],
)
def test_invalid_overrides_raise(project_directory, text, message):
    with raises_pipeline_error(message):
        train_tiny(overrides=text)


def test_typed_overrides_take_precedence_over_those_in_config(tmp_path):
    (tmp_path / "c.toml").write_text('overrides = "optimizer.weight_decay=0.1 seed=1"')
    settings = Settings.resolve({"config": tmp_path / "c.toml", "overrides": "optimizer.weight_decay=0.2", "seed": 2})
    assert (settings.sections["optimizer"], settings.seed) == ({"weight_decay": 0.2}, 2)


def test_numeric_class_and_unknown_home_directory_are_valid():
    settings = Settings.resolve({"overrides": "layout.positive_class=0 input_dir=~no-such-user"})
    assert (settings.layout.positive_class, settings.input_dir.name) == ("0", "~no-such-user")
