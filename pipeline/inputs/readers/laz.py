"""Decompressing LAZ and COPC, without inventing or dropping points when the file is wrong."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import lazrs
import numpy as np
from numpy.typing import NDArray

from mcda.threads import thread_count
from pipeline.errors import UnreadableFile, miscounted
from pipeline.inputs.readers.las_header import MAX_POINTS, Span
from pipeline.inputs.readers.laz_table import LazChunk, read_chunks

_UNCHUNKED = 1
# Formats 6 to 10 compress each field in a layer of its own, so unused ones need not be decoded.
_USED_LAYERS = {
    0: lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL,
    1: lazrs.SELECTIVE_DECOMPRESS_Z,
    2: lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION,
    3: lazrs.SELECTIVE_DECOMPRESS_FLAGS,
    4: lazrs.SELECTIVE_DECOMPRESS_INTENSITY,
    7: lazrs.SELECTIVE_DECOMPRESS_POINT_SOURCE_ID,
}
# Undecoded, each point has the time of its chunk's first, which is enough to tell the day.
_FIELDS = sum(_USED_LAYERS.values()) | lazrs.SELECTIVE_DECOMPRESS_RGB
# The layers of each type of item: point, colour, colour and infrared, waveform.
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}
_EXTRA_BYTES_ITEM = 14
# What a broken download or disk leaves. Sound compressed data seldom holds such a run.
_HOLE = bytes(512)
# More bytes than an encoder leaves unread after its last point.
_LEFTOVER_BYTES = 4
# The records decoded at once. A file with a larger chunk is streamed, on one core.
_BATCH_BYTES = 48 << 20
_STREAM_POINTS = 1 << 14

Records = NDArray[np.uint8]


class LazRecords:
    """The records in file order. It never seeks by point, which in COPC gives wrong ones."""

    def __init__(self, file: BinaryIO, span: Span, description: bytes, record_bytes: int) -> None:
        self._file, self._span = file, span
        self._description, self._record_bytes = description, record_bytes
        vlr = lazrs.LazVlr(description)
        if vlr.item_size() != record_bytes:
            raise UnreadableFile("its header is damaged: the point size is not the compressor's")
        if span.n_points > MAX_POINTS:
            raise UnreadableFile(
                f"its header promises {span.n_points} points; a file's limit is {MAX_POINTS:,}"
            )
        compressor, n_items = struct.unpack_from("<H30xH", description)
        self._layers = sum(
            size if kind == _EXTRA_BYTES_ITEM else _LAYERS.get(kind, 0)
            for kind, size, _ in struct.iter_unpack("<3H", description[34 : 34 + 6 * n_items])
        )
        self._chunks: list[LazChunk] = []
        # Even an empty file has the table's offset, the table and an empty chunk.
        if span.n_points or span.end - span.start >= 100 + record_bytes:
            if compressor != _UNCHUNKED:
                self._chunks = read_chunks(file, span, vlr, self._layers > 0)
            elif vlr.uses_variable_size_chunks():
                raise UnreadableFile(
                    "it was compressed by an early LASzip, without a chunk table, which cannot "
                    "be decoded; compress it again with a current LASzip"
                )
            elif not span.n_points:
                raise miscounted(0, "some")
        largest = max((chunk.n_points for chunk in self._chunks), default=0)
        self._chunks_a_batch = _BATCH_BYTES // (largest * record_bytes) if largest else 0

    def batches(self) -> Iterator[Records]:
        try:
            if self._chunks_a_batch:
                yield from self._side_by_side()
            elif self._span.n_points:
                yield from self._streamed()
        except lazrs.LazrsError as error:
            raise UnreadableFile(
                f"header promises {self._span.n_points} points, but the compressed data ends "
                f"early or is damaged ({error}); fetch it again"
            ) from None

    def check_count(self) -> None:
        """Refuse a file whose last chunk holds more points than the header leaves for it."""
        if self._chunks_a_batch and not self._layers and self._has_leftover(self._chunks[-1]):
            raise miscounted(self._span.n_points, "more, or is damaged")

    def check_chunks(self) -> None:
        """Refuse a file with a damaged chunk that still decodes. This decodes the file again.

        LAZ has no checksum, but a sound chunk needs all its bytes, and a decoder that has lost
        its way either runs out of them or leaves some over.
        """
        for chunk in filter(self._has_leftover, self._chunks if self._chunks_a_batch else ()):
            raise _damaged(chunk)

    def _side_by_side(self) -> Iterator[Records]:
        # lazrs holds the GIL, and gives each chunk of a call to one of a pool of all the cores.
        threads, size = thread_count(), self._chunks_a_batch
        if threads == 1 or threads < (os.cpu_count() or 1):
            size = min(size, threads)
        for first in range(0, len(self._chunks), size):
            chunks = self._chunks[first : first + size]
            contents = [self._read(chunk) for chunk in chunks]
            for chunk, data in zip(chunks, contents, strict=True):
                if _HOLE in data and self._has_leftover(chunk):
                    raise _damaged(chunk)
            yield self._decode(chunks, contents, _FIELDS)

    def _decode(self, chunks: list[LazChunk], contents: list[bytes], fields: int) -> Records:
        table = [(c.n_points, len(data)) for c, data in zip(chunks, contents, strict=True)]
        records = np.empty(sum(chunk.n_points for chunk in chunks) * self._record_bytes, np.uint8)
        selection = lazrs.DecompressionSelection(fields)
        lazrs.decompress_points_with_chunk_table(
            b"".join(contents), self._description, records, table, selection
        )
        return records

    def _read(self, chunk: LazChunk) -> bytes:
        self._file.seek(chunk.start)
        data = self._file.read(chunk.length)
        # The decoder would reserve whatever memory a damaged layer's size asks for.
        if self._layers and sum(self._layer_sizes(data)) > len(data):
            raise _damaged(chunk)
        return data

    def _layer_sizes(self, data: bytes) -> list[int]:
        """They follow the chunk's first point and its number of points."""
        return list(struct.unpack_from(f"<{self._layers}I", data, self._record_bytes + 4))

    def _has_leftover(self, chunk: LazChunk) -> bool:
        for data, fields in self._shortened(self._read(chunk)):
            with suppress(lazrs.LazrsError):
                self._decode([chunk], [data], fields)
                return True
        return False

    def _shortened(self, data: bytes) -> Iterator[tuple[bytes, int]]:
        """The chunk without the last bytes of each layer in turn, and the field that needs them."""
        if not self._layers:
            yield data[:-_LEFTOVER_BYTES], _FIELDS
            return
        for layer, fields in _USED_LAYERS.items():
            sizes, changed = self._layer_sizes(data), bytearray(data)
            if sizes[layer] > _LEFTOVER_BYTES:
                sizes[layer] -= _LEFTOVER_BYTES
                struct.pack_into(f"<{self._layers}I", changed, self._record_bytes + 4, *sizes)
                yield bytes(changed), fields

    def _streamed(self) -> Iterator[Records]:
        span = self._span
        self._file.seek(span.start)
        source = _Fenced(self._file, span.size)
        selection = lazrs.DecompressionSelection(_FIELDS)
        decoder = lazrs.LasZipDecompressor(source, self._description, selection)
        # What follows the last point would otherwise be decoded as more points.
        source.end = self._chunks[-1].start + self._chunks[-1].length if self._chunks else span.end
        for first in range(0, span.n_points, _STREAM_POINTS):
            count = min(_STREAM_POINTS, span.n_points - first)
            records = np.empty(count * self._record_bytes, np.uint8)
            decoder.decompress_many(records)
            yield records
        if self._chunks and not self._layers:
            with suppress(lazrs.LazrsError, OSError):
                decoder.read_raw_bytes_into(bytearray(_LEFTOVER_BYTES))
                raise miscounted(span.n_points, "more, or is damaged")


def _damaged(chunk: LazChunk) -> UnreadableFile:
    return UnreadableFile(f"its chunk at byte {chunk.start:,} is damaged; fetch it again")


class _Fenced:
    """A file that seems to stop at `end`."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self._file, self.end = file, end
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int) -> bytes:
        return self._file.read(max(min(size, self.end - self._file.tell()), 0))
