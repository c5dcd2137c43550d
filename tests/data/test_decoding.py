from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

import pipeline
from pipeline.data.decoding import select_worker_count
from tests.support.helpers import encode_png, needs_fork, raises_pipeline_error, replace_7z_images


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (None, r"sampleSubmission.csv, row 6: .*test.7z has no image for these ids: 5\."),
        (b"not a picture", "test.7z: Image 5 cannot be decoded"),
        (encode_png(np.zeros((32, 32, 3), np.uint8))[:50], "Image 5 cannot be decoded"),
        (encode_png(Image.new("1", (9000, 9000))), "Image 5 exceeds the limit"),
    ],
    ids=["missing", "text", "truncated", "huge"],
)
@pytest.mark.parametrize("workers", [0, 1])
def test_invalid_image_error_names_the_image(project_directory, member, message, workers):
    replace_7z_images("input/test.7z", _5=member)
    with raises_pipeline_error(message):
        pipeline.extract(num_workers=workers)


def test_workers_need_no_shared_memory(project_directory, monkeypatch):
    for name in ("_new_shared", "_share_fd_cpu_", "_share_filename_cpu_"):
        monkeypatch.setattr(torch.UntypedStorage, name, None)
    assert list(pipeline.extract(num_workers=1).glob("test-*/pixels-*.u8"))


@pytest.mark.parametrize(
    ("core_count", "image_count", "image_bytes", "is_sequential", "expected"),
    [
        (2, 350_000, 2_300, True, 0),
        (4, 350_000, 2_300, True, 3),
        (64, 350_000, 2_300, True, 8),
        (64, 500, 2_300, True, 0),
        (2, 20_000, 120_000, False, 2),
    ],
)
@needs_fork
def test_default_worker_count_depends_on_cores_and_data(
    monkeypatch, core_count, image_count, image_bytes, is_sequential, expected
):
    monkeypatch.setattr("joblib.cpu_count", lambda: core_count)
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: "fork")
    ids = range(image_count)
    reader = Mock(is_sequential=is_sequential, count_bytes=lambda: image_count * image_bytes, list_ids=lambda: ids)
    assert select_worker_count([(reader, ids)]) == expected
