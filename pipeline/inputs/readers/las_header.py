"""Checks of a LAS header against the size of its file, before any decoder trusts its numbers."""

import math
import struct
from typing import BinaryIO, NamedTuple

from pipeline.errors import UnreadableFile
from pipeline.inputs.boxes import Box
from pipeline.inputs.fetching import read_start

HEADER_BYTES = 375
MAX_POINTS = 4_000_000_000
MAX_RECORD_BYTES = 64 << 20
_SHORTEST_HEADER, _VLR_BYTES, _EVLR_BYTES = 227, 54, 60


class Span(NamedTuple):
    """`n_points` are promised in the bytes from `start` to `end`, of a file of `size`."""

    n_points: int
    start: int
    end: int
    size: int


def read_claimed_box(location: str) -> Box | None:
    """The box that a file's header claims, if it can be read and believed."""
    try:
        head = read_start(location, _SHORTEST_HEADER)
    except OSError:
        return None
    if len(head) < _SHORTEST_HEADER or not head.startswith(b"LASF"):
        return None
    east, west, north, south = struct.unpack_from("<4d", head, 179)
    is_sound = 0 < east - west < 1e6 and 0 < north - south < 1e6
    return (west, south, east, north) if is_sound else None


def check_header(file: BinaryIO) -> Span:
    size = file.seek(0, 2)
    file.seek(0)
    head = file.read(HEADER_BYTES)
    if not head.startswith(b"LASF"):
        raise UnreadableFile("it is not a LAS or LAZ file (it does not begin with LASF)")
    minor = head[25] if len(head) > 25 else 0
    if size < (HEADER_BYTES if minor >= 4 else _SHORTEST_HEADER):
        raise UnreadableFile(f"it is cut short inside its header, at {size} bytes; fetch it again")
    header_bytes, start, records, _, _, count = struct.unpack_from("<HIIBHI", head, 94)
    if header_bytes == start == 0:
        raise UnreadableFile(
            "its header was never completed, so its writer was interrupted; export it again"
        )
    if not _SHORTEST_HEADER <= header_bytes <= start <= min(size, MAX_RECORD_BYTES):
        raise UnreadableFile(
            f"its header is damaged or the file cut short: points are said to start at byte "
            f"{start:,} of {size:,}, after a header of {header_bytes:,}"
        )
    if records > 1000 + (start - header_bytes) // _VLR_BYTES:
        raise UnreadableFile(
            f"its header is damaged: it claims {records:,} variable-length records"
        )
    transform = struct.unpack_from("<6d", head, 131)
    if not all(map(math.isfinite, transform)) or min(transform[:3]) <= 0:
        raise UnreadableFile(f"its header is damaged: the scales and offsets are {transform}")
    ends = [size]
    if minor >= 3 and header_bytes >= 235:
        ends += struct.unpack_from("<Q", head, 227)
    if minor >= 4:
        first_record, extended_records, long_count = struct.unpack_from("<QIQ", head, 235)
        ends += [first_record] if extended_records else []
        count = long_count or count
    return Span(count, start, min(end for end in ends if end >= start), size)


def extended_records(file: BinaryIO, start: int, count: int, user: bytes) -> dict[int, bytes]:
    """The extended records of one user, by number. Others, such as waveforms, can be huge."""
    size = file.seek(0, 2)
    found = {}
    for _ in range(min(count, 10_000)):
        if start + _EVLR_BYTES > size:
            break
        file.seek(start)
        owner, number, length = struct.unpack("<2x16sHQ32x", file.read(_EVLR_BYTES))
        if owner.split(b"\0")[0] == user and length <= MAX_RECORD_BYTES:
            found[number] = file.read(length)
        start += _EVLR_BYTES + length
    return found
