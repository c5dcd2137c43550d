"""The static types of the settings, for editors and type checkers. A test keeps the keys equal to Settings'."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from torch import nn

    from pipeline.config.recipe import MetricName
    from pipeline.runs.run import Run

StrPath: TypeAlias = "str | PathLike[str]"
RunReference: TypeAlias = "str | Run"
Section: TypeAlias = Mapping[str, Any]


class SettingArguments(TypedDict, total=False):
    sample_fraction: float | None
    validation_fraction: float | None
    num_epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    seed: int | None
    split_seed: int | None
    folds: int | None
    minutes: float | None
    early_stopping_patience: int | None
    recipe: str | None
    overrides: str | None
    image_size: int | None
    metric: MetricName | None
    tensorboard: bool | None
    trials: int | None
    search_space: StrPath | None
    prune: bool | None
    model_factory: str | Callable[..., nn.Module] | None
    start_from: RunReference | None
    name: str | None
    retrain: bool | None
    run: RunReference | None
    runs: Sequence[RunReference] | None
    rule: Literal["mean", "fitted", "cascade"] | None
    study: str | None
    repeats: int | None
    test_sample_fraction: float | None
    input_dir: StrPath | None
    working_dir: StrPath | None
    submissions_dir: StrPath | None
    submission: StrPath | None
    solution: StrPath | None
    images: StrPath | None
    cifar_dir: StrPath | None
    competition: str | None
    label_matching: Literal["auto", "exact", "ignore-case"] | None
    allow_unlabelled: bool | None
    config: StrPath | None
    device: str | None
    backend: Literal["auto", "torch", "int8"] | None
    cuda_graphs: bool | None
    num_workers: int | None
    nproc: int | None

    layout: Section | None
    model: Section | None
    optimizer: Section | None
    schedule: Section | None
    augmentation: Section | None
    normalization: Section | None
    selection: Section | None
    views: Section | None
    resolutions: Sequence[Section] | None
    label_smoothing: float | None
    weight_average: float | None
