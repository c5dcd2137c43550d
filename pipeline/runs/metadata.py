"""The schemas of run.json and leaderboard.json. An alias is the stored key of a field."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pipeline.config.recipe import MetricName, Recipe
from pipeline.evaluation.classification import EvaluationMetrics
from pipeline.evaluation.ensemble import EnsembleConfig
from pipeline.training.plan import EpochPlan
from pipeline.utils import limits
from pipeline.version import VERSION

# Format 2 only adds keys, whose defaults describe format 1.
FORMAT_VERSION = 2


class StoredModel(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class LayerSummary(StoredModel):
    name: str
    shape: list[int]
    parameter_count: int = Field(alias="parameters")


class TrainingResult(StoredModel):
    seconds: float
    parameter_count: int = Field(alias="parameters")
    validation: EvaluationMetrics | None = None
    device: str = ""
    # Of the best weights, with TTA, on a sample of the training images.
    training_accuracy: float | None = None
    # Estimated from that sample, for a run without validation images.
    training_temperature: float | None = None
    best_epoch: int | None = Field(None, alias="kept_epoch")
    weights_hash: str = ""
    layers: list[LayerSummary] = []


def get_installed_versions() -> dict[str, str]:
    return {"cifar-pipeline": VERSION} | {name: version(name) for name in ("torch", "numpy", "pillow")}


class RunMetadata(StoredModel):
    format: int = FORMAT_VERSION
    identity: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    versions: dict[str, str] = Field(default_factory=get_installed_versions)
    classes: list[str] = Field(min_length=2, max_length=limits.MAX_CLASSES)
    image_size: tuple[int, int] = Field(alias="size")
    # Of the pixels and labels in the run's split. Empty for a blend, whose members have their own.
    data_hash: str = Field("", alias="data")
    origin: str
    outside_data: bool = False
    recipe_name: str
    recipe: Recipe | None = None
    parent_name: str | None = Field(None, alias="started_from")
    # The seed that built the parent's model. It determines random buffers that the state_dict omits.
    parent_seed: int | None = None
    parent_weights_hash: str | None = None
    timm_architecture: str | None = Field(None, alias="architecture")
    timm_arguments: dict[str, Any] | None = None
    metric: MetricName = "accuracy"
    # For a refit: the original's name and temperature. A copy of it is in the directory `original`.
    refit_of: str | None = None
    inherited_temperature: float | None = None
    # Whether finalize ended the run before its last epoch.
    is_finalized: bool = False
    plan: list[EpochPlan] = []
    ensemble: EnsembleConfig | None = Field(None, alias="rule")
    result: TrainingResult | None = None


class KaggleSubmission(StoredModel):
    file_hash: str
    reference: int | None = None
    score: float | None = None
