import pkgutil
import subprocess
import sys
import threading
import time

import psutil
import pytest

import pipeline
from tests.support.helpers import needs_fork

STALLED_EXTRACT = """
import time, pipeline, pipeline.data.decoding as decoding
decoding._collate_images = lambda *_: print("decoding", flush=True) or time.sleep(60)
from pipeline.cli.app import main
main(["extract", "--num-workers", "2"])
"""


@pytest.mark.slow
@needs_fork
@pytest.mark.parametrize("killed_process", ["parent", "worker"])
def test_workers_exit_when_a_process_is_killed(project_directory, killed_process):
    process = psutil.Popen([sys.executable, "-c", STALLED_EXTRACT], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert any(b"decoding" in line for line in process.stdout)
    workers = process.children()
    (process if killed_process == "parent" else workers[0]).kill()
    process.wait(30)
    stderr = process.communicate(timeout=30)[1].decode()  # the pipes close once every worker has ended
    assert len(workers) == 2
    assert killed_process == "parent" or stderr.strip().endswith("NUM_WORKERS=0.")
    assert "Traceback" not in stderr
    assert pipeline.extract().exists()


@needs_fork
@pytest.mark.parametrize(
    "patched_function", ["py7zr.compressor.SevenZipDecompressor.decompress", "pipeline.data.cache.CacheWriter.append"]
)
def test_killed_worker_raises_pipeline_error(project_directory, monkeypatch, patched_function):
    original_function = pkgutil.resolve_name(patched_function)
    initial_children = psutil.Process().children()

    def kill_worker(*arguments, **options):
        workers = [child for child in psutil.Process().children() if child not in initial_children]
        if workers and threading.current_thread() is threading.main_thread():
            workers[0].kill()
            time.sleep(30)  # torch interrupts this
        return original_function(*arguments, **options)

    monkeypatch.setattr(patched_function, kill_worker)
    with pytest.raises(pipeline.PipelineError) as error:
        pipeline.extract(num_workers=2, test_sample_fraction=0.5)
    assert str(error.value).startswith("A DataLoader worker was killed")
    assert psutil.Process().children() == initial_children
