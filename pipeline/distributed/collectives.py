"""The process group, and collectives that are no-ops in a single process."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

# A process group that the calling program initialised must not be used.
_is_active = False


def get_rank() -> int:
    return dist.get_rank() if _is_active else 0


def get_world_size() -> int:
    return dist.get_world_size() if _is_active else 1


def is_main_process() -> bool:
    return get_rank() == 0


@contextmanager
def use_process_group() -> Iterator[None]:
    global _is_active
    _is_active = True
    try:
        yield
    finally:
        _is_active = False


def init_process_group(device: torch.device, **options: Any) -> None:
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    # Workers block while rank 0 extracts images or waits for a lock.
    dist.init_process_group(backend, timeout=timedelta(days=1), **options)


def all_reduce_sum(tensor: torch.Tensor) -> torch.Tensor:
    """Sum over the ranks, in place."""
    if get_world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def broadcast_buffers(model: torch.nn.Module) -> None:
    """Copy rank 0's BatchNorm statistics to every rank. Parameters are already synchronised."""
    if get_world_size() > 1:
        for buffer in model.buffers():
            dist.broadcast(buffer, 0)
