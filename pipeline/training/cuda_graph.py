"""Replaying the training step from CUDA graphs, which removes the CPU cost of launching its kernels."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

StepFunction = Callable[[Tensor, Tensor], Tensor]
# Records a call without executing it. Returns a function that replays it, and the tensor that each replay writes.
GraphRecorder = Callable[[Callable[[], Tensor]], tuple[Callable[[], object], Tensor]]


class CapturedStep(NamedTuple):
    images: Tensor
    targets: Tensor
    replay: Callable[[], object]
    logits: Tensor


class GraphedStep:
    """One graph per input shape. The first batch of a shape runs eagerly, which initialises lazy state and cuDNN."""

    def __init__(self, step: StepFunction, record_graph: GraphRecorder) -> None:
        self.step, self.record_graph = step, record_graph
        self._graphs: dict[tuple[torch.Size, torch.Size], CapturedStep | None] = {}

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        key = (images.shape, targets.shape)
        if key not in self._graphs:
            self._graphs[key] = None
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
                return self.step(images, targets)
        graph = self._graphs[key] = self._graphs[key] or self._capture_step(images.clone(), targets.clone())
        graph.images.copy_(images)
        graph.targets.copy_(targets)
        graph.replay()
        return graph.logits.clone()

    def _capture_step(self, images: Tensor, targets: Tensor) -> CapturedStep:
        return CapturedStep(images, targets, *self.record_graph(lambda: self.step(images, targets)))


class CudaGraphRecorder:
    """The graphs share a memory pool, which is safe since each output is copied before the next replay."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def __call__(self, function: Callable[[], Tensor]) -> tuple[Callable[[], object], Tensor]:
        graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would also empty the allocator's cache, which takes longer than the capture.
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            # Thread-local, so that the checkpoint writer's CUDA calls do not invalidate the capture.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                output = function()
            finally:
                graph.capture_end()
        return graph.replay, output
