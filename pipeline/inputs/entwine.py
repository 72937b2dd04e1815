"""Entwine Point Tiles: an octree whose nodes are files, each with its own share of the points."""

import io
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec
import numpy as np
lazy import pyarrow as pa

from pipeline import files
from pipeline.inputs.boxes import Box
from pipeline.inputs.packed import read_text
from pipeline.inputs.suffixes import Kind

ENTWINE_FILE = "ept.json"
MAX_PAGE_BYTES = 256 << 20
MAX_NODE_BYTES = 256 << 20
_SUFFIXES = {"laszip": "laz", "binary": "bin", "zstandard": "zst"}
_TYPES = {"signed": "i", "unsigned": "u", "float": "f", "floating": "f"}
_KEY = re.compile(r"(\d\d?)-(\d+)-(\d+)-\d+")
_CONTINUED = -1


class EntwineNode(NamedTuple):
    location: str
    kind: Kind
    n_points: int
    box: Box
    crs: str | None


class _Dimension(msgspec.Struct):
    name: str
    type: Literal["signed", "unsigned", "float", "floating"]
    size: Literal[1, 2, 4, 8]
    scale: float = 1.0
    offset: float = 0.0


class _Srs(msgspec.Struct):
    wkt: str = ""
    authority: str = ""
    horizontal: str | int = ""


class _Dataset(msgspec.Struct, rename="camel"):
    bounds: tuple[float, float, float, float, float, float]
    data_type: Literal["laszip", "binary", "zstandard"]
    schema: list[_Dimension] = []
    hierarchy_type: Literal["json", "gzip"] = "json"
    srs: _Srs | None = None


def list_nodes(location: str) -> Iterator[EntwineNode]:
    """Every node with points of the data set that `location`, its `ept.json`, describes."""
    dataset = _decode(location, _Dataset)
    srs = dataset.srs or _Srs()
    crs = srs.wkt or (f"{srs.authority}:{srs.horizontal}" if srs.horizontal else None)
    kind: Kind = "las" if dataset.data_type == "laszip" else "ept"
    ending = ".json.gz" if dataset.hierarchy_type == "gzip" else ".json"
    pages, seen = ["0-0-0-0"], set()
    for page in pages:
        if page in seen:
            continue
        seen.add(page)
        name = f"ept-hierarchy/{page}{ending}"
        try:
            counts = _decode(files.join(location, f"../{name}"), dict[str, int])
        except FileNotFoundError:
            raise OSError(f"its {name} is missing; copy the whole data set") from None
        for key, n_points in counts.items():
            box = _box(key, dataset)
            if n_points == _CONTINUED:
                pages.append(key)
            elif n_points > 0:
                data = files.join(location, f"../ept-data/{key}.{_SUFFIXES[dataset.data_type]}")
                yield EntwineNode(data, kind, n_points, box, crs)


def node_as_npy(location: str) -> bytes:
    """A node of bare records, which only `ept.json` explains, as a file that explains itself."""
    dataset = _decode(files.join(location, f"../../{ENTWINE_FILE}"), _Dataset)
    packed = pa.BufferReader(files.read(location))
    codec = "zstd" if dataset.data_type == "zstandard" else None
    data = pa.input_stream(packed, compression=codec).read(MAX_NODE_BYTES + 1)
    if len(data) > MAX_NODE_BYTES:
        raise OSError(f"it holds over {MAX_NODE_BYTES >> 20} MiB, which is the limit for a node")
    try:
        records = np.frombuffer(
            data, [(d.name, f"<{_TYPES[d.type]}{d.size}") for d in dataset.schema]
        )
    except ValueError, TypeError:
        raise OSError("it is cut short, or does not fit the schema; fetch it again") from None
    values = np.empty(len(records), [(dimension.name, "f8") for dimension in dataset.schema])
    for dimension in dataset.schema:
        values[dimension.name] = records[dimension.name] * np.float64(dimension.scale)
        values[dimension.name] += dimension.offset
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def _box(key: str, dataset: _Dataset) -> Box:
    if not (place := _KEY.fullmatch(key)):
        raise OSError(f"its hierarchy names {key[:40]!r}, which is no node")
    depth, column, row = map(int, place.groups())
    west, south, _, east, north, _ = dataset.bounds
    width, height = (east - west) / 2**depth, (north - south) / 2**depth
    x, y = west + column * width, south + row * height
    return x, y, x + width, y + height


def _decode[T](location: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(location, MAX_PAGE_BYTES), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise OSError(f"it is not an Entwine data set ({error})") from None
