"""Other programs' Zarr: one array with a point a row, or a group as xarray writes it."""

import base64
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import FsspecStore
lazy from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper

from mcda.arrays import Floats
from mcda.clouds.zarr_rows import ZarrRows
from pipeline import files
from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.headings import (
    POINT_ARRAYS,
    find_places,
    meaning_of,
    metres_in,
    position_in,
    word_of,
)
from pipeline.inputs.points import COLORS
from pipeline.inputs.readers.arrays import matrix_table, record_table
from pipeline.inputs.readers.table import MAX_ROWS, Matrix, Rows, Table, batch_rows, stack_columns

# A Zarr array is read a band of whole chunks at a time.
MAX_BAND_BYTES = 1 << 31
_COLORS = ("rgb", "rgba", "color", "colors", "colour", "colours")
_AXIS_DIMENSIONS = ("axis", "xyz", "coord", "coordinate", "component")
_MISSING_MARKS = ("_FillValue", "missing_value", "nodata", "nodatavals")
_ANGLES = {"degrees_east": "longitude", "degrees_north": "latitude"}
_ATTRIBUTES = ("intensity", "classification", "withheld", "return_number", "number_of_returns")

Arrays = dict[str, Any]
Parts = list[tuple[Rows, int | None]]
"""Each column's reader, and its place in the rows of an array that has several."""


class _Unpacked:
    """Rows as the CF conventions define them: scaled, offset, and NaN where marked missing."""

    def __init__(self, read: Rows, array: Any) -> None:
        self._read, attributes = read, dict(array.attrs)
        self._scale = np.asarray(attributes.get("scale_factor", 1), np.float64)
        self._offset = np.asarray(attributes.get("add_offset", 0), np.float64)
        self._is_unsigned = str(attributes.get("_Unsigned")).lower() == "true"
        marks = [mark for key in _MISSING_MARKS for mark in np.ravel(attributes.get(key, []))]
        # xarray marks by the fill value in format 2 alone. Elsewhere 0 is only the default.
        fill = array.metadata.fill_value
        if array.metadata.zarr_format == 2 if _dimensions(array) else fill:
            marks.append(fill)
        limits = attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)
        self._low, self._high = map(float, attributes.get("valid_range", limits))
        numbers = (_number(mark) for mark in marks if mark is not None)
        self._missing = [number for number in numbers if not np.isnan(number)]
        self.is_needed = bool(
            self._missing
            or self._is_unsigned
            or (self._scale != 1).any()
            or self._offset.any()
            or np.isfinite([self._low, self._high]).any()
        )

    def __call__(self, start: int, stop: int) -> Floats:
        packed = self._read(start, stop)
        is_signed = self._is_unsigned and packed.dtype.kind == "i"
        values = packed.view(packed.dtype.str.replace("i", "u")) if is_signed else packed
        is_invalid = (values < self._low) | (values > self._high)
        values = values * np.atleast_1d(self._scale) + self._offset
        values[is_invalid] = np.nan
        for mark in self._missing:
            values[packed == mark] = np.nan
        return values


def open_zarr(location: str) -> Table:
    node = zarr.open(_store(location), mode="r")
    if not isinstance(node, zarr.Group):
        return _matrix(node, {})
    while not (arrays := dict(sorted(node.arrays()))) and len(inner := [*node.group_values()]) == 1:
        node = inner[0]
    matrices = [name for name, array in arrays.items() if array.ndim == 2 or array.dtype.names]
    matrices = [name for name in matrices if word_of(name) not in _COLORS] or matrices
    named = [name for name in matrices if word_of(name) in POINT_ARRAYS] or matrices
    vectors = [name for name, array in arrays.items() if array.ndim == 1]
    places = find_places(vectors)
    if position := position_in(places.keys() - {"geometry"}):
        x, y = (arrays[vectors[places[axis]]] for axis in position)
        if x.shape != y.shape or _dimensions(x) != _dimensions(y):
            raise NotPoints("it is a grid, not a list of points; stack its cells into rows")
        table = _columns(_along(x, arrays))
    elif len(named) == 1:
        table = _matrix(arrays[named[0]], arrays)
    elif not matrices and len({arrays[name].shape for name in vectors}) == 1 < len(vectors):
        table = _columns(_along(arrays[vectors[0]], arrays))
    else:
        raise NotPoints(
            f"it is a Zarr group (arrays: {', '.join([*arrays][:12]) or 'none'}); "
            "give the path of one array with a point a row"
        )
    return replace(table, crs=_crs([*arrays.values(), node]))


def _store(location: str) -> Any:
    if not files.is_remote(location):
        return location
    with files.filesystem(location) as (system, path):
        if system.async_impl:
            system = type(system)(**system.storage_options | {"asynchronous": True})
        else:
            system = AsyncFileSystemWrapper(system, asynchronous=True)
        return FsspecStore(system, read_only=True, path=path)


def _matrix(array: Any, group: Arrays) -> Table:
    """An array with a point a row. Its group may name its columns, and hold their attributes."""
    if array.ndim == 1 and array.dtype.names:
        _limit_band([array])
        return record_table(ZarrRows(array), array.shape[0], array.dtype)
    dimensions = _dimensions(array)
    names = [_labels(group.get(dimension)) for dimension in dimensions]
    if array.ndim == 2 and names and _is_axis(dimensions[0], names[0]):
        raise NotPoints(f"it has a point a column; transpose it, to have {dimensions[0]} last")
    headings = names[1] if names[1:] else None
    if array.shape[1:] == (3,):
        beside = {
            n: a for n, a in _along(array, group).items() if _is_attribute(n) and a is not array
        }
        if any(other.ndim == 1 for other in beside.values()):
            return _columns({"xyz": array} | beside, headings or ("x", "y", "z"))
    table = matrix_table(_rows(array), array, array.chunks[0] if array.ndim else 1)
    _limit_band([array])
    return replace(table, headings=headings)


def _is_axis(dimension: str, labels: tuple[str, ...] | None) -> bool:
    return dimension in _AXIS_DIMENSIONS or position_in(find_places(labels or ())) is not None


def _along(model: Any, arrays: Arrays) -> Arrays:
    """The arrays that have a value, or a colour, for each of the points of `model`."""
    return {
        name: array
        for name, array in arrays.items()
        if array.shape[:1] == model.shape[:1]
        and _dimensions(array)[:1] == _dimensions(model)[:1]
        and (array.ndim == 1 or (word_of(name) in _COLORS and array.shape[1:] in ((3,), (4,))))
    }


def _columns(arrays: Arrays, axes: tuple[str, ...] = ()) -> Table:
    """Arrays of one length, side by side. `axes` names the columns of a matrix of coordinates."""
    members = [
        (heading, name, part)
        for name, array in arrays.items()
        for heading, part in (
            [(_heading(name, array), None)]
            if array.ndim == 1
            else zip(COLORS if _is_attribute(name) else axes, range(3), strict=True)
        )
    ]
    count = next(iter(arrays.values())).shape[0]
    if count > MAX_ROWS:
        raise UnreadableFile(f"it claims {count:,} rows; the limit is {MAX_ROWS:,}")
    _limit_band(list(arrays.values()))
    band = max(array.chunks[0] for array in arrays.values())
    step = max(batch_rows(len(members)) // band, 1) * band
    sparse = [name for name, array in arrays.items() if _may_lack_chunks(name, array)]
    readers = {name: _rows(array, name in sparse) for name, array in arrays.items()}

    parts = [(readers[name], part) for _, name, part in members]

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        for start in range(0, count, step):
            column = partial(_column, parts, start, min(start + step, count))
            yield stack_columns(column, columns, label)

    def matrix(columns: list[int]) -> Matrix:
        return Matrix(partial(_side_by_side, [parts[column] for column in columns]), count, step)

    owners = [(place, name, arrays[name]) for place, (_, name, _) in enumerate(members)]
    return Table(
        len(members),
        tuple(heading for heading, _, _ in members),
        batches,
        matrix=matrix,
        text=frozenset(p for p, _, array in owners if array.dtype.kind not in "biuf"),
        single=frozenset(p for p, _, array in owners if array.dtype.str[1:] == "f4"),
        aside=frozenset(p for p, name, array in owners if _is_index_or_time(name, array)),
        remarks=tuple(
            f"the absent chunks of {name} were read as its fill value" for name in sparse
        ),
    )


def _column(parts: Parts, start: int, stop: int, place: int) -> NDArray[Any]:
    read, part = parts[place]
    return read(start, stop).reshape(-1) if part is None else read(start, stop)[:, part]


def _side_by_side(parts: Parts, start: int, stop: int) -> Floats:
    return stack_columns(partial(_column, parts, start, stop), list(range(len(parts))))


def _unchecked(array: Any, start: int, stop: int) -> NDArray[Any]:
    return array[start:stop]


def _may_lack_chunks(name: str, array: Any) -> bool:
    """xarray leaves out a chunk of zeros, as is usual in an attribute but no coordinate."""
    return _is_attribute(name) and array.nchunks_initialized < array.nchunks


def _is_attribute(name: str) -> bool:
    return word_of(name) in _COLORS or meaning_of(name) in (
        *_ATTRIBUTES,
        *COLORS,
        "point_source_id",
    )


def _rows(array: Any, may_lack_chunks: bool = False) -> Rows:
    read: Rows = partial(_unchecked, array) if may_lack_chunks else ZarrRows(array)
    if array.dtype.kind not in "iuf":
        return read
    unpacked = _Unpacked(read, array)
    return unpacked if unpacked.is_needed else read


def _limit_band(arrays: list[Any]) -> None:
    rows = max(array.chunks[0] for array in arrays)
    size = rows * sum(array.dtype.itemsize * int(np.prod(array.shape[1:])) for array in arrays)
    if size > MAX_BAND_BYTES:
        raise UnreadableFile(
            f"its chunks span {rows:,} rows, or {size:,} bytes; the limit is "
            f"{MAX_BAND_BYTES:,}, so rechunk it to fewer rows"
        )


def _dimensions(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(map(str, names or ()))


def _labels(coordinate: Any) -> tuple[str, ...] | None:
    """The names that a coordinate of text gives to a few columns."""
    if coordinate is None or coordinate.dtype.kind not in "OSTU" or coordinate.size > 10_000:
        return None
    return tuple(n.decode() if isinstance(n, bytes) else str(n) for n in coordinate[:].tolist())


def _heading(name: str, array: Any) -> str:
    unit = array.attrs.get("units")
    is_axis = meaning_of(name) in ("x", "y", "z")
    if is_axis and str(unit) in _ANGLES:
        return _ANGLES[unit]
    return f"{name} ({unit})" if is_axis and unit and metres_in(str(unit).lower()) else name


def _is_index_or_time(name: str, array: Any) -> bool:
    return _dimensions(array) == (name,) or " since " in str(array.attrs.get("units"))


def _crs(nodes: list[Any]) -> str | None:
    """The CRS as CF's grid mapping, rioxarray or a plain attribute states it."""
    for key in ("crs_wkt", "spatial_ref", "crs"):
        for node in nodes:
            if isinstance(text := node.attrs.get(key), str):
                return text
    return None


def _number(mark: Any) -> float:
    """JSON has no NaN, so xarray writes a fill value of floats as its bytes in base 64."""
    if isinstance(mark, str) and mark.endswith("="):
        return struct.unpack("<d", base64.b64decode(mark))[0]
    return float(mark)
