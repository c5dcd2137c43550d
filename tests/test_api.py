import pydoc
import re
import subprocess
import sys
from typing import get_args

import pytest

import pipeline
from pipeline.api_types import SettingArguments
from pipeline.commands import COMMANDS
from pipeline.config.recipe import SECTION_NAMES
from pipeline.config.settings import SETTING_FIELDS
from tests.support.helpers import ROOT

TYPE_ERRORS = """
import pipeline
pipeline.trian()
pipeline.train(num_epoch=3)
pipeline.train(num_epochs=[3])
pipeline.train("fast", num_epochs=3, augmentation={"cutout": 8}).folder.exists()
pipeline.predict(pipeline.train(recipe="fast")).accuracy
"""


def test_typed_arguments_match_the_settings():
    annotations = SettingArguments.__annotations__
    assert set(annotations) == {*SETTING_FIELDS, *SECTION_NAMES, "layout"}
    for name, field in SETTING_FIELDS.items():
        for scalar_type in {bool, int, float} & {field.annotation, *get_args(field.annotation)}:
            assert annotations[name].__forward_arg__ == f"{scalar_type.__name__} | None"


def test_every_command_is_a_public_function_whose_help_lists_the_settings():
    for name in COMMANDS:
        assert name in pipeline.__all__
        assert "num_epochs: Number of training epochs" in pydoc.render_doc(getattr(pipeline, name))
    assert all(getattr(pipeline, name) for name in pipeline.__all__)


def test_import_loads_neither_torch_nor_pandas():
    script = "import sys, pipeline; sys.exit('torch' in sys.modules or 'pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.slow
def test_mypy_rejects_misspelt_names_and_wrong_types():
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            "--no-site-packages",
            "--ignore-missing-imports",
            "--follow-imports=silent",
            "-c",
            TYPE_ERRORS,
        ],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert re.findall(r"^<string>:(\d+): error", result.stdout, re.MULTILINE) == ["3", "4", "5", "7"]
