"""A LAZ file's table of chunks, checked against its header before any point is decoded."""

import struct
from typing import BinaryIO, NamedTuple

import lazrs

from pipeline.errors import UnreadableFile, miscounted
from pipeline.inputs.readers.las_header import Span

_MAX_CHUNKS = 5_000_000
_OFFSET_BYTES = 8
_DAMAGED = "its chunk table is damaged; fetch it again"


class LazChunk(NamedTuple):
    n_points: int
    start: int
    length: int


def read_chunks(file: BinaryIO, span: Span, vlr: lazrs.LazVlr, is_layered: bool) -> list[LazChunk]:
    """The chunks that hold points. Together they hold as many as the header promises."""
    end = _find_table(file, span)
    file.seek(span.start)
    chunks, start = [], span.start + _OFFSET_BYTES
    for n_points, length in lazrs.read_chunk_table(file, vlr):
        # Some writers close a file with a chunk too short for even its first point.
        if n_points and length >= vlr.item_size():
            chunks.append(LazChunk(n_points, start, length))
        start += length
    if start > end:
        raise UnreadableFile(_DAMAGED)
    most = least = sum(chunk.n_points for chunk in chunks)
    if chunks and not vlr.uses_variable_size_chunks():
        # The table gives the last chunk its full size. Only a layered chunk states its own.
        last = chunks.pop()
        earlier = most - last.n_points
        least = earlier + 1
        if is_layered:
            most = least = earlier + _unpack(file, "<I", last.start + vlr.item_size())
        chunks.append(last._replace(n_points=span.n_points - earlier))
    if not least <= span.n_points <= most:
        raise miscounted(span.n_points, most if least == most else f"{least} to {most}")
    return [chunk for chunk in chunks if chunk.n_points]


def _find_table(file: BinaryIO, span: Span) -> int:
    first = span.start + _OFFSET_BYTES
    table = _unpack(file, "<q", span.start) if span.size >= first else 0
    if table == -1:  # a writer that could not seek puts the offset last
        table = _unpack(file, "<q", span.size - _OFFSET_BYTES)
    if not first <= table <= span.size - _OFFSET_BYTES:
        raise UnreadableFile(
            f"header promises {span.n_points} points, but the file is cut short at "
            f"{span.size:,} bytes, before its chunk table; fetch it again"
        )
    # The decoder would reserve memory for any number of chunks, and abort the process.
    if _unpack(file, "<I", table + 4) > min(_MAX_CHUNKS, table - span.start):
        raise UnreadableFile(_DAMAGED)
    return table


def _unpack(file: BinaryIO, code: str, position: int) -> int:
    file.seek(position)
    return struct.unpack(code, file.read(struct.calcsize(code)))[0]
