import multiprocessing
import os
import signal
from pathlib import Path

import pytest

import pipeline
from tests.support.helpers import needs_posix, read_weight_bytes, train_until_interrupt


def run_until_sigkill(command_name, file_name):
    """In a child process, which is killed just before it would commit `file_name`."""

    def run_command():
        replace = os.replace

        def kill_or_replace(source, destination):
            if Path(destination).name == file_name:
                os.kill(os.getpid(), signal.SIGKILL)
            replace(source, destination)

        os.replace = kill_or_replace
        getattr(pipeline, command_name)("a", device="cpu")

    process = multiprocessing.get_context("fork").Process(target=run_command, daemon=True)
    process.start()
    process.join(timeout=120)
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.slow
@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_finalize_refit_and_export_resume_after_sigkill(project_directory, monkeypatch):
    pytest.importorskip("onnxscript")
    train_until_interrupt(monkeypatch, 2, num_epochs=5, resolutions=[], name="a", device="cpu")
    run_until_sigkill("finalize", "weights.safetensors")
    assert len(pipeline.finalize("a").history) == 2
    run_until_sigkill("refit", "history.csv")
    resumed, uninterrupted = (pipeline.refit("a", device="cpu", retrain=retrain) for retrain in (False, True))
    assert read_weight_bytes(resumed) == read_weight_bytes(uninterrupted)
    run_until_sigkill("export", "model.onnx")
    assert not Path("working/runs/a/model.onnx").exists()
    assert pipeline.export("a").stat().st_size
