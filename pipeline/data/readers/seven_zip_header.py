"""Parsing a .7z header into member names, sizes, checksums and solid blocks."""

import io
import zlib
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from pipeline.utils import limits
from pipeline.utils.errors import PipelineError

MAGIC = b"7z\xbc\xaf\x27\x1c"
SIGNATURE_BYTES = 32
# Property ids of the 7z format.
STREAMS_INFO_ID, FILES_INFO_ID, EMPTY_STREAM_ID, NAME_ID = b"\x04", b"\x05", b"\x0e", b"\x11"


@dataclass
class SolidBlock:
    """Members that are compressed as one stream, and so can only be read in order."""

    coder: Any
    offset: int
    packed_size: int
    members: range


@dataclass
class ArchiveHeader:
    names: list[str]
    sizes: list[int]
    checksums: list[int | None]
    blocks: list[SolidBlock]


def read_header(path: Path, file: BinaryIO) -> ArchiveHeader:
    header = _decompress_header(path, file)
    sizes, checksums, blocks = _parse_streams(header) if _consume_section_id(header, STREAMS_INFO_ID) else ([], [], [])
    names = _parse_names(header) if _consume_section_id(header, FILES_INFO_ID) else []
    return ArchiveHeader(names, sizes + [0] * (len(names) - len(sizes)), checksums, blocks)


def _decompress_header(path: Path, file: BinaryIO) -> io.BytesIO:
    from py7zr import archiveinfo

    prefix = file.read(512)
    if prefix.lstrip().startswith(b"<"):
        raise PipelineError(
            f"{path} is a web page, not an archive. Sign in to Kaggle, accept the competition's rules, "
            "and download it again."
        )
    if not prefix.startswith(MAGIC):
        raise PipelineError(f"{path} is not a 7z archive. Download it again.")
    truncation_error = PipelineError(f"{path} is truncated: its download did not finish. Download it again.")
    if len(prefix) < SIGNATURE_BYTES:
        raise truncation_error
    signature = archiveinfo.SignatureHeader.retrieve(file)
    if SIGNATURE_BYTES + signature.nextheaderofs + signature.nextheadersize > path.stat().st_size:
        raise truncation_error
    file.seek(SIGNATURE_BYTES + signature.nextheaderofs)
    raw_header = file.read(min(signature.nextheadersize, archiveinfo.MAX_HEADER_SIZE))
    if zlib.crc32(raw_header) != signature.nextheadercrc:
        raise ValueError("its header fails its checksum")

    class UnparsedHeader(archiveinfo.Header):
        content = io.BytesIO()

        def _extract_header_info(self, fp: Any) -> None:
            self.content = fp

    header: UnparsedHeader = UnparsedHeader.retrieve(file, io.BytesIO(raw_header), SIGNATURE_BYTES)
    return header.content


def _consume_section_id(header: io.BytesIO, section_id: bytes) -> bool:
    next_id = header.read(1)
    if next_id != section_id:
        header.seek(-len(next_id), io.SEEK_CUR)
    return next_id == section_id


def _parse_names(header: io.BytesIO) -> list[str]:
    """py7zr parses names one character at a time, which takes seconds for 300,000 members."""
    from py7zr.archiveinfo import check_count, read_boolean, read_uint64

    member_count = check_count(header, read_uint64(header), "files", hard_max=limits.MAX_ARCHIVE_MEMBERS)
    properties = {}
    while (property_id := header.read(1)).strip(b"\0"):
        properties[property_id] = header.read(read_uint64(header))
    names = properties[NAME_ID][1:].decode("utf-16-le").replace("\\", "/").split("\0", member_count)[:-1]
    is_empty = [False] * member_count
    if EMPTY_STREAM_ID in properties:
        is_empty = read_boolean(io.BytesIO(properties[EMPTY_STREAM_ID]), member_count)
    # Non-empty members are in block order. Empty ones go last, so that indices match the list of sizes.
    return [name for name, _ in sorted(zip(names, is_empty, strict=True), key=itemgetter(1))]


def _parse_streams(header: io.BytesIO) -> tuple[list[int], list[int | None], list[SolidBlock]]:
    from py7zr import archiveinfo

    # py7zr checks this limit before it allocates; its default allows gigabytes of entries.
    archiveinfo.MAX_SUBSTREAMS = limits.MAX_ARCHIVE_MEMBERS
    streams: Any = archiveinfo.StreamsInfo.retrieve(header)
    coders, pack_info, members = streams.unpackinfo.folders, streams.packinfo, streams.substreamsinfo
    sizes = members.unpacksizes or [coder.get_unpack_size() for coder in coders]
    checksums = [crc if defined else None for crc, defined in zip(members.digests, members.digestsdefined, strict=True)]
    starts = list(accumulate(members.num_unpackstreams_folders, initial=0))
    blocks, stream_index = [], 0
    for index, coder in enumerate(coders):
        offset = SIGNATURE_BYTES + pack_info.packpos + pack_info.packpositions[stream_index]
        member_range = range(starts[index], starts[index + 1])
        blocks.append(SolidBlock(coder, offset, pack_info.packsizes[stream_index], member_range))
        stream_index += len(coder.packed_indices)
    return sizes, checksums, blocks
