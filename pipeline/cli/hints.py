"""The next-step hint, in the syntax of the interface in use."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from pipeline.config.recipe import Hyperparameters

CommandFormatter = Callable[[str, Mapping[str, str]], str]
TRAINING_SETTINGS = {
    *Hyperparameters.model_fields,
    "recipe",
    "start_from",
    "repeats",
    "name",
    "overrides",
    "image_size",
}
SINGLE_COMMAND_SETTINGS = {"run", "runs", "rule", "study", "retrain", "submission", "images", "test_sample_fraction"}
SINGLE_COMMAND_SETTINGS |= {"trials", "search_space", "prune"}


def format_make_command(command_names: str, values: Mapping[str, str]) -> str:
    return " ".join(["make", command_names, *(f"{key.upper()}={value}" for key, value in values.items())])


def format_cli_command(command_names: str, values: Mapping[str, str]) -> str:
    flags = "".join(f" --{key.replace('_', '-')}={value}" for key, value in values.items())
    return " && ".join(f"cifar-pipeline {name}{flags}" for name in command_names.split())


def collect_hint_values(
    command_names: str, arguments: Mapping[str, object], next_settings: Mapping[str, object]
) -> dict[str, str]:
    """The shell-quoted `arguments` that the next command needs to find the same data, runs and model."""
    excluded_keys = SINGLE_COMMAND_SETTINGS | (set() if command_names == "train" else TRAINING_SETTINGS)
    if "layout." in str(arguments.get("overrides")):
        excluded_keys -= {"overrides"}
    values = {key: value for key, value in arguments.items() if key not in excluded_keys and value is not None}
    # A generated CONFIG sets its own paths.
    values = dict(next_settings) if "config" in next_settings else values | dict(next_settings)
    return {
        key: shlex.quote(value.as_posix() if isinstance(value, Path) else str(value)) for key, value in values.items()
    }
