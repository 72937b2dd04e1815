"""Decompressing LAZ without inventing or dropping points when its header is wrong."""

import struct
from contextlib import suppress
from typing import BinaryIO

import lazrs

from pipeline.archive.errors import UnreadableFile
from pipeline.archive.readers.las_header import MAX_POINTS, Span

_UNCHUNKED, _LAYERED = 1, 3
_MAX_CHUNKS = 5_000_000
# Formats 6 to 10 compress each field apart, so that those never used need not be decoded.
_FIELDS = (
    lazrs.SELECTIVE_DECOMPRESS_Z
    | lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION
    | lazrs.SELECTIVE_DECOMPRESS_FLAGS
    | lazrs.SELECTIVE_DECOMPRESS_INTENSITY
    | lazrs.SELECTIVE_DECOMPRESS_POINT_SOURCE_ID
)
# More bytes than an encoder leaves unread after its last point.
_LEFTOVER_BYTES = 16


class LazRecords:
    """The records of a LAZ or COPC file, in order: seeking in COPC gives wrong points."""

    def __init__(self, file: BinaryIO, span: Span, description: bytes, record_bytes: int) -> None:
        self._file, self._span, self._record_bytes = file, span, record_bytes
        self._vlr = lazrs.LazVlr(description)
        (self._compressor,) = struct.unpack_from("<H", description)
        if self._vlr.item_size() != record_bytes:
            raise UnreadableFile("its header is damaged: the point size is not the compressor's")
        if span.n_points > MAX_POINTS:
            raise UnreadableFile(
                f"its header promises {span.n_points} points; a file's limit is {MAX_POINTS:,}"
            )
        end = self._check_chunks()
        if span.n_points:
            file.seek(span.start)
            source = _Fenced(file, span.size)
            selection = lazrs.DecompressionSelection(_FIELDS)
            self._decoder = lazrs.LasZipDecompressor(source, description, selection)
            # What follows the last point would otherwise be decoded as more points.
            source.end = end

    def readinto(self, records: memoryview) -> None:
        try:
            self._decoder.decompress_many(records)
        except lazrs.LazrsError as error:
            raise UnreadableFile(
                f"header promises {self._span.n_points} points, but the compressed data ends early "
                f"or is damaged ({error})"
            ) from None

    def finish(self) -> None:
        if self._span.n_points and self._compressor not in (_UNCHUNKED, _LAYERED):
            with suppress(lazrs.LazrsError, OSError):
                self._decoder.read_raw_bytes_into(bytearray(_LEFTOVER_BYTES))
                raise self._miscounted("more, or is damaged")

    def _check_chunks(self) -> int:
        """Compare the chunk table with the header, and give the end of the points."""
        span = self._span
        # Even an empty file has the table's offset, the table and an empty chunk.
        if span.n_points == 0 and span.end - span.start < 100 + self._record_bytes:
            return span.end
        if self._compressor == _UNCHUNKED:
            if self._vlr.uses_variable_size_chunks():
                raise UnreadableFile(
                    "it was compressed by an early LASzip, without a chunk table, which cannot "
                    "be decoded; compress it again with a current LASzip"
                )
            if span.n_points == 0:
                raise self._miscounted("some")
            return span.end
        end = self._find_table()
        self._file.seek(span.start)
        chunks = [chunk for chunk in lazrs.read_chunk_table(self._file, self._vlr) if chunk[1]]
        if sum(length for _, length in chunks) > end - span.start:
            raise UnreadableFile("its chunk table is damaged; fetch it again")
        most = least = sum(count for count, _ in chunks)
        if chunks and not self._vlr.uses_variable_size_chunks():
            least = most - chunks[-1][0] + 1
            if self._compressor == _LAYERED:
                last = span.start + 8 + sum(length for _, length in chunks[:-1])
                most = least = least - 1 + self._unpack("<I", last + self._record_bytes)
        if not least <= span.n_points <= most:
            raise self._miscounted(str(most) if least == most else f"{least} to {most}")
        return end

    def _find_table(self) -> int:
        span = self._span
        table = self._unpack("<q", span.start) if span.size >= span.start + 8 else 0
        if table == -1:  # a writer that could not seek puts the offset last
            table = self._unpack("<q", span.size - 8)
        if not span.start + 8 <= table <= span.size - 8:
            raise UnreadableFile(
                f"header promises {span.n_points} points, but the file is cut short at "
                f"{span.size:,} bytes, before its chunk table; fetch it again"
            )
        # The decoder would reserve memory for any number of chunks, and abort the process.
        if self._unpack("<I", table + 4) > min(_MAX_CHUNKS, table - span.start):
            raise UnreadableFile("its chunk table is damaged; fetch it again")
        return table

    def _unpack(self, code: str, position: int) -> int:
        self._file.seek(position)
        return struct.unpack(code, self._file.read(struct.calcsize(code)))[0]

    def _miscounted(self, held: str) -> UnreadableFile:
        return UnreadableFile(f"header promises {self._span.n_points} points, file holds {held}")


class _Fenced:
    """A file that seems to stop at `end`."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self._file, self.end = file, end
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(max(min(size, self.end - self._file.tell()), 0))
