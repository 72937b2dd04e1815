"""A table read as lidar points."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.errors import UnreadableFile
from pipeline.inputs.boxes import Extent
from pipeline.inputs.crs import DEGREES, Reference, reference_of
from pipeline.inputs.points import COLORS, PART_POINTS, ROWS, Packed, pack_attributes
from pipeline.inputs.readers.columns import Columns
from pipeline.inputs.readers.flight_date import GpsTimes
from pipeline.inputs.readers.reading import DateSource
from pipeline.inputs.readers.table import Table

_LIMITS = {
    "point_source_id": 65535,
    "classification": 255,
    "return_number": 15,
    "number_of_returns": 15,
    "withheld": 1,
}
_EXTRAS = ("intensity", *COLORS)
_COARSE_STEP = 0.01
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class TablePoints:
    dtype = "float64"
    scale = (1.0, 1.0, 1.0)
    offset = (0.0, 0.0, 0.0)

    def __init__(self, table: Table, names: Sequence[str] | None) -> None:
        columns = Columns(table, names)
        self._table, self._axes = table, columns.axes()
        self._n_unnamed = len(columns.coordinates()) if columns.is_unnamed else 0
        if self._n_unnamed == 4:
            columns.places["intensity"] = columns.coordinates()[3]
        self._attributes = {name: p for name, p in columns.places.items() if name in _LIMITS}
        self.extras = tuple(name for name in _EXTRAS if name in columns.places)
        others = [name for name in (*self.extras, "gps_time") if name in columns.places]
        self._places = {**self._attributes, **{name: columns.places[name] for name in others}}
        self._times = GpsTimes()
        unfit = DEGREES if columns.is_degrees else None
        self.reference = Reference(None, None, columns.unit_m("x"), columns.unit_m("z"), unfit)
        if table.crs and (stated := reference_of(table.crs)).crs:
            self.reference = replace(stated, z_unit_m=columns.unit_m("z") or stated.z_unit_m)
        self._worded = columns.worded
        self._incomplete = 0
        self._altered: set[str] = set()

    def parts(self) -> Iterator[Packed]:
        held = np.empty((ROWS + len(self.extras), 0))
        for batch in self._table.batches([*self._axes, *self._places.values()]):
            held = np.concatenate([held, self._pack(batch)], axis=1)
            while held.shape[1] >= PART_POINTS:
                yield np.ascontiguousarray(held[:, :PART_POINTS])
                held = held[:, PART_POINTS:]
        if held.shape[1]:
            yield np.ascontiguousarray(held)

    def date(self) -> tuple[date, DateSource] | tuple[None, None]:
        return (flown, "gps") if (flown := self._times.day()) else (None, None)

    def problems(self, extent: Extent | None) -> list[str]:
        problems = [
            f"its {name} was rounded to whole numbers from 0 to {_LIMITS[name]}"
            for name in sorted(self._altered)
        ]
        problems += [
            f"its {name} is not given in numbers, and is not used" for name in self._worded
        ]
        problems += self._table.remarks
        if self._n_unnamed == 4:
            problems.append(
                "its 4 columns are taken as x, y, z and intensity; if they are not, "
                "name them with --columns"
            )
        elif self._n_unnamed > 4:
            problems.append(
                f"as lidar, only the first 3 of its {self._n_unnamed:,} columns are used; "
                "name them with --columns, as in x,y,z,intensity"
            )
        if self._incomplete:
            problems.append(f"{self._incomplete:,} points without x, y or z were skipped")
        if extent and self._table.single.intersection(self._axes[:2]):
            problems += coarseness(max(map(abs, extent)))
        return problems

    def _pack(self, batch: Floats) -> Packed:
        if np.isinf(batch[:, :3]).any():
            raise UnreadableFile("it has an infinite coordinate; remove that point")
        if (incomplete := np.isnan(batch[:, :3]).any(axis=1)).any():
            self._incomplete += int(incomplete.sum())
            batch = batch[~incomplete]
        packed = np.empty((ROWS + len(self.extras), len(batch)))
        packed[:3] = batch[:, :3].T
        values = {name: np.zeros(len(batch), np.int32) for name in _LIMITS}
        finite = np.nan_to_num(batch[:, 3:], posinf=0, neginf=0)
        columns = dict(zip(self._places, finite.T, strict=True))
        for row, name in zip(packed[ROWS:], self.extras, strict=True):
            row[:] = columns[name].clip(-_LARGEST_SINGLE, _LARGEST_SINGLE)
        if "gps_time" in columns:
            self._times.add(columns["gps_time"])
        for name in self._attributes:
            given = columns[name]
            values[name][:] = np.rint(given).clip(0, _LIMITS[name])
            if not np.array_equal(values[name], given):
                self._altered.add(name)
        pack_attributes(
            packed,
            0,
            values["point_source_id"],
            values["classification"],
            values["return_number"] | values["number_of_returns"] << 4,
            values["withheld"],
        )
        return packed


def coarseness(largest: float) -> list[str]:
    """A remark if float32 coordinates as large as this have lost their centimetres."""
    step = float(np.spacing(np.float32(largest)))
    if not step > _COARSE_STEP:
        return []
    return [
        f"its coordinates are float32, which at this size are too coarse: steps of {step:g}; "
        "export them again as float64"
    ]
