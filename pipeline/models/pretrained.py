"""A pretrained timm backbone with a new classifier head."""

import json
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from pipeline.config.recipe import TimmModelConfig
from pipeline.utils.errors import PipelineError, import_extra

# Arguments of timm.create_model that load files. A stored run must not be able to set them.
LOADING_ARGUMENT_PREFIXES = ("pretrained", "checkpoint", "cache", "model_name")


class TimmBackbone(nn.Module):
    def __init__(self, backbone: Any, input_size: int, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.backbone, self.input_size, self.arguments = backbone, input_size, arguments
        self.architecture: str = backbone.pretrained_cfg["architecture"]

    def forward(self, images: Tensor) -> Any:
        return self.backbone(functional.interpolate(images, (self.input_size,) * 2, mode="bilinear"))


def build_timm_model(
    config: TimmModelConfig, num_classes: int, architecture: str | None, arguments: dict[str, Any] | None
) -> TimmBackbone:
    """With pretrained weights; or, given `architecture`, randomly initialised and without a download."""
    timm = _import_timm()
    if architecture is not None and not timm.is_model(architecture):
        raise PipelineError(f"timm {timm.__version__} has no architecture {architecture}. Upgrade timm.")
    is_local = Path(config.backbone).is_dir()
    name = architecture or (f"local-dir:{config.backbone}" if is_local else config.backbone)
    try:
        if arguments is None:
            arguments = _read_backbone_config(config).get("model_args", {}) if is_local or not architecture else {}
        arguments = {key: value for key, value in arguments.items() if not key.startswith(LOADING_ARGUMENT_PREFIXES)}
        options = arguments | {"pretrained": architecture is None, "num_classes": num_classes}
        try:
            backbone = timm.create_model(name, **options | {"img_size": config.size})
        except TypeError:  # convolutional backbones have no img_size argument
            backbone = timm.create_model(name, **options)
    except Exception as error:  # timm, the hub client and its HTTP library each have their own exception types
        raise PipelineError(
            f"model.backbone={config.backbone} could not be loaded ({(str(error) or repr(error)).splitlines()[0]}). "
            "Check the name, model.size and your connection, or set it to a local directory."
        ) from error
    _zero_output_layers(backbone, num_classes)
    return TimmBackbone(backbone, config.size, arguments)


def get_backbone_statistics(config: TimmModelConfig) -> dict[str, Any] | None:
    """The `mean` and `deviation` that the backbone was pretrained with, if they are known."""
    try:
        stored = _read_backbone_config(config)
        statistics = stored.get("pretrained_cfg", stored) or vars(_import_timm().get_pretrained_cfg(config.backbone))
        return {"mean": (*statistics["mean"],) * (3 // len(statistics["mean"]))} | {
            "deviation": (*statistics["std"],) * (3 // len(statistics["std"]))
        }
    except Exception:  # building the model reports an invalid backbone
        return None


def _read_backbone_config(config: TimmModelConfig) -> dict[str, Any]:
    """config.json of a local directory or a hub repository; empty for a name in timm's registry."""
    path = Path(config.backbone, "config.json")
    if config.backbone.startswith(("hf-hub:", "hf_hub:")):
        path = Path(_import_timm().models._hub.download_from_hf(config.backbone[7:], "config.json"))
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _zero_output_layers(backbone: Any, num_classes: int) -> None:
    """A random head would backpropagate noise into the pretrained features. Distilled models have two heads."""
    classifier = backbone.get_classifier()
    for head in classifier if isinstance(classifier, tuple) else [classifier]:
        for layer in head.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and len(layer.weight) == num_classes:
                for parameter in layer.parameters():
                    nn.init.zeros_(parameter)


def _import_timm() -> Any:
    return import_extra("timm", "transfer", "model.kind=pretrained")
