import os
import re
import shlex
import socket
import subprocess
import sys

import pytest

from pipeline.commands import COMMANDS
from tests.support.helpers import ROOT, assert_one_error, needs_make, run_make, write_tiny_config


@pytest.mark.slow
@needs_make
def test_main_job_runs_through_make(project_directory):
    unusual_path = "my $HOME 'data' `id`; #x"
    os.rename("input", unusual_path)
    settings = [f"CONFIG={write_tiny_config()}", f"INPUT_DIR={unusual_path}", "SOLUTION=solution.csv"]
    result = run_make("-j4", "extract", "train", "predict", "check", "score", *settings, env={"NUM_EPOCHS": "1"})
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search("Extracting.*Epoch 1/1.*Wrote.*valid submission: 120 rows.*scores", result.stdout, re.DOTALL)


@needs_make
def test_make_rejects_a_misspelt_setting(project_directory):
    assert_one_error(run_make("train", "SAMPLE_FRACTON=0.1"), "Did you mean SAMPLE_FRACTION?")
    assert_one_error(run_make("train", "WEIGHT_DECAY=0.1"), "Did you mean optimizer.weight_decay?")


@needs_make
def test_make_ignores_the_host_name_that_wsl_exports(project_directory):
    assert "NAME" not in run_make("recipes", env={"NAME": socket.gethostname()}).stdout
    assert "From the environment: NAME=mine" in run_make("recipes", env={"NAME": "mine"}).stdout


@needs_make
def test_make_offers_every_command_with_its_description():
    targets = re.search(r"^COMMANDS := ((?:.*\\\n)*.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert targets.replace("\\", "").split() == list(COMMANDS)
    assert dict(re.findall(r"^  (\S+) +(.*)", run_make("help").stdout, re.MULTILINE)).items() >= COMMANDS.items()


@needs_make
def test_next_step_hint_quotes_path_settings(project_directory):
    settings = ["SEED=3", "WORKING_DIR=my runs", "COMPETITION=x", f"CONFIG={write_tiny_config()}"]
    hint = run_make("extract", *settings).stdout.splitlines()[-1]
    assert sorted(shlex.split(hint)) == sorted(["Next:", "make", "train", *settings])


@needs_make
def test_setup_names_the_required_python_version_and_creates_nothing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9)")
    (tmp_path / "pyproject.toml").touch()
    command = ["make", "-f", ROOT / "Makefile", "setup", f"BASE_PYTHON={sys.executable}"]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert_one_error(result, "Python 3.11 or newer is required")
    assert not (tmp_path / ".venv").exists()
