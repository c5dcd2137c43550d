"""The ranges that tune searches, by dotted recipe key."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.config.catalog import CATALOG_DIRECTORY
from pipeline.config.loading import RawConfig, deep_merge, flatten_config, normalize_keys, read_toml
from pipeline.config.recipe import ConfigSection, Recipe
from pipeline.utils.errors import PipelineError

# Changing these would make the trials' validation scores incomparable, or bias them.
FIXED_KEYS = ("sample_fraction", "validation_fraction", "split_seed", "folds", "metric", "seed", "image_size")


class Range(ConfigSection):
    """With `relative`, the bounds are multiples of the recipe's value."""

    low: float
    high: float
    log: bool = False
    relative: bool = False
    is_integer: bool = False


SearchSpace = dict[str, Range | list[Any]]


def load_search_space(path: Path | None, recipe: Recipe) -> SearchSpace:
    if path:
        config = normalize_keys(read_toml(path))
    else:
        defaults = read_toml(CATALOG_DIRECTORY / "search_spaces.toml")
        config = deep_merge(defaults["common"], defaults[recipe.optimizer.kind])
    current_values = dict(flatten_config(recipe.model_dump()))
    space = {
        key: _parse_dimension(key, value, current_values.get(key), path) for key, value in _iter_dimensions(config)
    }
    if not space or (fixed_keys := [key for key in space if key in FIXED_KEYS]):
        cause = f"{fixed_keys[0]} is the same for every trial" if space else "it has no keys"
        raise PipelineError(f"SEARCH_SPACE={path} is invalid: {cause}. See docs/tuning.md.")
    return space


def _list_integer_keys() -> set[str]:
    schema = Recipe.model_json_schema()
    fields = (item for section in (schema, *schema["$defs"].values()) for item in section["properties"].items())
    return {name for name, field in fields if field.get("type") == "integer"}


def _iter_dimensions(config: RawConfig, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        is_section = isinstance(value, dict) and not {"low", "high"} & set(value)
        yield from _iter_dimensions(value, f"{prefix}{key}.") if is_section else [(prefix + key, value)]


def _parse_dimension(key: str, value: Any, current_value: Any, path: Path | None) -> Range | list[Any]:
    if isinstance(value, list) and value:
        return value
    try:
        bounds = Range.model_validate(value)
        scale = current_value if bounds.relative else 1
        low, high = bounds.low * scale, bounds.high * scale
    except (ValidationError, TypeError):
        low = high = 0
    if not low < high or (bounds.log and low <= 0):
        raise PipelineError(
            f"{path}: {key} = {value} is not a valid range. Write a list of choices, or {{ low = 0.001, high = 0.1, "
            "log = true }, with low below high, and above 0 for log."
        )
    is_integer = key.rpartition(".")[2] in _list_integer_keys()
    return Range(low=max(low, 2) if key == "batch_size" else low, high=high, log=bounds.log, is_integer=is_integer)
