"""Parsing OVERRIDES: `key=value` pairs with dotted keys and TOML values."""

import re
import tomllib

from pipeline.config.loading import RawConfig, deep_merge, normalize_keys
from pipeline.utils.errors import PipelineError

# A value is a run of plain characters, quoted strings, and arrays or tables nested up to two levels.
_NESTED = r"[\[{](?:[^\[\]{}]|[\[{][^\[\]{}]*[\]}])*[\]}]"
ASSIGNMENT_PATTERN = re.compile(
    rf"""\s*([\w-]+(?:\.[\w-]+){{0,3}})\s*=\s*((?:{_NESTED}|"[^"]*"|'[^']*'|[^\s\[{{"'])+)"""
)


def parse_overrides(text: str) -> RawConfig:
    config: RawConfig = {}
    position, keys = 0, set()
    while text[position:].strip():
        if not (match := ASSIGNMENT_PATTERN.match(text, position)):
            raise PipelineError(
                f"OVERRIDES has {text[position:].strip()[:60]}, which is not key=value. Write it like "
                'OVERRIDES="optimizer.weight_decay=0.1 model.widths=[32,64]".'
            )
        if (key := match[1].lower()) in keys:
            raise PipelineError(f"OVERRIDES sets {key} twice. Remove one.")
        keys.add(key)
        config = _merge_assignment(config, key, _parse_value(match[2].removesuffix(",")))
        position = match.end()
    return config


def nest_dotted_keys(values: RawConfig) -> RawConfig:
    config: RawConfig = {}
    for key, value in values.items():
        config = _merge_assignment(config, key, value)
    return config


def _merge_assignment(config: RawConfig, dotted_key: str, value: object) -> RawConfig:
    *parents, name = dotted_key.split(".")
    assignment: RawConfig = {name: value}
    for parent in reversed(parents):
        assignment = {parent: assignment}
    return deep_merge(config, normalize_keys(assignment))


def _parse_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text  # an unquoted string; the schema rejects it where another type is required
