import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pipeline
from pipeline.data.competition import Competition
from tests.support.helpers import encode_png, flip_byte, read_7z, replace_7z_images, snapshot_files


def assert_cache_matches_archive():
    members, competition = read_7z("input/test.7z"), Competition(Path("input"), Path("working/cache"))
    cache = competition.test_images.get_cache((32, 32))
    assert cache.find_missing_ids(competition.test_ids.index).empty
    expected = [Image.open(io.BytesIO(members[f"test/{key}.png"])) for key in competition.test_ids.index]
    assert np.array_equal(cache.get_images(competition.test_ids.index), np.stack(expected))


@pytest.mark.parametrize("workers", [0, 2])
def test_cache_matches_archive_and_input_is_unchanged(project_directory, workers):
    initial_files = snapshot_files("input")
    pipeline.extract(num_workers=workers)
    assert_cache_matches_archive()
    assert snapshot_files("input") == initial_files
    assert len(snapshot_files("working")) < 12


@pytest.mark.slow
def test_extract_works_with_spawned_workers(project_directory):
    script = "import multiprocessing as m, pipeline; m.set_start_method('spawn'); pipeline.extract(num_workers=1)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert_cache_matches_archive()


def test_larger_fraction_extracts_only_missing_images(project_directory, capsys):
    pipeline.extract(sample_fraction=0.25, test_sample_fraction=0.1)
    assert "100 images from input/train.7z and 12 images" in capsys.readouterr().out.replace("\\", "/")
    pipeline.extract()
    assert "300 images from input/train.7z and 108 images" in capsys.readouterr().out.replace("\\", "/")
    pipeline.extract()
    assert "Extracting" not in capsys.readouterr().out
    assert_cache_matches_archive()


def test_changed_archive_invalidates_the_cache(project_directory):
    pipeline.extract()
    replace_7z_images("input/test.7z", _77=encode_png(np.zeros((32, 32, 3), np.uint8)))
    pipeline.extract()
    assert_cache_matches_archive()


@pytest.mark.parametrize("name", ["pixels-32x32.u8", "index-32x32.npz", "ids.npz"])
@pytest.mark.parametrize("corrupt", [flip_byte, Path.unlink, lambda path: path.write_bytes(b"")])
def test_corrupt_cache_is_rebuilt(project_directory, name, corrupt):
    pipeline.extract()
    corrupt(next(project_directory.glob(f"working/cache/test-*/{name}")))
    pipeline.extract()
    assert_cache_matches_archive()
