"""Building a model from its configuration. A new family adds a case to `build_model`."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from torch import Tensor, nn

from pipeline.config.recipe import (
    CustomModelConfig,
    ModelConfig,
    NormalizationConfig,
    PlainCNNConfig,
    ResNetConfig,
    TimmModelConfig,
    WhitenedCNNConfig,
    WideResNetConfig,
)
from pipeline.models.classifier import Classifier
from pipeline.models.custom import call_model_factory, verify_model_factory
from pipeline.models.plain import build_plain_cnn
from pipeline.models.pretrained import build_timm_model
from pipeline.models.resnet import build_cifar_resnet, build_wide_resnet
from pipeline.models.summary import summarize_layers
from pipeline.models.whitened import build_whitened_cnn
from pipeline.utils.errors import PipelineError
from pipeline.utils.seeding import preserve_random_state, set_global_seed

ModelFactory = Callable[..., nn.Module]


class ClassifierSpec(BaseModel):
    """Everything needed to construct a Classifier, apart from a custom model's factory."""

    model: ModelConfig
    normalization: NormalizationConfig
    classes: list[str]
    image_size: tuple[int, int]
    # Set when a state_dict will be loaded, so that a timm backbone is built without a download.
    timm_architecture: str | None = None
    timm_arguments: dict[str, Any] | None = None
    # Also used when reloading, for a custom model's random constants.
    seed: int = 0


def build_model(
    config: ModelConfig,
    num_classes: int,
    image_size: tuple[int, int],
    factory: ModelFactory | None = None,
    timm_architecture: str | None = None,
    timm_arguments: dict[str, Any] | None = None,
) -> nn.Module:
    """A network that maps normalised images to logits."""
    match config:
        case PlainCNNConfig():
            return build_plain_cnn(config, num_classes, image_size)
        case WhitenedCNNConfig():
            return build_whitened_cnn(config, num_classes)
        case ResNetConfig():
            return build_cifar_resnet(config, num_classes)
        case WideResNetConfig():
            return build_wide_resnet(config, num_classes)
        case TimmModelConfig():
            return build_timm_model(config, num_classes, timm_architecture, timm_arguments)
        case CustomModelConfig():
            return call_model_factory(verify_model_factory(factory, config), num_classes, config.is_format_1)


def build_classifier(spec: ClassifierSpec, factory: ModelFactory | None) -> Classifier:
    with preserve_random_state():
        set_global_seed(spec.seed)
        network = build_model(
            spec.model, len(spec.classes), spec.image_size, factory, spec.timm_architecture, spec.timm_arguments
        )
        is_built_in = not isinstance(spec.model, TimmModelConfig | CustomModelConfig)
        model = Classifier(network, spec.normalization, spec.classes, spec.image_size, is_built_in)
        if any(map(nn.parameter.is_lazy, model.parameters())):
            summarize_layers(model, [spec.image_size])  # a forward pass initialises lazy modules
    return model


def load_weights(model: nn.Module, state_dict: dict[str, Tensor], run_name: str) -> None:
    try:
        model.load_state_dict(state_dict)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:300]
        raise PipelineError(f"Cannot load the state_dict of run {run_name}: {detail} Use that run's model.") from error
