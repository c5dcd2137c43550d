"""Broadcasting nested values as JSON and raw tensor bytes, so that no rank unpickles network input."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from pydantic import BaseModel


def send_message(value: Any) -> None:
    """Broadcast from rank 0."""
    tensors: list[torch.Tensor] = []
    header = torch.frombuffer(bytearray(json.dumps(_encode_value(value, tensors)).encode()), dtype=torch.uint8)
    for tensor in (torch.tensor([len(header)]), header, *tensors):
        _broadcast_bytes(tensor)


def receive_message(allowed_types: Mapping[str, type]) -> Any:
    """Receive the value of `send_message`. Only the classes in `allowed_types` are instantiated."""
    header_length = int(_broadcast_bytes(torch.zeros(1, dtype=torch.int64)))
    header = _broadcast_bytes(torch.empty(header_length, dtype=torch.uint8))
    return _decode_value(json.loads(header.numpy().tobytes()), allowed_types)


def _broadcast_bytes(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.numel():
        dist.broadcast(tensor.view(-1).view(torch.uint8), 0)
    return tensor


def _encode_value(value: Any, tensors: list[torch.Tensor]) -> Any:
    if isinstance(value, np.ndarray):
        return {"ndarray": _encode_value(torch.from_numpy(value), tensors)}
    if isinstance(value, torch.Tensor):
        tensors.append(value.detach().cpu().contiguous())
        return {"dtype": str(value.dtype).removeprefix("torch."), "shape": list(value.shape)}
    if isinstance(value, BaseModel):
        return {"type": type(value).__name__, "fields": _encode_value(value.model_dump(), tensors)}
    if is_dataclass(value):
        return {"type": type(value).__name__, "fields": _encode_value(vars(value), tensors)}
    if isinstance(value, Mapping):  # optimiser state has integer keys
        return {"items": [[key, _encode_value(item, tensors)] for key, item in value.items()]}
    return [_encode_value(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _decode_value(encoded: Any, allowed_types: Mapping[str, type]) -> Any:
    match encoded:
        case {"ndarray": tensor}:
            return _decode_value(tensor, allowed_types).numpy()
        case {"dtype": dtype, "shape": shape}:
            return _broadcast_bytes(torch.empty(shape, dtype=getattr(torch, dtype)))
        case {"type": name, "fields": fields}:
            return allowed_types[name](**_decode_value(fields, allowed_types))
        case {"items": items}:
            return {key: _decode_value(item, allowed_types) for key, item in items}
        case list():
            return [_decode_value(item, allowed_types) for item in encoded]
    return encoded
