import io

import numpy as np
import pytest
from PIL import Image

from pipeline.data.images import decode_image
from tests.support.helpers import encode_png


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encode_png(Image.new("L", (2, 2), 90)), (90, 90, 90)),
        (encode_png(Image.new("1", (2, 2), 1)), (255, 255, 255)),
        (encode_png(Image.new("RGB", (2, 2), (10, 20, 30)).quantize()), (10, 20, 30)),
        (encode_png(Image.new("RGBA", (2, 2), (10, 20, 30, 255))), (10, 20, 30)),
        (encode_png(Image.new("RGBA", (2, 2), (10, 20, 30, 0))), (255, 255, 255)),
        (encode_png(Image.new("LA", (2, 2), (0, 128))), (127, 127, 127)),
        (encode_png(np.full((2, 2), 90 * 257, np.uint16)), (90, 90, 90)),
    ],
    ids=["grey", "bits", "palette", "opaque", "clear", "half", "16 bits"],
)
def test_image_modes_convert_to_rgb(content, colour):
    assert decode_image(content, "x").getpixel((0, 0)) == colour


@pytest.mark.parametrize(
    ("image_format", "options"),
    [
        *((name, {}) for name in ("WEBP", "JPEG", "BMP", "TIFF", "GIF", "PPM")),
        ("PNG", {"icc_profile": bytes(range(256)) * 8192}),
        ("JPEG", {"exif": b"Exif\0\0II*\0\xff\xff\xff\xffgarbage"}),
    ],
)
def test_format_is_detected_from_content_whatever_the_metadata(image_format, options):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), (200, 100, 50)).save(file, image_format, **options)
    assert decode_image(file.getvalue(), "a.jpg").getpixel((4, 4)) == pytest.approx((200, 100, 50), abs=3)


def test_transparent_pixels_of_a_16_bit_image_become_white():
    payload = encode_png(np.array([[0, 40_000]], np.uint16), transparency=0)
    assert np.asarray(decode_image(payload, "1"))[0, :, 0].tolist() == [255, 156]
