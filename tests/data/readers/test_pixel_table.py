import numpy as np
import pytest

from pipeline.data.images import decode_image
from pipeline.data.readers.pixel_table import PixelTableReader
from tests.support.helpers import raises_pipeline_error


def write_rows(path, rows, separator=",", prefix="", encoding="utf-8"):
    lines = [["id", *(f"pixel{index}" for index in range(16))], *rows]
    path.write_text(prefix + "\n".join(separator.join(map(str, line)) for line in lines), encoding)
    return PixelTableReader(path)


@pytest.mark.parametrize(("separator", "prefix", "encoding"), [(",", "", "utf-8"), (";", "Digits\n\n", "utf-16")])
def test_rows_become_images_by_id(tmp_path, separator, prefix, encoding):
    reader = write_rows(tmp_path / "train.csv", [[7, *range(16)], [], [3, *[200] * 16]], separator, prefix, encoding)
    images = {key: np.asarray(decode_image(payload, key))[..., 0] for key, payload in reader.read_images(["7", "3"])}
    assert images["7"].tolist() == np.arange(16).reshape(4, 4).tolist()
    assert (images["3"] == 200).all()


@pytest.mark.parametrize("value", [256, -1, 0.5, "x", ""])
def test_invalid_pixel_is_named(tmp_path, value):
    reader = write_rows(tmp_path / "train.csv", [[1, *range(16)], [2, *range(15), value]])
    with raises_pipeline_error("row 3: pixel15"):
        list(reader.read_images(["2"]))


def test_row_without_pixels_is_named(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text(
        ",".join(["label", *(f"pixel{index}" for index in range(64))]) + "\n1" + ",0" * 64 + "\n2" + "," * 64
    )
    with raises_pipeline_error("row 3 has no pixels"):
        list(PixelTableReader(path).read_images(["1", "2"]))


def test_pixels_follow_the_column_numbers_in_any_column_order(tmp_path):
    order = sorted(range(16), key=str)
    (path := tmp_path / "test.csv").write_text(
        ",".join(f"pixel{index}" for index in order) + "\n" + ",".join(map(str, order))
    )
    ((_, payload),) = PixelTableReader(path).read_images(["1"])
    assert payload.endswith(bytes(range(16)))
