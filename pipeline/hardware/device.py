"""Selecting a working device and its fastest precision."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import joblib
import torch

from pipeline.utils.errors import PipelineError


@dataclass(frozen=True)
class DeviceContext:
    device: torch.device
    dtype: torch.dtype
    selection_reason: str = ""
    allow_channels_last: bool = True
    use_cuda_graphs: bool = False

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            thread_count = torch.get_num_threads()
            name = f"cpu, {thread_count} thread{'s' * (thread_count > 1)}" if self.device.type == "cpu" else "mps"
        return f"{name}, {str(self.dtype).removeprefix('torch.')}"

    @property
    def memory_format(self) -> torch.memory_format:
        # Channels-last BatchNorm computes incorrect gradients on MPS (pytorch#175189).
        is_supported = self.allow_channels_last and self.device.type != "mps"
        return torch.channels_last if is_supported else torch.contiguous_format

    def autocast(self) -> AbstractContextManager[object]:
        if self.dtype == torch.float32:
            return torch.autocast("cpu", enabled=False)
        # A CUDA graph must not capture a cached weight cast.
        return torch.autocast(self.device.type, self.dtype, cache_enabled=self.device.type != "cuda")

    def has_free_memory(self, byte_count: int) -> bool:
        return self.device.type != "cuda" or byte_count < torch.cuda.mem_get_info(self.device)[0] / 3


def select_device(requested_device: str) -> DeviceContext:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", requested_device):
        raise PipelineError(f"DEVICE={requested_device} is not a device. Use auto, cpu, mps, cuda or cuda:N.")
    # torch counts the host's cores; joblib respects a container's CPU quota.
    torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))
    if requested_device != "auto":
        if failure := _probe_device(requested_device):
            raise PipelineError(f"DEVICE={requested_device} is unusable: {failure}. Use DEVICE=auto or DEVICE=cpu.")
        return _create_context(requested_device, "as requested")
    reason = "no GPU was found"
    for name, is_available in (("cuda", torch.cuda.is_available()), ("mps", torch.backends.mps.is_available())):
        if is_available:
            if not (failure := _probe_device(name)):
                return _create_context(name, "selected automatically")
            reason = f"{name} is unusable: {failure}"
    return _create_context("cpu", reason)


@contextmanager
def translate_oom_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if re.search("out of memory|can't allocate memory|not enough memory|Invalid buffer size", str(error)):
            raise MemoryError from error
        raise


def _parse_device(name: str) -> torch.device:
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if name == "cuda" else torch.device(name)


def _probe_device(name: str) -> str | None:
    """The error from a test convolution, if any. A GPU can be reported as available and still be unusable."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=_parse_device(name))
        return None if torch.conv2d(ones, ones).item() == 9 else "a test convolution gave an incorrect result"
    except (RuntimeError, AssertionError) as error:
        return re.split(r"\. |\n", str(error).strip())[0]


def _create_context(name: str, selection_reason: str) -> DeviceContext:
    device, dtype = _parse_device(name), torch.float32
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        # By compute capability, since a T4 reports bfloat16 support but emulates it.
        major_version = torch.cuda.get_device_capability(device)[0]
        dtype = torch.bfloat16 if major_version >= 8 else torch.float16 if major_version == 7 else torch.float32
    elif device.type == "cpu" and _cpu_has_bfloat16():
        dtype = torch.bfloat16
    return DeviceContext(device, dtype, selection_reason)


def _cpu_has_bfloat16() -> bool:
    """Emulated bfloat16 is many times slower than float32."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())  # torch 2.10 has no public query
