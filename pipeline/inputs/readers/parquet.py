"""Parquet, as pandas, Dask and GeoPandas write it."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
lazy import shapely

from mcda.arrays import Floats
from pipeline.errors import NotPoints
from pipeline.inputs.headings import POINT_ARRAYS, find_places, word_of
from pipeline.inputs.readers.table import Table, batch_rows, stack_columns

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def open_parquet(path: str) -> Table:
    with _open(path) as file:
        schema = file.schema_arrow
        geometry, crs = geometry_column(schema)
        geometry = geometry or next((f.name for f in schema if _holds_points(f)), None)
        axes = _axes_of(file, geometry) if geometry else ""
    names = [*schema.names, *axes]

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        chosen = columns if label is None else [*columns, label]
        wanted = list({names[c] if c < len(schema) else geometry: None for c in chosen})
        with _open(path) as file:
            for batch in file.iter_batches(
                batch_rows(len(wanted)), columns=wanted, use_threads=False
            ):
                points = _coordinates(batch[geometry]) if geometry in wanted else None
                yield stack_columns(partial(column, batch, points, label), columns, label)

    def column(batch: pa.RecordBatch, points: Any, label: int | None, place: int) -> Any:
        if place >= len(schema):
            return points[:, place - len(schema)]
        values = batch[names[place]]
        if place == label:
            return np.array(values.to_pylist(), object)
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    types = list(enumerate(schema.types))
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return Table(
        len(names),
        # pandas numbers the columns of a bare array.
        None if all(name.isdecimal() or name in index for name in names) else tuple(names),
        batches,
        text=frozenset(i for i, kind in types if not any(test(kind) for test in _NUMERIC)),
        single=frozenset(i for i, kind in types if pa.types.is_float32(kind)),
        aside=frozenset(i for i, name in enumerate(schema.names) if name in index),
        crs=crs if axes else None,
    )


def geometry_column(schema: pa.Schema) -> tuple[str | None, str | None]:
    """The name and the CRS of a GeoParquet file's geometries."""
    if not (geo := json.loads((schema.metadata or {}).get(b"geo", "null"))):
        return None, None
    name = geo["primary_column"]
    crs = geo["columns"][name].get("crs", "OGC:CRS84")
    return name, json.dumps(crs) if isinstance(crs, dict) else crs


def _open(path: str) -> pq.ParquetFile:
    return pq.ParquetFile(path, buffer_size=1 << 20, page_checksum_verification=True)


def _holds_points(field: pa.Field) -> bool:
    return pa.types.is_nested(field.type) and word_of(field.name) in (*POINT_ARRAYS, "point")


def _axes_of(file: pq.ParquetFile, geometry: str) -> str:
    """The coordinates that the geometries add to those that have columns of their own."""
    places = find_places(file.schema_arrow.names)
    if "x" in places:
        return ""
    for batch in file.iter_batches(1000, columns=[geometry]):
        return "xy" if "z" in places or np.isnan(_coordinates(batch[0])[:, 2]).all() else "xyz"
    return "xy"


def _coordinates(column: pa.Array) -> Floats:
    """x, y and z from WKB, from records as GeoArrow has them, or from lists."""
    column = getattr(column, "storage", column)
    if pa.types.is_nested(column.type):
        rows = np.full((len(column), 3), np.nan)
        if pa.types.is_struct(column.type):
            axes = {f.name.lower(): a for f, a in zip(column.type, column.flatten(), strict=True)}
            parts = [axes[axis] for axis in "xyz" if axis in axes]
        else:
            lengths = pc.unique(pc.list_value_length(column).drop_null()).to_pylist()
            count = lengths[0] if lengths in ([2], [3]) else 0
            parts = [pc.list_element(column, axis) for axis in range(count)]
        if len(parts) < 2 or any(pa.types.is_nested(part.type) for part in parts):
            raise NotPoints("its geometries are not all single points")
        for axis, part in enumerate(parts):
            rows[:, axis] = part.to_numpy(zero_copy_only=False)
        return rows
    points = shapely.from_wkb(column.to_numpy(zero_copy_only=False))
    if (shapely.get_type_id(points) > shapely.GeometryType.POINT).any():
        raise NotPoints("its geometries are not all single points")
    return np.column_stack([shapely.get_x(points), shapely.get_y(points), shapely.get_z(points)])
