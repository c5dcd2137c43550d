import shutil
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

import pipeline
from pipeline.distributed.launch import launch_local_workers
from tests.support.helpers import (
    CPU,
    needs_posix,
    raises_pipeline_error,
    read_submission_bytes,
    read_weight_bytes,
    start_cli_process,
    write_tiny_config,
)


@pytest.mark.slow
@needs_posix
def test_two_ranks_match_one_and_resume_after_sigkill(project_directory):
    config = write_tiny_config(num_epochs=4, batch_size=21, device="cpu", nproc=2)
    process = start_cli_process("train", "--config", config, until="Epoch 1")
    workers = psutil.Process(process.pid).children(recursive=True)
    connections = [c for member in [psutil.Process(process.pid), *workers] for c in member.net_connections()]
    assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
    process.kill()
    process.wait()
    deadline = time.monotonic() + 30
    while any(worker.is_running() and worker.status() != "zombie" for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    resumed = pipeline.train(config=config)
    assert read_weight_bytes(pipeline.train(config=config, retrain=True)) == read_weight_bytes(resumed)
    assert resumed.result.validation.count == 80
    expected_losses = pipeline.train(config=config, nproc=1, retrain=True).history["training_loss"]
    assert np.allclose(resumed.history["training_loss"], expected_losses, rtol=0.1)
    pipeline.predict(resumed, device="cpu")
    single_process_submission = read_submission_bytes()
    shutil.rmtree(resumed.folder / "test")
    torchrun_command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun_command += [
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "-m",
        "--",
        "pipeline",
        "predict",
        "--device=cpu",
    ]
    output = subprocess.run(
        [*torchrun_command, "--run", resumed.name], check=True, capture_output=True, text=True
    ).stdout
    assert (output.count("Predicting 120"), read_submission_bytes()) == (1, single_process_submission)


def test_nproc_is_rejected_on_windows(monkeypatch, tmp_path):
    monkeypatch.setattr("pipeline.distributed.launch.sys", Mock(platform="win32"))
    with (
        raises_pipeline_error("NPROC=2 is not supported on Windows"),
        launch_local_workers([], 2, CPU.device, tmp_path),
    ):
        pass


@needs_posix
def test_worker_that_exits_at_startup_raises(tmp_path):
    workers = launch_local_workers([sys.executable, "-c", "raise SystemExit(1)"], 2, CPU.device, tmp_path / "log")
    with raises_pipeline_error("A worker process exited"), workers:
        pass
