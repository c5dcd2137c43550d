"""Post-training int8 quantisation, executed by ONNX Runtime."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.inference.export import convert_to_onnx, create_onnx_session, suppress_library_output
from pipeline.models.classifier import convert_to_float
from pipeline.utils.errors import import_extra

CALIBRATION_BATCH_SIZE = 32
# 7-bit weights, since 8-bit products saturate on x86 CPUs without VNNI.
WEIGHT_OPTIONS = {"per_channel": True, "reduce_range": True}
STATIC_OPERATORS = ["Conv", "MaxPool", "Add", "Mul", "Sigmoid", "Relu"]


class Int8Model:
    """Convolutions get static activation ranges from `calibration_pixels`; transformers get dynamic ones."""

    def __init__(self, model: nn.Module, calibration_pixels: np.ndarray) -> None:
        quantization = import_extra("onnxruntime.quantization", "onnx", "BACKEND=int8")
        images = convert_to_float(torch.from_numpy(calibration_pixels)).contiguous()
        proto = convert_to_onnx(model, images[:2], "images", "logits")
        convolutions = [node.name for node in proto.graph.node if node.op_type == "Conv"]
        self.is_dynamic = sum(node.op_type == "MatMul" for node in proto.graph.node) > len(convolutions)
        with tempfile.TemporaryDirectory() as directory, suppress_library_output():
            float_path, int8_path = Path(directory, "float.onnx"), Path(directory, "int8.onnx")
            del proto.graph.value_info[:]  # the quantiser's shape inference rejects some of the exporter's
            float_path.write_bytes(proto.SerializeToString())
            if self.is_dynamic:
                quantization.quantize_dynamic(float_path, int8_path, ["MatMul"], **WEIGHT_OPTIONS)
            else:
                quantization.quantize_static(
                    float_path,
                    int8_path,
                    _CalibrationReader(images),
                    op_types_to_quantize=STATIC_OPERATORS,
                    activation_type=quantization.QuantType.QUInt8,
                    # The stem amplifies fine detail that 8 bits would lose.
                    nodes_to_exclude=_list_nodes_before(proto, convolutions[1:2]),
                    **WEIGHT_OPTIONS,
                )
            self.session = create_onnx_session(int8_path.read_bytes())

    def __call__(self, images: Tensor) -> Tensor:
        # Dynamic ranges are computed per call, so a batch would make an image's result depend on the others.
        batches = images.contiguous().split(1 if self.is_dynamic else len(images))
        return torch.cat([torch.from_numpy(self.session.run(None, {"images": batch.numpy()})[0]) for batch in batches])


class _CalibrationReader:
    def __init__(self, images: Tensor) -> None:
        self._batches: Iterator[Tensor] = iter(images.split(CALIBRATION_BATCH_SIZE))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"images": batch.numpy()} for batch in self._batches), None)


def _list_nodes_before(proto: Any, node_names: list[str]) -> list[str]:
    names = [node.name for node in proto.graph.node]
    return names[: names.index(node_names[0])] if node_names else []
