import logging
import subprocess
import sys

import pipeline
from tests.support.helpers import train_tiny


def test_messages_can_be_captured(caplog):
    pipeline.recipes()
    assert "pipeline.commands.recipes" in {record.name for record in caplog.records}


def test_messages_can_be_silenced(project_directory, caplog, capsys):
    with caplog.at_level(logging.ERROR, logger="pipeline"):
        train_tiny()
    assert capsys.readouterr() == ("", "")


def test_messages_appear_once_when_the_application_logs_to_the_console():
    script = "import logging, pipeline; logging.basicConfig(); pipeline.recipes()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout + result.stderr).count("A first CNN") == 1
