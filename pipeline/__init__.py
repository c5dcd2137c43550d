"""Kaggle's image classification competitions, from their files to a checked submission.

Each command is a function that takes the settings as keyword arguments, as in `pipeline.train(num_epochs=3)`.
Messages go to the logger `pipeline`.
"""

from typing import TYPE_CHECKING

from pipeline.api import (
    blend,
    check,
    classify,
    clean,
    compare,
    dataset,
    demo,
    download,
    export,
    extract,
    finalize,
    load,
    practice,
    predict,
    probabilities,
    quick,
    recipes,
    refit,
    report,
    score,
    study,
    submit,
    train,
    tune,
)
from pipeline.utils.errors import PipelineError
from pipeline.utils.logging import configure_logging

if TYPE_CHECKING:
    from pipeline.data.dataset import PngDataset
    from pipeline.runs.run import Run
else:
    # Hidden from type checkers, which would otherwise accept any attribute.
    from pipeline.api import import_public_class as __getattr__  # noqa: F401

__all__ = [
    "PipelineError",
    "PngDataset",
    "Run",
    "blend",
    "check",
    "classify",
    "clean",
    "compare",
    "dataset",
    "demo",
    "download",
    "export",
    "extract",
    "finalize",
    "load",
    "practice",
    "predict",
    "probabilities",
    "quick",
    "recipes",
    "refit",
    "report",
    "score",
    "study",
    "submit",
    "train",
    "tune",
]

configure_logging()
