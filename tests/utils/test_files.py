import subprocess

import pytest

from tests.support.helpers import build_cli_command, write_tiny_config


@pytest.mark.slow
def test_concurrent_commands_create_one_run(project_directory):
    processes = [
        subprocess.Popen(build_cli_command("train", "--config", write_tiny_config()), stdout=subprocess.PIPE)
        for _ in "ab"
    ]
    output = b"".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert (output.count(b"Epoch 1/2"), output.count(b"reused"), output.count(b"Extracting")) == (1, 1, 1)
