import contextlib
import random
import subprocess

import py7zr
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.readers.seven_zip import SevenZipReader
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError
from tests.support.helpers import flip_byte, needs_7z, raises_pipeline_error, write_7z

METHODS = ["COPY", "LZMA", "LZMA2", "BZIP2", "DEFLATE", "PPMD", "ZSTD"]

CONTENT = {str(number): random.Random(number).randbytes(300 + number) for number in range(1, 31)}

MEMBERS = {f"train/{key}.png": content for key, content in CONTENT.items()}


def get_filters(name):
    return [{"id": getattr(py7zr, f"FILTER_{name}")}]


def read_all_images(path):
    archive = SevenZipReader(path)
    return dict(archive.read_images(archive.list_ids()))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "train.7z"


@given(
    blocks=st.lists(st.lists(st.binary(min_size=1, max_size=200), min_size=2, max_size=5), min_size=1, max_size=3),
    name=st.sampled_from(METHODS[:5]),
    data=st.data(),
)
def test_requested_members_have_their_own_bytes(tmp_path_factory, blocks, name, data):
    path, contents = tmp_path_factory.mktemp("archives") / "a.7z", {}
    for block in blocks:
        block_contents = {str(len(contents) + index): content for index, content in enumerate(block)}
        write_7z(
            path,
            {f"a/b/{k}.png": v for k, v in block_contents.items()},
            "a" if contents else "w",
            filters=get_filters(name),
        )
        contents |= block_contents
    requested_ids = data.draw(st.sets(st.sampled_from(sorted(contents))))
    assert dict(SevenZipReader(path).read_images(requested_ids)) == {key: contents[key] for key in requested_ids}


@given(st.floats(0, 0.9999), st.sampled_from(["COPY", "LZMA2"]))
def test_corruption_never_yields_incorrect_content(tmp_path_factory, relative_offset, name):
    path = tmp_path_factory.mktemp("archives") / "a.7z"
    write_7z(path, MEMBERS, filters=get_filters(name))
    flip_byte(path, relative_offset)
    with contextlib.suppress(PipelineError):
        assert read_all_images(path).items() <= CONTENT.items()


@pytest.mark.parametrize("name", METHODS)
def test_reads_every_py7zr_method(path, name):
    write_7z(path, MEMBERS, filters=get_filters(name))
    assert read_all_images(path) == CONTENT


@needs_7z
@pytest.mark.parametrize(
    "switches", ["", "-ms=off", "-ms=4f", "-m0=lzma", "-m0=ppmd", "-m0=bzip2", "-m0=deflate", "-mx=0", "-mhc=off"]
)
def test_reads_7zip_archives_and_ignores_hidden_files(path, tmp_path, switches):
    ignored_files = {
        "__MACOSX/train/._1.png": b"x",
        "train/._2.png": b"x",
        "train/Thumbs.db": b"x",
        "train/.DS_Store": b"",
    }
    for name, content in (MEMBERS | ignored_files | {"train/99.PNG": b""}).items():
        (tmp_path / "deep" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "deep" / name).write_bytes(content)
    subprocess.run(["7z", "a", "-bso0", *switches.split(), path, "deep"], cwd=tmp_path, check=True)
    assert read_all_images(path) == CONTENT | {"99": b""}


def test_directory_entry_inside_a_block_does_not_shift_members(path, tmp_path):
    (tmp_path / "sub").mkdir()
    with py7zr.SevenZipFile(path, "w") as archive:
        archive.writestr(b"one", "1.png")
        archive.write(tmp_path / "sub", "sub")
        archive.writestr(b"two", "2.png")
        archive.writestr(b"three", "3.png")
    write_7z(path, {"4.png": b"four", "5.png": b"five"}, "a")
    assert dict(SevenZipReader(path).read_images({"2", "3", "5"})) == {"2": b"two", "3": b"three", "5": b"five"}


def test_reading_stops_at_the_last_requested_member(path):
    write_7z(path, MEMBERS, filters=get_filters("LZMA"))
    flip_byte(path, 0.8)
    assert dict(SevenZipReader(path).read_images({"2"})) == {"2": CONTENT["2"]}
    with raises_pipeline_error("is corrupt"):
        read_all_images(path)


def test_uncompressed_members_are_checksummed(path):
    write_7z(path, MEMBERS, filters=get_filters("COPY"))
    flip_byte(path, 0.01)
    with raises_pipeline_error("image 1 fails its checksum"):
        read_all_images(path)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda content: content[:5000], "truncated"),
        (lambda content: content[:20], "truncated"),
        (lambda content: content[:-3] + b"abc", "corrupt"),
        (lambda _: b"\n<!DOCTYPE html><html>Sign in</html>", "web page"),
        (lambda _: b"", "not a 7z archive"),
    ],
)
def test_corrupt_archive_error_names_the_cause(path, corrupt, message):
    write_7z(path, MEMBERS)
    path.write_bytes(corrupt(path.read_bytes()))
    with raises_pipeline_error(f"train.7z is.* {message}"):
        read_all_images(path)


@pytest.mark.parametrize("encrypt_header", [False, True])
def test_encrypted_archive_raises(path, encrypt_header):
    write_7z(path, MEMBERS, password="secret", header_encryption=encrypt_header)
    with raises_pipeline_error("encrypted"):
        read_all_images(path)


def test_duplicate_ids_raise(path):
    write_7z(path, {"a/7.png": b"x", "a/007.png": b"y"})
    with raises_pipeline_error("a/7.png and a/007.png both have the id 7"):
        read_all_images(path)


def test_archive_enforces_size_limits(path, monkeypatch):
    write_7z(path, {"1.png": bytes(limits.MAX_MEMBER_BYTES + 1)}, filters=get_filters("ZSTD"))
    with raises_pipeline_error("1.png exceeds the limit of 64 MB"):
        SevenZipReader(path).list_ids()
    write_7z(path, MEMBERS)
    monkeypatch.setattr(py7zr.archiveinfo, "MAX_SUBSTREAMS", limits.MAX_ARCHIVE_MEMBERS)  # restored at teardown
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 29)
    with raises_pipeline_error("limit of 29 files"):
        SevenZipReader(path).list_ids()
