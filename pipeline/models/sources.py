"""Collecting the source code and configuration values that define a custom model, for its hash."""

import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

MAX_CONFIG_DEPTH = 3
# Their source changes with every release, which must not invalidate a run.
UNHASHED_PACKAGES = {"torch", "torchvision", "timm", "numpy", *sys.stdlib_module_names}


class ConfigValue(str):
    """A `key=value` entry of a config object, as opposed to source code."""


def iter_sources(values: Iterable[object], visited_ids: set[int]) -> Iterator[str]:
    """The source of the user's modules that define `values`; for __main__, of the definitions that they reference."""
    for value in values:
        if isinstance(value, int | float | str):
            yield repr(value)
        elif isinstance(value, tuple | list):
            yield from iter_sources(value, visited_ids)
        elif isinstance(value, partial):
            yield from iter_sources([value.func, value.args, sorted(value.keywords.items())], visited_ids)
        elif (inspect.isfunction(value) or inspect.isclass(value)) and id(value) not in visited_ids:
            visited_ids.add(id(value))
            if value.__module__ in ("__main__", None):
                yield from _iter_main_module_sources(value, visited_ids)
            elif value.__module__.split(".")[0] not in UNHASHED_PACKAGES:
                yield value.__qualname__ + _get_source(sys.modules.get(value.__module__))
                if inspect.isfunction(value):
                    yield from _iter_config_values(inspect.getclosurevars(value).nonlocals)
        elif isinstance(value, dict | Namespace | SimpleNamespace) or is_dataclass(value):
            yield from _iter_config_values(value if isinstance(value, dict) else getattr(value, "__dict__", {}))


def _iter_config_values(config: Mapping[Any, Any], depth: int = 0) -> Iterator[str]:
    """Only scalars, since a dict may also collect activations."""
    for key, value in config.items():
        items = value if isinstance(value, tuple | list) and value else [value]
        if all(isinstance(item, int | float | str) for item in items):
            yield ConfigValue(f"config:{key}={value!r}")
        elif isinstance(value, dict) and depth < MAX_CONFIG_DEPTH:
            yield from _iter_config_values(value, depth + 1)


def _iter_main_module_sources(value: Any, visited_ids: set[int]) -> Iterator[str]:
    if inspect.isclass(value):
        members = [member for name, member in vars(value).items() if callable(member) or not name.startswith("__")]
        yield from iter_sources([value.__bases__, members], visited_ids)
    else:
        closure = inspect.getclosurevars(value)
        yield value.__qualname__ + _get_source(value)
        references = sorted({**closure.globals, **closure.nonlocals}.items())
        yield from iter_sources([value.__defaults__, references], visited_ids)


def _get_source(definition: Any) -> str:
    try:
        return inspect.getsource(definition)
    except (OSError, TypeError):  # defined in the REPL
        return ""
