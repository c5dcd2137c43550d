"""The public functions. They import their implementation when called, so that `import pipeline` is fast."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from pipeline.api_types import RunReference, SettingArguments, StrPath
from pipeline.config.recipe import SECTION_NAMES
from pipeline.config.settings import SETTING_FIELDS, format_setting_help

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.data.dataset import PngDataset
    from pipeline.data.decoder import Transform
    from pipeline.models.classifier import ImageModel
    from pipeline.runs.run import Run
    from pipeline.utils.progress import EpochCallback

Function = TypeVar("Function", bound=Callable[..., Any])
PUBLIC_CLASS_MODULES = {"PngDataset": "pipeline.data.dataset", "Run": "pipeline.runs.run"}
SETTINGS_DOCSTRING = "\n".join(
    [
        "Keyword Args:",
        *(f"    {name}: {format_setting_help(name)}" for name in SETTING_FIELDS),
        f"    {', '.join(SECTION_NAMES)}: Overrides of the recipe; see docs/recipes.md.",
        "\nRaises:\n    PipelineError: For invalid settings or data. The message names the remedy.",
    ]
)


def import_public_class(name: str) -> Any:
    if name not in PUBLIC_CLASS_MODULES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(PUBLIC_CLASS_MODULES[name]), name)


def _document_settings(function: Function) -> Function:
    function.__doc__ = f"{inspect.getdoc(function)}\n\n{SETTINGS_DOCSTRING}"
    return function


def _run_command(name: str, settings: Mapping[str, Any], arguments: Mapping[str, Any] = {}, **positional: Any) -> Any:
    """`positional` maps a setting name to the value of the positional parameter."""
    from pipeline.commands.dispatch import run_command

    overrides = {**settings, **{key: value for key, value in positional.items() if value is not None}}
    return run_command(name, overrides, **arguments).result


@_document_settings
def demo(**settings: Unpack[SettingArguments]) -> float:
    """Train, predict and score on generated images under working/demo, and return the test accuracy."""
    return _run_command("demo", settings)


@_document_settings
def quick(**settings: Unpack[SettingArguments]) -> Path:
    """Train `fast` for three epochs on a tenth of the images, and return the path of a preview."""
    return _run_command("quick", settings)


@_document_settings
def download(**settings: Unpack[SettingArguments]) -> Path:
    """Download the zip of `competition` unless its files are present, and return `input_dir`."""
    return _run_command("download", settings)


@_document_settings
def practice(**settings: Unpack[SettingArguments]) -> Path:
    """Write torchvision's CIFAR-10 as a local competition, and return the `config` file that selects it."""
    return _run_command("practice", settings)


@_document_settings
def extract(**settings: Unpack[SettingArguments]) -> Path:
    """Decode the sampled training and test images, and return the cache directory."""
    return _run_command("extract", settings)


@_document_settings
def train(
    recipe: str | None = None, /, *, on_epoch_end: EpochCallback | None = None, **settings: Unpack[SettingArguments]
) -> Run:
    """Return the finished run for `recipe` and these settings, training or resuming it if necessary.

    `on_epoch_end` receives each new row of the run's history as a dict. An exception from it interrupts training.
    """
    return _run_command("train", settings, {"on_epoch_end": on_epoch_end}, recipe=recipe)


@_document_settings
def tune(recipe: str | None = None, /, **settings: Unpack[SettingArguments]) -> Path:
    """Run or resume a hyperparameter search for `recipe`, and return the `config` file of the best trial."""
    return _run_command("tune", settings, recipe=recipe)


@_document_settings
def finalize(run: RunReference | None = None, /, **settings: Unpack[SettingArguments]) -> Run:
    """Finish the interrupted `run` (default: the only one) with its best epoch so far."""
    return _run_command("finalize", settings, run=run)


@_document_settings
def refit(
    run: RunReference | None = None,
    /,
    *,
    on_epoch_end: EpochCallback | None = None,
    **settings: Unpack[SettingArguments],
) -> Run:
    """Return a run that repeats the training of `run` (default: the latest) on all the labelled images."""
    return _run_command("refit", settings, {"on_epoch_end": on_epoch_end}, run=run)


@_document_settings
def export(run: RunReference | None = None, /, **settings: Unpack[SettingArguments]) -> Path:
    """Write `run` (default: the latest) as an ONNX model that is verified against torch, and return its path."""
    return _run_command("export", settings, run=run)


@_document_settings
def predict(run: RunReference | None = None, /, **settings: Unpack[SettingArguments]) -> Path:
    """Predict the test images with `run` (default: the latest), and return the path of the validated submission."""
    return _run_command("predict", settings, run=run)


@_document_settings
def recipes(**settings: Unpack[SettingArguments]) -> list[str]:
    """Log each recipe's description, and return their names."""
    return _run_command("recipes", settings)


@_document_settings
def report(run: RunReference | None = None, /, **settings: Unpack[SettingArguments]) -> Path:
    """Render the HTML report of `run` (default: the latest; without one, of the data), and return its path."""
    return _run_command("report", settings, run=run)


@_document_settings
def compare(runs: Sequence[RunReference] | None = None, /, **settings: Unpack[SettingArguments]) -> pd.DataFrame:
    """Return the metrics and paired tests of `runs` (default: all finished runs), one row per run."""
    return _run_command("compare", settings, runs=runs)


@_document_settings
def study(study: str | None = None, /, **settings: Unpack[SettingArguments]) -> pd.DataFrame:
    """Train each variant of a built-in study or a TOML file, and return the results, one row per variant."""
    return _run_command("study", settings, study=study)


@_document_settings
def classify(images: StrPath | None = None, /, **settings: Unpack[SettingArguments]) -> pd.DataFrame:
    """Return class probabilities for an image file or a directory of images, one row per file."""
    return _run_command("classify", settings, images=images)


@_document_settings
def blend(runs: Sequence[RunReference] | None = None, /, **settings: Unpack[SettingArguments]) -> Run:
    """Return the ensemble of `runs` under `rule`, creating it if necessary."""
    return _run_command("blend", settings, runs=runs)


@_document_settings
def check(submission: StrPath | None = None, /, **settings: Unpack[SettingArguments]) -> Path:
    """Raise unless Kaggle would accept `submission` (default: the latest), and return its path."""
    return _run_command("check", settings, submission=submission)


@_document_settings
def score(submission: StrPath | None = None, /, **settings: Unpack[SettingArguments]) -> float:
    """Return the score of `submission` (default: the latest) against the answer key `solution`."""
    return _run_command("score", settings, submission=submission)


@_document_settings
def submit(submission: StrPath | None = None, /, **settings: Unpack[SettingArguments]) -> float:
    """Upload `submission` (default: the latest) to Kaggle at most once, and return its public score."""
    return _run_command("submit", settings, submission=submission)


@_document_settings
def clean(**settings: Unpack[SettingArguments]) -> None:
    """Delete the image caches under `working_dir`."""
    _run_command("clean", settings)


@_document_settings
def load(run: RunReference | None = None, /, **settings: Unpack[SettingArguments]) -> ImageModel:
    """Return `run` as an nn.Module from RGB values in [0, 1] to logits, with `classes` and `preprocess`."""
    return _run_command("load", settings, run=run)


@_document_settings
def probabilities(
    run: RunReference | None = None,
    /,
    *,
    part: Literal["test", "validation"] = "test",
    **settings: Unpack[SettingArguments],
) -> pd.DataFrame:
    """Return the class probabilities of `run` for the split `part`, indexed by id."""
    return _run_command("probabilities", settings, {"split_name": part}, run=run)


@_document_settings
def dataset(
    part: Literal["train", "validation", "test"] = "train",
    *,
    transform: Transform | None = None,
    **settings: Unpack[SettingArguments],
) -> PngDataset:
    """Return the split `part` of `run`, or of these settings, as a Dataset. `transform` takes Pillow images."""
    return _run_command("dataset", settings, {"split_name": part, "transform": transform})
