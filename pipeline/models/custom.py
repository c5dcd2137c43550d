"""Custom models. A factory is imported only when the user names it; a run stores only a hash of its source."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn

from pipeline.config.recipe import CustomModelConfig
from pipeline.models.sources import ConfigValue, iter_sources
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_parts

CLASS_COUNT_PATTERN = re.compile(
    r"(?i)(num?|nb?|out(put)?)_?(class|label|categorie|output)e?s?|class(es|_?(count|num))|[nk]"
)
# Constructor arguments of torch's layers that are stable between releases.
STRUCTURE_ATTRIBUTES = (
    *("in_channels", "out_channels", "in_features", "out_features", "kernel_size", "stride", "padding", "dilation"),
    *("groups", "output_size", "scale_factor", "num_heads", "p", "eps", "momentum", "negative_slope", "dim"),
)


def import_model_factory(factory: str | Callable[..., Any]) -> Callable[..., Any]:
    if callable(factory):
        return factory
    if str(Path.cwd()) not in sys.path:  # an installed entry point does not add it
        sys.path.append(str(Path.cwd()))
    module_name, _, function_name = factory.rpartition(":" if ":" in factory else ".")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module_name.removesuffix(".py")), function_name)
    except Exception as error:  # the user's module can raise anything
        raise PipelineError(
            f"MODEL_FACTORY={factory} could not be imported ({type(error).__name__}: {error}). "
            "Write it as module:function, as in my_model:build for a file my_model.py in the current directory."
        ) from error
    return function


def call_model_factory(factory: Callable[..., Any], num_classes: int, is_format_1: bool = False) -> "nn.Module":
    """Pass `num_classes` by keyword or by position, if the signature of `factory` accepts it."""
    from torch import nn

    try:
        parameters = list(inspect.signature(factory).parameters.values())
        positional_parameters = [
            p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD, p.VAR_POSITIONAL)
        ]
        class_count_parameters = [
            p for p in parameters if p.kind != p.POSITIONAL_ONLY and CLASS_COUNT_PATTERN.fullmatch(p.name)
        ]
        class_count_parameters.sort(key=lambda p: p.default is not p.empty)
        required = [
            p
            for p in positional_parameters
            if p.default is p.empty and not (class_count_parameters and p.kind == p.VAR_POSITIONAL)
        ]
        # A run of format 1 was built with a positional argument, whatever the signature.
        if is_format_1 or (
            required
            and (not class_count_parameters or class_count_parameters[0].default is not class_count_parameters[0].empty)
        ):
            network = factory(num_classes)
        elif class_count_parameters:
            network = factory(**{class_count_parameters[0].name: num_classes})
        elif any(p.kind == p.VAR_KEYWORD for p in parameters):  # as torchvision's and timm's builders have
            network = factory(num_classes=num_classes)
        else:
            network = factory()
    except Exception as error:  # the user's code can raise anything
        raise PipelineError(
            f"MODEL_FACTORY must take the number of classes and return an nn.Module ({type(error).__name__}: {error})."
        ) from error
    if not isinstance(network, nn.Module):
        raise PipelineError(f"MODEL_FACTORY must return an nn.Module, but it returned a {type(network).__name__}.")
    return network.cpu()  # a factory may return a module, or reuse a layer, that is on a GPU


def hash_model_factory(factory: Callable[..., Any], is_format_1: bool = False) -> CustomModelConfig:
    """Hash the factory's network, the source of the factory and of the user's layers, and their config objects."""
    from torch.nn.parameter import is_lazy

    from pipeline.utils.seeding import preserve_random_state

    with preserve_random_state():
        network = call_model_factory(factory, 2, is_format_1)
    layer_types = dict.fromkeys(type(layer) for layer in network.modules())
    sources = list(iter_sources([factory, type(factory), *layer_types], set()))
    sources = [source for source in sources if not (is_format_1 and isinstance(source, ConfigValue))]
    shapes = [parameter.shape for parameter in network.parameters() if not is_lazy(parameter)]
    layers = [
        (name, type(layer).__name__, [vars(layer).get(key) for key in STRUCTURE_ATTRIBUTES])
        for name, layer in network.named_modules()
    ]
    return CustomModelConfig(
        kind="own",
        source=hash_parts(_remove_addresses(repr(network)), *sources),
        structure=hash_parts(_remove_addresses(repr(layers)), repr(list(map(tuple, shapes))), *sources),
    )


def _remove_addresses(text: str) -> str:
    """The repr of a function attribute has a memory address, which differs between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def is_same_factory(factory: Callable[..., Any] | None, config: CustomModelConfig) -> bool:
    current = hash_model_factory(factory, config.is_format_1) if factory else None
    return current is not None and (current.source == config.source or current.structure == config.structure)


def verify_model_factory(factory: Callable[..., Any] | None, config: CustomModelConfig) -> Callable[..., Any]:
    """Return `factory` if it is the one that `config` was hashed from."""
    if factory is None:
        raise PipelineError("This run has a custom model, and runs store no code. Set MODEL_FACTORY again.")
    if not is_same_factory(factory, config):
        raise PipelineError("MODEL_FACTORY has changed since this run was trained. Restore it, or train again.")
    return factory
