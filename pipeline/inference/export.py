"""Exporting a model to ONNX."""

import contextlib
import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.models.classifier import ImageModel, convert_to_float
from pipeline.utils.errors import PipelineError, import_extra

MAX_PROBABILITY_ERROR = 1e-3


class ProbabilityModel(nn.Module):
    """uint8 NHWC pixels to calibrated probabilities."""

    def __init__(self, model: ImageModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(convert_to_float(pixels).contiguous()).softmax(1)


@contextmanager
def suppress_library_output() -> Iterator[None]:
    """The exporter and the quantiser log every optional step that they skip."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    # The quantiser calls logging.warning, which would configure a root logger that has no handler.
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.root.removeHandler(handler)
        logging.disable(previous_level)


def convert_to_onnx(model: nn.Module, example: Tensor, input_name: str, output_name: str) -> Any:
    """An onnx.ModelProto with a dynamic batch dimension."""
    import_extra("onnxscript", "onnx", "ONNX export")
    try:
        with suppress_library_output():
            program = torch.onnx.export(
                model.eval(),
                (example,),
                input_names=[input_name],
                output_names=[output_name],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise PipelineError(f"The model cannot be exported to ONNX ({cause}). Use pipeline.load instead.") from error
    assert program is not None
    return program.model_proto


def create_onnx_session(content: bytes) -> Any:
    onnxruntime = import_extra("onnxruntime", "onnx", "ONNX Runtime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


@torch.no_grad()
def export_verified_onnx(model: ImageModel, pixels: np.ndarray) -> tuple[bytes, float]:
    """The serialised model, and its largest deviation from torch's probabilities for `pixels`."""
    wrapper, (height, width) = ProbabilityModel(model), model.image_size
    proto = convert_to_onnx(wrapper, torch.zeros(2, height, width, 3, dtype=torch.uint8), "pixels", "probabilities")
    properties = {
        "classes": json.dumps(model.classes),
        "image_size": json.dumps([height, width]),
        "preprocessing": "RGB uint8 (batch, height, width, 3): centre-crop, then resize bicubically",
    }
    for key, value in properties.items():
        proto.metadata_props.add(key=key, value=value)
    # The exporter records each node's Python stack, which has the user's paths.
    for item in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.input, *proto.graph.initializer):
        del item.metadata_props[:]
    content = proto.SerializeToString()
    actual = create_onnx_session(content).run(None, {"pixels": pixels})[0]
    error = float(np.abs(actual - wrapper(torch.from_numpy(pixels)).numpy()).max())
    if not error <= MAX_PROBABILITY_ERROR:
        raise PipelineError(
            f"The exported model's probabilities differ from torch's by {error:.2g}, so it was not written. "
            "Remove data-dependent control flow from the model, or use pipeline.load."
        )
    return content, error
