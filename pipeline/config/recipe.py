"""The recipe schema: everything that determines the result of training.

Key names, field order and defaults are hashed into run identities. Append new fields, with a default that changes
nothing.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

UnitInterval = Annotated[float, Field(ge=0, lt=1)]
ChannelCount = Annotated[int, Field(ge=1, le=4096)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]


MetricName = Literal["accuracy", "log_loss", "roc_auc", "micro_f1", "macro_f1", "quadratic_kappa"]


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class PlainCNNConfig(ConfigSection):
    """Stages of 3x3 convolutions, each ending in a max pool, then a classifier head."""

    kind: Literal["plain"]
    stages: list[Annotated[list[ChannelCount], Field(min_length=1, max_length=16)]] = Field(min_length=1, max_length=8)
    batch_norm: bool = False
    bias: bool = True
    stage_dropout: list[UnitInterval] = []
    average_pool: bool = False
    feature_dropout: UnitInterval = 0
    hidden: int = Field(0, ge=0, le=16_384)
    hidden_batch_norm: bool = False
    dropout: UnitInterval = 0


class WhitenedCNNConfig(ConfigSection):
    """A frozen patch-whitening stem, then residual groups of convolutions."""

    kind: Literal["whitened"]
    widths: list[ChannelCount] = Field(min_length=1, max_length=8)
    depth: int = Field(3, ge=1, le=16)
    dropout: UnitInterval = 0
    # The kernel size before each pool. In a list, each group has a value, and the last one repeats.
    pool_kernel: Literal[2, 3] | Annotated[list[Literal[2, 3]], Field(min_length=1)] = 3
    batch_norm_momentum: UnitInterval = 0.4
    # The kernel size of the second convolution in each residual block, likewise.
    residual_kernel: Literal[1, 3] | Annotated[list[Literal[1, 3]], Field(min_length=1)] = 3
    # Of the 12 principal components of a 2x2 RGB patch.
    whitening_components: int = Field(8, ge=1, le=12)
    # 2 halves the resolution without discarding pixels, since the stem's patches are 2x2.
    stem_stride: Literal[1, 2] = 1


class ResNetConfig(ConfigSection):
    """torchvision's ResNet with a 3x3 stem and no max pool."""

    kind: Literal["cifar-resnet"]
    depth: Literal[18, 34, 50] = 18


class WideResNetConfig(ConfigSection):
    """Zagoruyko and Komodakis, 2016. `depth` is 6n + 4, for n blocks per group."""

    kind: Literal["wide-resnet"]
    depth: Literal[10, 16, 22, 28, 34, 40] = 28
    width: int = Field(10, ge=1, le=20)
    dropout: UnitInterval = 0


class TimmModelConfig(ConfigSection):
    """A pretrained timm backbone, by name or local directory. It counts as external data."""

    kind: Literal["pretrained"]
    backbone: str
    size: int = Field(ge=16, le=1024)


class CustomModelConfig(ConfigSection):
    """A model from MODEL_FACTORY. Only a hash of its source is stored, so a run names nothing to import."""

    kind: Literal["own"]
    source: str
    # A hash stable across library upgrades, unlike `source`, which covers repr(network). Not part of the identity.
    structure: str = ""

    @property
    def is_format_1(self) -> bool:
        """Format 1 has no `structure`, and its `source` excludes config objects."""
        return not self.structure


ModelConfig = Annotated[
    PlainCNNConfig | WhitenedCNNConfig | ResNetConfig | WideResNetConfig | TimmModelConfig | CustomModelConfig,
    Field(discriminator="kind"),
]


class OptimizerConfig(ConfigSection):
    kind: Literal["adam", "adamw", "sgd", "muon"]
    weight_decay: NonNegative = 0
    # Adam's beta1 and beta2.
    momentum: UnitInterval = 0.9
    second_momentum: UnitInterval = 0.999
    # Learning-rate multipliers for the last layer, and for biases and normalisation scales.
    head_rate: Positive = 1
    bias_rate: Positive = 1
    # Muon only: give every output channel's update the same norm.
    normalize_rows: bool = False


class WarmupDecayConfig(ConfigSection):
    """Linear warm-up for the fraction `warmup` of the steps, then a fixed decay curve."""

    kind: Literal["constant", "linear", "cosine"]
    warmup: UnitInterval = 0


class StepLRConfig(ConfigSection):
    kind: Literal["step"]
    every: int = Field(10, ge=1)
    factor: float = Field(0.1, gt=0, lt=1)


class ReduceLROnPlateauConfig(ConfigSection):
    """Monitors validation accuracy; `threshold` is the minimum relative improvement."""

    kind: Literal["plateau"]
    factor: float = Field(0.5, gt=0, lt=1)
    patience: int = Field(3, ge=0)
    threshold: UnitInterval = 1e-4


class ReplayConfig(ConfigSection):
    """One learning-rate multiplier per epoch; the last one repeats. refit records a plateau schedule this way."""

    kind: Literal["replay"]
    factors: list[Positive] = Field(min_length=1)


FixedScheduleConfig = WarmupDecayConfig | StepLRConfig | ReplayConfig
ScheduleConfig = Annotated[FixedScheduleConfig | ReduceLROnPlateauConfig, Field(discriminator="kind")]


class AugmentationConfig(ConfigSection):
    crop: int = Field(0, ge=0, le=64)
    padding: Literal["zeros", "reflect"] = "zeros"
    flip: Literal["none", "random", "alternate"] = "none"
    brightness: UnitInterval = 0
    contrast: UnitInterval = 0
    saturation: UnitInterval = 0
    hue: float = Field(0, ge=0, le=0.5)
    cutout: int = Field(0, ge=0, le=512)
    # The minimum relative side length of a random resized crop.
    window: float = Field(1, gt=0, le=1)
    mixup: NonNegative = 0
    cutmix: NonNegative = 0
    # The maximum angle, in degrees.
    rotation: float = Field(0, ge=0, le=180)
    vertical_flip: bool = False
    trivial_augment: bool = False


class HardExampleMiningConfig(ConfigSection):
    """After the fraction `after` of the epochs, train on the fraction `keep` of images with the lowest margin."""

    keep: float = Field(1, gt=0, le=1)
    after: UnitInterval = 0.2
    noise: NonNegative = 0.5


class ResizeStage(ConfigSection):
    """Progressive resizing: train at `scale` times the image size until the fraction `until` of the epochs."""

    until: UnitInterval
    scale: float = Field(gt=0, le=1)


class TTAConfig(ConfigSection):
    """Test-time augmentation. An image gets more views while its top-2 probability margin is below `threshold`."""

    count: Literal[1, 2, 4, 6] = 1
    threshold: float = Field(1, ge=0, le=1)


class NormalizationConfig(ConfigSection):
    """Per-channel mean and standard deviation."""

    mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    deviation: tuple[Positive, Positive, Positive] = (0.5, 0.5, 0.5)


class Hyperparameters(ConfigSection):
    """The recipe fields that are also settings."""

    sample_fraction: float = Field(1.0, gt=0, le=1, description="Fraction of the labelled images to use.")
    validation_fraction: UnitInterval = Field(0.1, description="Fraction of the sample held out; 0 trains on all.")
    num_epochs: int = Field(10, ge=1, le=10_000, description="Number of training epochs.")
    batch_size: int = Field(128, ge=2, le=65_536, description="Images per step, over all processes.")
    learning_rate: float = Field(1e-3, gt=0, le=1e6, description="Peak learning rate.")
    seed: int = Field(42, ge=0, lt=2**32, description="Seed of the initialisation, shuffling and augmentation.")
    split_seed: int = Field(0, ge=0, lt=2**32, description="Seed of the sample and the validation split.")
    folds: int | None = Field(None, ge=2, le=20, description="Train this many stratified folds and average them.")
    minutes: float | None = Field(
        None, gt=0, le=10_000, description="Training time budget; overrides NUM_EPOCHS. For tune, the total."
    )
    early_stopping_patience: int | None = Field(
        None, ge=1, description="Stop after this many full-resolution epochs without a better validation score."
    )


class Recipe(Hyperparameters):
    model: ModelConfig
    optimizer: OptimizerConfig
    schedule: ScheduleConfig
    augmentation: AugmentationConfig = Field(default_factory=AugmentationConfig)
    normalization: NormalizationConfig = Field(default_factory=NormalizationConfig)
    selection: HardExampleMiningConfig = Field(default_factory=HardExampleMiningConfig)
    views: TTAConfig = Field(default_factory=TTAConfig)
    resolutions: list[ResizeStage] = []
    label_smoothing: UnitInterval = 0
    # The decay of an exponential moving average (EMA) of the weights.
    weight_average: UnitInterval = 0
    # Selects the best epoch. It comes from METRIC or the competition.
    metric: MetricName = "accuracy"


SECTION_NAMES = [name for name in Recipe.model_fields if name not in (*Hyperparameters.model_fields, "metric")]
