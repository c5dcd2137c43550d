import os
import shlex
import subprocess
import sys

import pytest

from pipeline.cli.app import main
from pipeline.config.settings import SETTING_FIELDS
from tests.support.helpers import (
    assert_one_error,
    build_cli_command,
    needs_posix,
    run_cli,
    train_tiny,
    write_tiny_config,
)


def test_cli_has_a_flag_for_every_setting(capsys):

    main(["train", "--help"])
    output = capsys.readouterr().out
    assert all(f"--{name.replace('_', '-')}" in output for name in SETTING_FIELDS)


def test_flags_reach_the_command(trained_run, capsys):
    main(["train", "--config", write_tiny_config(), "--retrain"])
    main(["blend", "--runs", trained_run.name, f"{trained_run.name}-2", "--name", "both"])
    assert f"It averages {trained_run.name} (50%), {trained_run.name}-2 (50%)" in capsys.readouterr().out


def test_error_is_one_line_without_traceback(project_directory):
    result = run_cli("train", "--sample-fraction", "0,1")
    assert_one_error(result, "Error: SAMPLE_FRACTION=0,1 is not allowed")
    assert result.stderr.count("\n") == 1


def test_non_utf8_console_does_not_raise(project_directory):
    train_tiny(name="猫")
    assert run_cli("compare", env=os.environ | {"PYTHONIOENCODING": "ascii"}).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["--help", "extract --working-dir new", "check", "score --solution solution.csv", "compare"]
)
def test_non_training_commands_never_import_torch(submission_path, command):
    script = f"import sys; sys.modules['torch'] = None; from pipeline.cli.app import main; main({command.split()})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


def test_next_step_hint_includes_path_settings(project_directory, capsys):
    main(["train", "--config", write_tiny_config(), "--name", "a"])
    assert capsys.readouterr().out.endswith("Next: cifar-pipeline predict --config=tiny.toml --run=a\n")


@needs_posix
@pytest.mark.parametrize("redirection", ["| true", ">&-"])
def test_job_finishes_when_stdout_is_closed(project_directory, redirection):
    result = subprocess.run(
        f"{shlex.join(build_cli_command('extract'))} {redirection}", shell=True, capture_output=True
    )
    assert result.stderr == b""
    assert len(list(project_directory.glob("working/cache/*/index-*.npz"))) == 2
