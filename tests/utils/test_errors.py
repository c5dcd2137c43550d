import sys

import pytest

import pipeline
from tests.support.helpers import (
    assert_one_error,
    needs_posix,
    raises_pipeline_error,
    run_cli,
    snapshot_files,
    write_tiny_config,
)


@pytest.mark.slow
@needs_posix
@pytest.mark.parametrize("arguments", [["train", "--seed", 1], ["extract", "--working-dir", "new"], ["predict"]])
def test_full_disk_raises_one_error_and_preserves_files(trained_run, submission_path, arguments, monkeypatch):
    import resource

    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # RLIMIT_FSIZE would also apply to coverage

    initial_files = snapshot_files(trained_run.folder) | snapshot_files("submissions")
    max_file_bytes = 500 if arguments == ["predict"] else 20_000
    result = run_cli(
        *arguments,
        "--config",
        write_tiny_config(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)),
    )
    assert_one_error(result, "Free disk space")
    assert snapshot_files(trained_run.folder) | snapshot_files("submissions") == initial_files


@pytest.mark.skipif(sys.platform != "linux", reason="needs a directory that even root cannot write in")
def test_read_only_directory_error_names_the_remedy(project_directory):
    with raises_pipeline_error("writable paths"):
        pipeline.extract(working_dir="/sys/working")
