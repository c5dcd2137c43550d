"""Reading, merging and validating nested configuration."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pipeline.config.layout import LayoutConfig
from pipeline.config.recipe import SECTION_NAMES, Recipe
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError, format_suggestion
from pipeline.utils.files import read_text

RawConfig = dict[str, Any]
Schema = TypeVar("Schema", bound=BaseModel)
CASE_INSENSITIVE_VALUE_KEYS = ("kind", "flip", "padding")


def read_toml(path: Path) -> RawConfig:
    lines = read_text(path, limits.MAX_TOML_BYTES).splitlines()
    depth_error = PipelineError(
        f"{path} exceeds the nesting limit of {limits.MAX_TOML_DEPTH} levels. Check that it is the intended file."
    )
    if any(line.count(".") > limits.MAX_TOML_DEPTH for line in lines if not line.lstrip().startswith("#")):
        raise depth_error  # tomllib's memory is quadratic in the length of a dotted key
    try:
        config = tomllib.loads("\n".join(lines))
    except RecursionError as error:
        raise depth_error from error
    except tomllib.TOMLDecodeError as error:
        raise PipelineError(
            f"{path} is not valid TOML: {error}. Write lines like num_epochs = 3 or input_dir = 'C:\\data', "
            "with a decimal point in numbers and straight single quotes around strings."
        ) from error
    if not _is_within_depth(config, limits.MAX_TOML_DEPTH):
        raise depth_error
    return config


def _is_within_depth(value: object, max_depth: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max_depth >= 0 and all(_is_within_depth(child, max_depth - 1) for child in children)


def normalize_keys(config: Mapping[str, Any]) -> RawConfig:
    """Lower-case keys and enum values, so that NUM_EPOCHS and num-epochs both become num_epochs."""
    normalized: RawConfig = {}
    for raw_key, value in config.items():
        key = raw_key.strip().lower().replace("-", "_")
        if key in normalized:
            raise PipelineError(f"{raw_key} is set twice. Remove one.")
        if isinstance(value, Mapping):
            value = normalize_keys(value)
        elif isinstance(value, list):
            value = [normalize_keys(item) if isinstance(item, Mapping) else item for item in value]
        elif isinstance(value, str) and key in CASE_INSENSITIVE_VALUE_KEYS:
            value = value.strip().lower()
        normalized[key] = value
    return normalized


def deep_merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> RawConfig:
    """Merge key by key, except that a section with a different `kind` replaces the base section."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(current := merged.get(key), dict) and isinstance(value, dict):
            has_different_kind = "kind" in current and value.get("kind") not in (None, current["kind"])
            value = value if has_different_kind else deep_merge(current, value)
        merged[key] = value
    return merged


def flatten_config(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf value, with its dotted key."""
    for key, value in config.items():
        yield from flatten_config(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def validate_config(schema: type[Schema], config: Mapping[str, Any]) -> Schema:
    try:
        return schema.model_validate(config)
    except ValidationError as error:
        raise PipelineError(_format_validation_error(schema, config, error.errors()[0])) from error


def _format_validation_error(schema: type[BaseModel], config: Mapping[str, Any], detail: Mapping[str, Any]) -> str:
    path = [str(segment) for segment in detail["loc"]]
    section = config.get(path[0]) if path else None
    kind = section.get("kind") if isinstance(section, Mapping) else None
    if len(path) > 1 and path[1] == kind:  # pydantic inserts the tag of a discriminated union
        del path[1]
    # pydantic also appends the member types of a plain union.
    path = path[: 2 if isinstance(section, Mapping) else 1] if not isinstance(section, list) else path
    name = path[0].upper() if len(path) == 1 and not isinstance(section, Mapping) else ".".join(path)
    match detail["type"]:
        case "extra_forbidden" if len(path) > 1:
            keys = _list_section_keys(path[0], kind)
            return f"There is no setting {name}.{format_suggestion(path[-1], keys)} Keys here: {', '.join(keys)}."
        case "extra_forbidden":
            if sections := [section for section in SECTION_NAMES if path[0] in _list_section_keys(section, None)]:
                return f"There is no setting {name}. Did you mean {sections[0]}.{path[0]}? Set it with OVERRIDES."
            suggestion = format_suggestion(path[0], map(str.upper, [*schema.model_fields, *SECTION_NAMES]))
            return f"There is no setting {name}.{suggestion} See docs/settings.md."
        case "missing":
            return f"{name} is missing. Add it; see docs/recipes.md."
        case "union_tag_invalid":
            kinds = detail["ctx"]["expected_tags"].replace("'", "").removesuffix(", own")
            return f"{name}.kind={kind} is not allowed. Use one of: {kinds}."
        case "float_parsing":
            constraint = "Write a number with a decimal point, such as 0.1"
        case "model_type" | "model_attributes_type":
            constraint = f"It is a section, so write {path[0]} = {{ key = value }}; see docs/recipes.md"
        case _:
            constraint = detail["msg"].replace("Input", "It", 1)
    return f"{name}={detail['input']} is not allowed. {constraint}."


def _list_section_keys(section_name: str, kind: str | None) -> list[str]:
    """The keys of a recipe section, for one `kind` or for all."""
    annotation = LayoutConfig if section_name == "layout" else Recipe.model_fields[section_name].annotation
    schemas: list[Any] = [item for item in get_args(annotation) or [annotation] if hasattr(item, "model_fields")]
    if kind and len(schemas) > 1:
        schemas = [schema for schema in schemas if kind in get_args(schema.model_fields["kind"].annotation)]
    return list(dict.fromkeys(key for schema in schemas for key in schema.model_fields))


def expand_home_directory(path: str | Path) -> Path:
    """Unlike Path.expanduser, this accepts a path such as ~data, where no user has that name."""
    return Path(os.path.expanduser(path))
