"""LAS 1.0 to 1.4 in every point format, LAZ and COPC."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from io import BytesIO
from typing import Any, BinaryIO

import laspy
import numpy as np
from numpy.typing import NDArray

from pipeline import files
from pipeline.errors import UnreadableFile, miscounted
from pipeline.inputs.boxes import Box, Extent
from pipeline.inputs.crs import Reference, read_reference
from pipeline.inputs.fetching import read_start
from pipeline.inputs.packed import is_packed
from pipeline.inputs.points import COLORS, PART_POINTS, ROWS, Packed, pack_attributes
from pipeline.inputs.readers.flight_date import GpsTimes, is_plausible
from pipeline.inputs.readers.las_header import (
    HEADER_BYTES,
    MAX_RECORD_BYTES,
    Span,
    check_header,
    extended_records,
    read_claimed_box,
)
from pipeline.inputs.readers.laz import LazRecords, Records
from pipeline.inputs.readers.reading import DateSource

_PROJECTION = "LASF_Projection"
_WKT_RECORD, _GEOKEY_RECORD = 2112, 34735
# The records of one step stay in the processor's cache while their fields are picked out.
_STEP_BYTES = 1 << 20
# Points this part of a header's extent beyond it are more than rounding, and may be damage.
_FAR_OUTSIDE = 0.01
# More than the Earth's, even in feet.
_MAX_RELIEF = 1e5
_TAIL_BYTES = 1 << 16
# A disk block of records that are all zeros was reserved and never written.
_BLANK_RUN = 128


class LasPoints:
    dtype = "int32"

    def __init__(self, file: BinaryIO) -> None:
        span = check_header(file)
        file.seek(0)
        self._header = header = laspy.LasHeader.read_from(file)
        self.scale, self.offset = tuple(header.scales.tolist()), tuple(header.offsets.tolist())
        self.reference, problems = read_reference(
            *_crs_records(header, file, header.start_of_first_evlr)
        )
        self._problems = list(problems)
        self._record = header.point_format.dtype()
        self._fields = self._record.names or ()
        self.extras: tuple[str, ...] = COLORS if "red" in self._fields else ()
        self._times = GpsTimes()
        self._step = max(_STEP_BYTES // self._record.itemsize, 1)
        self._file, self._count = file, span.n_points
        self._laz = None
        if header.are_points_compressed:
            if not (descriptions := header.vlrs.get("LasZipVlr")):
                raise UnreadableFile("it is compressed but lacks the record that says how")
            self._laz = LazRecords(file, span, descriptions[0].record_data, self._record.itemsize)
        else:
            self._count = self._count_records(span)
            file.seek(span.start)

    def parts(self) -> Iterator[Packed]:
        batches = self._laz.batches() if self._laz else self._uncompressed()
        records = np.empty(0, self._record)
        for first in range(0, self._count, PART_POINTS):
            part = np.empty(
                (ROWS + len(self.extras), min(PART_POINTS, self._count - first)), np.int32
            )
            filled = 0
            while filled < part.shape[1]:
                records = records if len(records) else next(batches).view(self._record)
                count = min(self._step, len(records), part.shape[1] - filled)
                _pack(records[:count], part[:, filled : filled + count])
                if "gps_time" in self._fields:
                    self._times.add(records["gps_time"][:count])
                records, filled = records[count:], filled + count
            if not self._laz and np.any(self._header.maxs > self._header.mins):
                _refuse_blanks(part, is_last=first + PART_POINTS >= self._count)
            yield part
        next(batches, None)  # a decoder checks the end of its data last

    def date(self) -> tuple[date, DateSource] | tuple[None, None]:
        if flown := self._times.day():
            return flown, "gps"
        created = self._header.creation_date
        return (created, "header") if created and is_plausible(created) else (None, None)

    def problems(self, extent: Extent | None) -> list[str]:
        if extent is None:
            return self._problems
        header = self._header
        excess = np.array([header.mins - extent[:3], extent[3:] - header.maxs])
        slack = np.multiply(self.scale, 1.001) + 1e-6
        # These checks cost a second decoding, so they wait for the header to disagree.
        if self._laz and header.number_of_points_by_return.sum() != self._count:
            self._laz.check_count()
        if np.all(np.abs(excess) <= slack):
            return self._problems
        if self._laz and np.any(excess > slack + _FAR_OUTSIDE * (header.maxs - header.mins)):
            self._laz.check_chunks()
            if (relief := extent[5] - extent[2]) > _MAX_RELIEF and excess[:, 2].max() > slack[2]:
                raise UnreadableFile(
                    f"it is damaged: its heights span {relief:.3g}, far outside its header's "
                    "bounds; fetch it again"
                )
        gap = np.abs(excess).max()
        fault = f"differ from the points' by up to {gap:.4g}" if gap >= 0 else "are not numbers"
        return [*self._problems, f"its header's bounds {fault}; the points' own are used"]

    def _uncompressed(self) -> Iterator[Records]:
        for first in range(0, self._count, self._step):
            size = min(self._step, self._count - first) * self._record.itemsize
            if len(data := self._file.read(size)) != size:
                raise OSError("it shrank while it was read")
            yield np.frombuffer(data, np.uint8)

    def _count_records(self, span: Span) -> int:
        size = self._record.itemsize
        held, spare = divmod(span.end - span.start, size)
        if held > span.n_points:
            self._file.seek(span.start + span.n_points * size)
            if not any(self._file.read(size)):  # padding
                return span.n_points
            if span.n_points == 0 and not spare:
                self._problems.append(f"header promises 0 points, file holds {held}; all are used")
                return held
        if held != span.n_points:
            raise miscounted(span.n_points, held)
        return held


def _pack(records: NDArray[Any], out: Packed) -> None:
    out[0], out[1], out[2] = records["X"], records["Y"], records["Z"]
    returns = records["bit_fields"].copy()
    if "raw_classification" in (records.dtype.names or ()):
        raw = records["raw_classification"].copy()
        classification, withheld = raw & 31, raw >> 7
        returns = (returns & 0b111) | (returns & 0b111000) << 1
    else:
        classification = records["classification"]
        withheld = records["classification_flags"].copy() >> 2 & 1
    intensity, source = records["intensity"], records["point_source_id"]
    pack_attributes(out, intensity, source, classification, returns, withheld)
    for row, color in zip(out[ROWS:], COLORS, strict=False):
        row[:] = records[color]


def _refuse_blanks(part: Packed, is_last: bool) -> None:
    """Downloaders give a file its full size first. One blank record may be a real point."""
    zeros = np.flatnonzero(part[0] == 0)
    blank = zeros[~part[:, zeros].any(axis=0)]
    has_run = (blank[_BLANK_RUN:] - blank[:-_BLANK_RUN] == _BLANK_RUN).any()
    if has_run or (is_last and len(blank) > 1 and blank[-2] == part.shape[1] - 2):
        raise UnreadableFile(
            "it holds blank records, so it is still being written or its copy was interrupted"
        )


def _crs_records(
    header: laspy.LasHeader, file: BinaryIO, start: int
) -> tuple[str, tuple[tuple[int, int], ...]]:
    """The WKT, and the GeoTIFF keys that hold their own values. `start` is of the EVLRs."""
    records = {
        vlr.record_id: vlr.record_data_bytes()
        for owner in ("liblas", _PROJECTION)
        for vlr in header.vlrs
        if vlr.user_id == owner
    }
    records |= extended_records(file, start, header.number_of_evlrs, _PROJECTION.encode())
    wkt = records.get(_WKT_RECORD, b"").split(b"\0")[0].decode(errors="replace").strip()
    directory = records.get(_GEOKEY_RECORD, b"")
    keys = struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8])
    return wkt, tuple((key, value) for key, place, _, value in keys if place == 0)


def read_claim(location: str) -> tuple[Reference, Box] | None:
    """The CRS and box in a file's header, if they can be read without its points."""
    if not (box := read_claimed_box(location)):
        return None
    with suppress(OSError, ValueError, struct.error, UnreadableFile, laspy.LaspyException):
        (start,) = struct.unpack_from("<I", read_start(location, HEADER_BYTES), 96)
        head = BytesIO(read_start(location, min(start, MAX_RECORD_BYTES)))
        header, tail = laspy.LasHeader.read_from(head), b""
        if header.number_of_evlrs and not is_packed(location):
            (tail,) = files.read_ranges(location, [(header.start_of_first_evlr, _TAIL_BYTES)])
        reference = read_reference(*_crs_records(header, BytesIO(tail), 0))[0]
        if reference.crs or not header.number_of_evlrs:
            return reference, box
    return None
