"""Saving a run's weights, and loading them as a model."""

import safetensors.torch
from torch import Tensor

from pipeline.inference.ensemble_model import EnsembleModel
from pipeline.models.build import ClassifierSpec, ModelFactory, build_classifier, load_weights
from pipeline.models.classifier import Classifier, ImageModel
from pipeline.runs.run import Run
from pipeline.utils.files import hash_file, write_atomic

WEIGHTS_FILE = "weights.safetensors"


def save_state_dict(run: Run, state_dict: dict[str, Tensor]) -> str:
    """Return the file's hash."""
    content = safetensors.torch.save({name: value.cpu().contiguous() for name, value in state_dict.items()})
    write_atomic(run.folder / WEIGHTS_FILE, content)
    return hash_file(run.folder / WEIGHTS_FILE)


def read_state_dict(run: Run) -> dict[str, Tensor]:
    with run.guard_read(WEIGHTS_FILE) as path:
        if hash_file(path) != run.result.weights_hash:
            raise ValueError("hash mismatch")
        return safetensors.torch.load(path.read_bytes())


def get_classifier_spec(run: Run) -> ClassifierSpec:
    metadata = run.metadata
    has_stored_weights = run.is_finished or metadata.parent_name
    return ClassifierSpec(
        model=run.recipe.model,
        normalization=run.recipe.normalization,
        classes=metadata.classes,
        image_size=metadata.image_size,
        timm_architecture=metadata.timm_architecture if has_stored_weights else None,
        timm_arguments=metadata.timm_arguments,
        seed=run.model_seed,
    )


def load_classifier(run: Run, factory: ModelFactory | None) -> Classifier:
    state_dict = read_state_dict(run)
    model = build_classifier(get_classifier_spec(run), factory)
    load_weights(model, state_dict, run.name)
    return model.eval()


def load_model(run: Run, factory: ModelFactory | None, calibrate: bool = True) -> ImageModel:
    model: ImageModel
    if ensemble := run.metadata.ensemble:
        model = EnsembleModel([load_model(member, factory, ensemble.calibrated) for member in run.members], ensemble)
    else:
        model = load_classifier(run, factory)
    model.temperature = run.temperature if calibrate else 1
    return model.eval()
