import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import py7zr
import pytest
import tomli_w
import torch
from PIL import Image

import pipeline
from pipeline.data.labels import resolve_labels
from pipeline.data.tables import Table
from pipeline.hardware.device import DeviceContext
from pipeline.training import trainer

ROOT = Path(__file__).parents[2]
CPU = DeviceContext(torch.device("cpu"), torch.float32)
# Trains in under a second.
TINY_OVERRIDES = {
    "model": {"widths": [16, 32], "depth": 1, "whitening_components": 8},
    "num_epochs": 2,
    "batch_size": 20,
    "validation_fraction": 0.2,
    "views": {"count": 2},
}
# For tests that need accuracy: the tiny model has too few steps for example mining and progressive resizing.
FULL_DATA_OVERRIDES = {"selection": {"keep": 1}, "resolutions": [], "augmentation": {"cutout": 0}}
needs_7z = pytest.mark.skipif(not shutil.which("7z"), reason="needs 7-Zip")
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers")
needs_make = pytest.mark.skipif(not shutil.which("make") or os.name != "posix", reason="needs make")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def train_tiny(**settings):
    return pipeline.train(**TINY_OVERRIDES | settings)


def train_until_interrupt(monkeypatch, checkpoint_count=2, train=train_tiny, **settings):
    """Raise KeyboardInterrupt after `checkpoint_count` checkpoints, and return the path of the last."""
    save_checkpoint, paths = trainer.save_checkpoint, []

    def save_then_interrupt(checkpoint, path):
        save_checkpoint(checkpoint, path)
        paths.append(path)
        if len(paths) == checkpoint_count:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "save_checkpoint", save_then_interrupt)
        train(**settings)
    return paths[-1]


def write_tiny_config(**settings):
    Path("tiny.toml").write_text(tomli_w.dumps(TINY_OVERRIDES | settings))
    return "tiny.toml"


def build_cli_command(*arguments):
    return [sys.executable, "-m", "pipeline", *map(str, arguments)]


def run_cli(*arguments, **options):
    return subprocess.run(build_cli_command(*arguments), capture_output=True, text=True, **options)


def start_cli_process(*arguments, until):
    """Return the running process once it has printed a line that starts with `until`."""
    process = subprocess.Popen(build_cli_command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(line.startswith(until) for line in process.stdout), process.stderr.read()
    return process


def run_make(*arguments, env=None):
    command = ["make", "-f", ROOT / "Makefile", f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))


def raises_pipeline_error(match):
    return pytest.raises(pipeline.PipelineError, match=match)


def assert_one_error(result, expected_text):
    assert result.returncode != 0
    assert expected_text in result.stderr
    assert "Traceback" not in result.stderr + result.stdout


def encode_png(image, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, "PNG", **options)
    return file.getvalue()


def write_7z(path, members, mode="w", **options):
    with py7zr.SevenZipFile(path, mode, **options) as archive:
        for name, content in members.items():
            archive.writestr(content, name)


def read_7z(path):
    """With py7zr's own extraction, as a reference for SevenZipReader."""
    writers = py7zr.io.BytesIOFactory(1 << 24)
    with py7zr.SevenZipFile(path) as archive:
        archive.extractall(factory=writers)
        names = archive.getnames()
    for writer in writers.products.values():
        writer.seek(0)
    return {name: writers.products[name].read() for name in names}


def replace_7z_images(path, **contents):
    """Keyword names are ids with a leading underscore. None removes the image."""
    members = read_7z(path) | {f"{Path(path).stem}/{key.lstrip('_')}.png": value for key, value in contents.items()}
    write_7z(path, {name: content for name, content in members.items() if content is not None})


def read_labels(path):
    table = Table(path)
    return resolve_labels(table.index_by_id("id", table.get_values("label")), path, "auto")


def edit_table(path, transform):
    transform(pd.read_csv(path)).to_csv(path, index=False)


def flip_byte(path, relative_offset=0.5):
    content = bytearray(Path(path).read_bytes())
    content[int(len(content) * relative_offset)] ^= 0xFF
    Path(path).write_bytes(content)


def read_weight_bytes(run):
    return (run.folder / "weights.safetensors").read_bytes()


def read_submission_bytes():
    return Path("submissions/submission.csv").read_bytes()


def snapshot_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}
