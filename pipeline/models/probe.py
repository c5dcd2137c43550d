"""Running a custom or timm model on a small batch, to find a mode that it supports or to fail early."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn

from pipeline.hardware.device import DeviceContext, translate_oom_errors
from pipeline.models.classifier import Classifier
from pipeline.utils.errors import PipelineError
from pipeline.utils.seeding import preserve_random_state

PROBE_BATCH_SIZE = 3


@contextmanager
def preserve_model_state(model: nn.Module) -> Iterator[None]:
    state_dict = {name: value.to("cpu", copy=True) for name, value in model.state_dict().items()}
    with preserve_random_state():
        yield
    model.load_state_dict(state_dict)
    model.zero_grad()


def move_to_device(model: Classifier, context: DeviceContext, is_training: bool) -> DeviceContext:
    """Move `model` in place, and return `context` with the fastest memory format and precision that it supports."""
    if model.is_built_in:
        model.to(context.device, memory_format=context.memory_format)  # type: ignore[call-overload]
        return context
    # Tensor.view fails in channels-last, and some operators have no reduced-precision kernel.
    contiguous = replace(context, allow_channels_last=False)
    for candidate in dict.fromkeys([context, contiguous, replace(contiguous, dtype=torch.float32)]):
        try:
            with translate_oom_errors():
                _run_probe(model, candidate, is_training)
            return candidate
        except (PipelineError, MemoryError):
            raise
        except Exception as error:  # the user's model can raise anything
            last_error = error
    phase = "a training step" if is_training else "prediction"
    raise PipelineError(
        f"The model fails in {phase} on {context.device.type} ({type(last_error).__name__}: {last_error}). "
        "Correct its forward method."
    ) from last_error


def _run_probe(model: Classifier, context: DeviceContext, is_training: bool) -> None:
    model.to(context.device)
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.ndim == 4:  # Module.to also tries 5-D tensors, and fails
            tensor.data = tensor.data.clone(memory_format=context.memory_format)
    images = _create_images(model).to(context.device, memory_format=context.memory_format)
    with preserve_model_state(model) if is_training else preserve_random_state():
        for mode in (True, False) if is_training else (False,):
            with torch.set_grad_enabled(mode), context.autocast():
                logits = model.train(mode)(images)
            if mode:
                logits.logsumexp(1).sum().backward()


@torch.no_grad()
def verify_reloading(model: Classifier, rebuilt_model: Classifier) -> None:
    """Check that a model's state_dict determines its output, and that the output is not already a softmax."""
    state_dict = model.state_dict()
    if names := [name for name, value in state_dict.items() if not isinstance(value, Tensor)]:
        raise PipelineError(
            f"The model's state_dict entry {names[0]} is not a tensor. Use a buffer instead of get_extra_state."
        )
    try:
        rebuilt_model.load_state_dict(state_dict)
    except RuntimeError as error:
        raise PipelineError(
            "The model's parameters differ between construction and its first forward pass, or between calls of "
            "MODEL_FACTORY. Create every layer in __init__."
        ) from error
    outputs = []
    for candidate in (model, rebuilt_model):
        with preserve_random_state():
            outputs.append(candidate.eval()(_create_images(model)))
    if (outputs[0] >= 0).all() and torch.allclose(outputs[0].sum(1), torch.ones(()), atol=1e-4):
        raise PipelineError("The model returns probabilities. Remove its final softmax: it must return logits.")
    if not torch.allclose(outputs[0], outputs[1], rtol=1e-3, atol=1e-4, equal_nan=True):
        raise PipelineError(
            "The model's output depends on values outside its state_dict, so a saved run could not be reloaded. "
            "Register them with register_buffer, and keep layers in nn.ModuleList."
        )


def _create_images(model: Classifier) -> Tensor:
    return torch.rand(PROBE_BATCH_SIZE, 3, *model.image_size, generator=torch.Generator().manual_seed(0))
