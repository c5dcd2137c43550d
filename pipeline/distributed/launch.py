"""Starting local worker processes for NPROC, or joining the ranks that torchrun started.

Local ranks rendezvous through a file and communicate over the loopback interface only.
"""

import atexit
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import joblib
import psutil
import torch
import torch.distributed as dist

from pipeline.distributed.collectives import init_process_group, use_process_group
from pipeline.utils.errors import PipelineError
from pipeline.utils.processes import exit_when_parent_exits

RENDEZVOUS_VARIABLE = "CIFAR_PIPELINE_RENDEZVOUS"


def validate_process_count(process_count: int, requested_device: str, device: torch.device) -> None:
    if device.type != "cpu" or (requested_device == "auto" and torch.cuda.is_available()):
        gpu_count = 1 if device.type == "mps" or ":" in requested_device else torch.cuda.device_count()
        if gpu_count < process_count:
            raise PipelineError(
                f"NPROC={process_count} needs one GPU per process, but {gpu_count} is usable. Lower it."
            )


@contextmanager
def launch_local_workers(command: list[str], world_size: int, device: torch.device, log_path: Path) -> Iterator[None]:
    """Make this process rank 0 of a group whose other ranks run `command`, which must call `join_process_group`."""
    if sys.platform == "win32":
        raise PipelineError(f"NPROC={world_size} is not supported on Windows. Use NPROC=1, or run under WSL.")
    loopback = next(
        name for name, addresses in psutil.net_if_addrs().items() if any(a.address == "127.0.0.1" for a in addresses)
    )
    thread_count = max(1, min(torch.get_num_threads(), joblib.cpu_count() // world_size))
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as exit_stack:
        directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory()))
        exit_stack.enter_context(patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback))
        exit_stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(thread_count)
        log = exit_stack.enter_context(log_path.open("wb"))
        workers = []
        for rank in range(1, world_size):
            variables = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": world_size, "OMP_NUM_THREADS": thread_count}
            environment = os.environ | {name: str(value) for name, value in variables.items()}
            environment |= {RENDEZVOUS_VARIABLE: str(directory), "PYTHONPATH": os.pathsep.join(sys.path)}
            workers.append(exit_stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log)))
            exit_stack.callback(workers[-1].kill)
        worker_error = PipelineError(f"A worker process exited; see {log_path}. Rerun the command, or use NPROC=1.")
        # init_process_group would wait for a worker that has already exited.
        while len(list(directory.glob("ready-*"))) < len(workers):
            if any(worker.poll() is not None for worker in workers):
                raise worker_error
            time.sleep(0.05)
        init_process_group(device, store=dist.FileStore(str(directory / "store")), rank=0, world_size=world_size)
        exit_stack.callback(dist.destroy_process_group)
        try:
            with use_process_group():
                yield
        except RuntimeError as error:
            if psutil.wait_procs([psutil.Process(worker.pid) for worker in workers], timeout=2)[0]:
                raise worker_error from error
            raise


@contextmanager
def join_process_group(device: torch.device) -> Iterator[None]:
    """Join the group that the environment describes: from `launch_local_workers`, or from torchrun."""
    if not dist.is_initialized():
        exit_when_parent_exits(os.getppid())
        if directory := os.environ.get(RENDEZVOUS_VARIABLE):
            rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
            Path(directory, f"ready-{rank}").touch()
            init_process_group(device, store=dist.FileStore(f"{directory}/store"), rank=rank, world_size=world_size)
        else:
            init_process_group(device)
        atexit.register(dist.destroy_process_group)
    with use_process_group():
        yield
