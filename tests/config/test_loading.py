from pathlib import Path

import pytest

from pipeline.config.settings import Settings
from tests.support.helpers import raises_pipeline_error, train_tiny


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_toml_accepts_notepad_encodings_and_any_case(project_directory, encoding):
    text = "# Réglages\r\nNUM-EPOCHS = 7\r\nRecipe = 'Small'\r\n[Schedule]\r\nKind = 'Cosine'\r\n"
    Path("c.toml").write_bytes(text.encode(encoding))
    settings = Settings.resolve({"config": "c.toml"})
    assert (settings.num_epochs, settings.recipe, settings.sections) == (7, "small", {"schedule": {"kind": "cosine"}})


@pytest.mark.parametrize(
    "text",
    ["a" + ".a" * 100_000 + " = 1", "a = " + "[" * 5000, "a = " + ("[{a" + ".a" * 90 + " = [\n") * 30 + "]}]" * 30],
    ids=["dotted key", "brackets", "both"],
)
def test_deeply_nested_toml_is_rejected(project_directory, text):
    (project_directory / "deep.toml").write_text(text)
    with raises_pipeline_error("limit of 100 levels"):
        train_tiny(config="deep.toml")
