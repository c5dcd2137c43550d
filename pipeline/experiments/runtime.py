"""The device, processes and model factory of a command, initialised on first use because importing torch is slow."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.models.custom import import_model_factory
from pipeline.utils.errors import PipelineError

if TYPE_CHECKING:
    from pipeline.experiments.executor import Executor


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


class Runtime(ExitStack):
    """A context manager that stops its worker processes on exit."""

    def __init__(
        self,
        requested_device: str = "auto",
        model_factory: str | Callable[..., Any] | None = None,
        process_count: int = 1,
        worker_log_path: Path = Path("workers.log"),
        backend: str = "auto",
        use_cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        self.requested_device, self.process_count = requested_device, process_count
        self.backend, self._use_cuda_graphs, self._worker_log_path = backend, use_cuda_graphs, worker_log_path
        self.start_run(model_factory)

    def start_run(self, model_factory: str | Callable[..., Any] | None) -> None:
        """Reset the start time of the time budget. Each variant of a study can have its own factory."""
        if self.process_count > 1 and callable(model_factory) and not is_under_torchrun():
            raise PipelineError(
                f"With NPROC={self.process_count}, set MODEL_FACTORY as module:function, "
                "so that every process can import it."
            )
        self.start_time = time.monotonic()
        if "executor" in vars(self) and model_factory != self._factory_setting and not is_under_torchrun():
            self.close()  # the workers were started with the previous factory
            del self.executor
        self._factory_setting: str | Callable[..., Any] | None = model_factory

    @property
    def model_factory(self) -> Callable[..., Any] | None:
        return import_model_factory(self._factory_setting) if self._factory_setting else None

    @cached_property
    def executor(self) -> "Executor":
        from pipeline.distributed.launch import join_process_group, launch_local_workers, validate_process_count
        from pipeline.experiments.executor import Executor
        from pipeline.hardware.device import select_device

        context = replace(select_device(self.requested_device), use_cuda_graphs=self._use_cuda_graphs)
        executor = Executor(context, self._factory_setting)
        if self.process_count == 1:
            return executor
        device = executor.context.device
        local_world_size = int(os.environ["LOCAL_WORLD_SIZE"]) if is_under_torchrun() else self.process_count
        validate_process_count(local_world_size, self.requested_device, device)
        if is_under_torchrun():
            self.enter_context(join_process_group(device))
        else:
            command = [
                sys.executable,
                "-m",
                Executor.__module__,
                self.requested_device,
                str(self._factory_setting or ""),
            ]
            self.enter_context(launch_local_workers(command, self.process_count, device, self._worker_log_path))
        # After an error the workers may be inside a collective, so they are killed instead.
        self.push(lambda error_type, *_: executor.stop_workers() if error_type is None else None)
        return executor
