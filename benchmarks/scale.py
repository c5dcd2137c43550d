"""`python -m benchmarks.scale`: a tiny model on Kaggle's number of test images and on ten times as many."""

import io
import struct
import tempfile
import zlib
from pathlib import Path

from PIL import Image
from py7zr.archiveinfo import write_uint64

from benchmarks.measure import build_command, measure_process
from pipeline.data.competition_writer import write_competition
from pipeline.data.synthetic import generate_shapes

SIDE_LENGTH = 8
CONFIG = "recipe = 'basic'\nnum_epochs = 1\nmodel = { stages = [[4]], hidden = 0 }\n"


def encode_uint64(value: int) -> bytes:
    file = io.BytesIO()
    write_uint64(file, value)
    return file.getvalue()


def write_repeated_archive(path: Path, png: bytes, count: int) -> None:
    """A .7z of one stored block, written directly: py7zr would need gigabytes and many minutes."""
    total_size = encode_uint64(len(png) * count)
    names = b"\0" + "".join(f"test/{image_id}.png\0" for image_id in range(1, count + 1)).encode("utf-16-le")
    header = b"\x01\x04\x06\x00\x01\x09" + total_size + b"\x00\x07\x0b\x01\x00\x01\x01\x00\x0c" + total_size + b"\x00"
    header += b"\x08\x0d" + encode_uint64(count) + b"\x09" + encode_uint64(len(png)) * (count - 1)
    header += b"\x0a\x01" + struct.pack("<I", zlib.crc32(png)) * count + b"\x00\x00"
    header += b"\x05" + encode_uint64(count) + b"\x11" + encode_uint64(len(names)) + names + b"\x00\x00"
    start = struct.pack("<QQI", len(png) * count, len(header), zlib.crc32(header))
    with path.open("wb") as file:
        file.writelines(
            [b"7z\xbc\xaf\x27\x1c\x00\x04", struct.pack("<I", zlib.crc32(start)), start, png * count, header]
        )


def main() -> None:
    png = io.BytesIO()
    Image.fromarray(next(generate_shapes(1, 0, SIDE_LENGTH))[0]).save(png, "PNG")
    for count in (300_000, 3_000_000):
        with tempfile.TemporaryDirectory() as temporary_directory:
            input_dir, config = Path(temporary_directory, "input"), Path(temporary_directory, "tiny.toml")
            write_competition(
                input_dir, "demo", generate_shapes(200, 1, SIDE_LENGTH), generate_shapes(1, 2, SIDE_LENGTH)
            )
            write_repeated_archive(input_dir / "test.7z", png.getvalue(), count)
            (input_dir / "sampleSubmission.csv").write_text(
                "id,label\n" + "".join(f"{n + 1},x\n" for n in range(count))
            )
            config.write_text(CONFIG)
            paths = {
                "input_dir": input_dir,
                "working_dir": temporary_directory,
                "submissions_dir": temporary_directory,
                "config": config,
            }
            for command_name in ("extract", "train", "predict", "check"):
                measurement = measure_process(build_command("cli", command_name, **paths))
                print(
                    f"{count:>9,} ids: {command_name:8}{measurement.seconds:7.1f} s{measurement.gigabytes:6.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
