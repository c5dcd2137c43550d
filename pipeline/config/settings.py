"""Every setting, defined once. Flags, TOML keys, Make variables and the documented table derive from it."""

import contextlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from pipeline.config.layout import LayoutConfig
from pipeline.config.loading import (
    RawConfig,
    deep_merge,
    expand_home_directory,
    normalize_keys,
    read_toml,
    validate_config,
)
from pipeline.config.overrides import parse_overrides
from pipeline.config.recipe import SECTION_NAMES, Hyperparameters, MetricName
from pipeline.utils.errors import PipelineError

ExpandedPath = Annotated[Path, AfterValidator(expand_home_directory)]
LowerCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
PATH_SETTINGS = (
    "input_dir",
    "working_dir",
    "submissions_dir",
    "solution",
    "submission",
    "images",
    "cifar_dir",
    "search_space",
)


MetricSpelling = BeforeValidator(
    lambda value: re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value
)


def _split_names(value: Any) -> list[str]:
    """Accept a list, or a string separated by commas or spaces."""
    return " ".join(map(str, value if isinstance(value, list | tuple) else [value])).replace(",", " ").split()


class Settings(Hyperparameters):
    recipe: Annotated[str, LowerCase] = Field("deep", description="The recipe to train; `recipes` lists them.")
    model_factory: str | Callable[..., Any] | None = Field(
        None, description="A custom model, as module:function. The function receives the number of classes."
    )
    overrides: str | None = Field(
        None,
        max_length=100_000,
        description='Any recipe or layout keys, as in "optimizer.weight_decay=0.1 views.count=2".',
    )
    image_size: int | None = Field(
        None,
        ge=4,
        le=512,
        description="Side length that images are resized to; by default, from the data and hardware.",
    )
    metric: Annotated[MetricName | None, MetricSpelling] = Field(
        None, description=f"{', '.join(get_args(MetricName))}; by default, the competition's."
    )
    tensorboard: bool = Field(False, description="Write TensorBoard event files into the run directory.")
    start_from: str | None = Field(None, description="A run whose weights initialise training.")
    name: str | None = Field(None, description="Name of the run that train, blend or refit creates.")
    retrain: bool = Field(False, description="Train from scratch although a finished run matches, which is kept.")

    run: str | None = Field(None, description="The run to use; `top` is the best by validation.")
    runs: Annotated[list[str], BeforeValidator(_split_names)] = Field([], description="The runs to compare or blend.")
    rule: Annotated[Literal["mean", "fitted", "cascade"], LowerCase] = Field(
        "mean", description="How blend combines runs: mean, fitted (weights) or cascade (faster run first)."
    )
    study: str = Field("ablation", description="ablation, ladder, upgrade, or a TOML file of variants.")
    repeats: int = Field(1, ge=1, le=100, description="Number of seeds: train averages them, a study compares them.")
    trials: int | None = Field(None, ge=2, le=10_000, description="Number of trials of tune; 20 unless MINUTES is set.")
    search_space: ExpandedPath | None = Field(None, description="A TOML file of the ranges that tune searches.")
    prune: bool = Field(True, description="Let tune stop unpromising trials early; 0 trains each in full.")
    test_sample_fraction: float = Field(
        1.0, gt=0, le=1, description="Fraction of the test images to predict; below 1 writes a preview."
    )

    input_dir: ExpandedPath = Field(Path("input"), description="The competition's files. Only download writes here.")
    working_dir: ExpandedPath = Field(Path("working"), description="Directory for runs and caches.")
    submissions_dir: ExpandedPath = Field(Path("submissions"), description="Directory for submissions.")
    submission: ExpandedPath | None = Field(None, description="The file to check, score or submit, if not the latest.")
    solution: ExpandedPath | None = Field(None, description="An answer key: a table of test ids and labels.")
    images: ExpandedPath | None = Field(None, description="An image, or a directory of images, to classify.")
    cifar_dir: ExpandedPath | None = Field(None, description="A copy of torchvision's CIFAR-10, for practice.")
    competition: str = Field(
        "cifar-10",
        pattern=r"^\w[\w-]*$",
        description="The competition's name on Kaggle; the name of its zip overrides the default.",
    )
    label_matching: Annotated[Literal["auto", "exact", "ignore-case"], LowerCase] = Field(
        "auto", description="auto rejects probable typos; exact and ignore-case accept every label as a class."
    )
    allow_unlabelled: bool = Field(False, description="Train although many training images have no label.")
    config: ExpandedPath | None = Field(None, description="A TOML file of settings and recipe sections.")

    device: Annotated[str, LowerCase] = Field("auto", description="auto, cpu, mps, cuda or cuda:N.")
    backend: Annotated[Literal["auto", "torch", "int8"], LowerCase] = Field(
        "auto", description="For predict on a CPU: torch or int8. auto uses int8 if it agrees with torch and is faster."
    )
    cuda_graphs: bool = Field(False, description="Replay the training step from CUDA graphs, for built-in models.")
    num_workers: int | None = Field(
        None, ge=0, le=64, description="DataLoader workers that decode images; by default, chosen from cores and data."
    )
    nproc: int = Field(1, ge=1, le=64, description="Processes for distributed training and prediction, one per GPU.")

    layout: LayoutConfig = Field(default_factory=LayoutConfig)
    sections: RawConfig = Field({}, description="Overrides of recipe sections, from CONFIG or Python.")

    @classmethod
    def resolve(cls, overrides: RawConfig, ignored_file_keys: tuple[str, ...] = ()) -> "Settings":
        """`overrides` merged over the CONFIG file that they name."""
        settings = cls.from_dict({key: value for key, value in overrides.items() if value is not None})
        if settings.config is None:
            return settings
        file_values = normalize_keys(read_toml(settings.config))
        for key in PATH_SETTINGS:
            if isinstance(file_values.get(key), str):
                file_values[key] = settings.config.parent / expand_home_directory(file_values[key])
        if settings.config.name == "recipe.toml" and "recipe" not in file_values:
            with contextlib.suppress(OSError, ValueError, KeyError):  # format 1 has the name only in run.json
                file_values["recipe"] = json.loads(settings.config.with_name("run.json").read_bytes())["recipe_name"]
        if settings.run:  # the file's name is for the run that it trains
            file_values.pop("name", None)
        return settings.with_defaults({key: file_values[key] for key in file_values if key not in ignored_file_keys})

    @classmethod
    def from_dict(cls, values: RawConfig) -> "Settings":
        values = _expand_overrides(values)
        sections = {key: values.pop(key) for key in SECTION_NAMES if key in values}
        return validate_config(cls, {**values, "sections": sections})

    def get_explicit_values(self) -> RawConfig:
        values = {key: getattr(self, key) for key in self.model_fields_set - {"sections", "layout"}} | self.sections
        return values | {"layout": self.layout.model_dump(exclude_unset=True)}

    def with_defaults(self, defaults: RawConfig) -> "Settings":
        return self.from_dict(deep_merge(_expand_overrides(defaults), self.get_explicit_values()))

    def with_overrides(self, **overrides: Any) -> "Settings":
        return self.from_dict(self.get_explicit_values() | overrides)

    def get_recipe_overrides(self) -> RawConfig:
        recipe_keys = {*Hyperparameters.model_fields, *SECTION_NAMES}
        return {key: value for key, value in self.get_explicit_values().items() if key in recipe_keys}

    def has_training_overrides(self) -> bool:
        return bool(
            self.get_recipe_overrides() or self.model_fields_set & {"recipe", "start_from", "repeats", "image_size"}
        )


def _expand_overrides(values: RawConfig) -> RawConfig:
    """Normalise the keys, and merge the assignments in `overrides` into `values`."""
    values = normalize_keys(values)
    if not isinstance(values.get("overrides"), str):
        return values
    parsed = parse_overrides(values.pop("overrides"))
    if duplicates := [key for key in parsed if key in values and not isinstance(values[key], dict)]:
        raise PipelineError(f"{duplicates[0].upper()} is set both directly and in OVERRIDES. Remove one.")
    return deep_merge(values, parsed)


SETTING_FIELDS = {name: field for name, field in Settings.model_fields.items() if name not in ("sections", "layout")}


def format_default(name: str) -> str:
    """A setting's default, as shown in help and in the documentation."""
    default = SETTING_FIELDS[name].default
    if default is None or default is False or default == []:
        return ""
    return "the recipe's" if name in Hyperparameters.model_fields else "1" if default is True else str(default)


def format_setting_help(name: str) -> str:
    description, default = SETTING_FIELDS[name].description, format_default(name)
    return f"{description} Default: {default}." if default else str(description)
