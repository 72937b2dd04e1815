"""A layer of points, lines or polygons, from any vector format that GDAL reads."""

import ctypes
import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy import pyogrio
lazy import pyogrio.raw
lazy import shapely
lazy from pyogrio.errors import DataLayerError, DataSourceError

from pipeline import files
from pipeline.errors import InputError, UnreadableFile, cause_of
from pipeline.inputs.crs import LONGITUDE_LATITUDE
from pipeline.inputs.fetching import read_start
from pipeline.inputs.folders import folders_under, look
from pipeline.inputs.packed import (
    NESTED,
    is_packed,
    read_text,
    split_zip,
    unpacked_blocks,
    zip_members,
)
from pipeline.inputs.suffixes import suffix_of
from pipeline.scratch import scratch_folder
from pipeline.urls import redact, split_url
from pipeline.wording import name_some
lazy from pipeline.inputs.readers.parquet import geometry_column

Shape = Literal["point", "line", "polygon"]

MAX_JSON_BYTES = 256 << 20
MAX_ZIPPED_LAYERS = 100
_OPENING_BYTES = 1 << 16
# GDAL goes by the suffix for these, and people's files are not always named so.
_SIGNATURES = {b"SQLite format 3\0": ".gpkg", b"PK\3\4": ".zip", b"PAR1": ".parquet", b"{": ".json"}
_SEQUENCES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")
_LAYERS = (
    *(".gpkg", ".sqlite", ".shp", ".fgb", ".parquet", ".gdb", ".tab", ".mif", ".dxf"),
    *(".geojson", ".json", ".topojson", *_SEQUENCES, ".kml", ".gml", ".gpx", ".osm", ".pbf"),
)
_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
}
_POINTERS = (b"<ogrvrtdatasource", b"gdal_streamed_alg")
_TYPE_WORDS = {"point": "Point", "line": "LineString", "polygon": "Polygon"}


@dataclass(frozen=True)
class Features:
    """`geometries` are shapely's, in plan, or None. `name` is the file's, without secrets.

    `fids` are the features' numbers where the format keeps its own, and else count from 1.
    """

    name: str
    geometries: NDArray[Any]
    fields: dict[str, NDArray[Any]]
    crs: str | None
    fids: NDArray[np.int64]


def is_vector_file(location: str) -> bool:
    """Whether this is a layer rather than delimited text."""
    return look(location) is None or _format_of(location) in (*_LAYERS, ".zip", ".xml")


def read_features(
    given: str | os.PathLike[str], shape: Shape, preferred: str | None = None
) -> Features:
    """The file's one layer that may hold this shape or, of several, the `preferred`.

    A layer may mix shapes, so the caller looks at each geometry.
    """
    location = files.locate(given)
    try:
        with scratch_folder(None) as folder:
            return _read(redact(location), _gather(location, folder), shape, preferred)
    except (OSError, UnreadableFile) as error:
        raise InputError(f"Cannot read {redact(location)}: {cause_of(error)}.") from None


def _format_of(location: str) -> str:
    opening = read_start(location, _OPENING_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    if any(pointer in opening.lower() for pointer in _POINTERS):
        raise UnreadableFile("it only points to other files; give the layer itself")
    suffix = suffix_of(location)
    if suffix in (*_SEQUENCES, ".sqlite"):
        return suffix
    signed = (known for start, known in _SIGNATURES.items() if opening.startswith(start))
    return next(signed, ".xml" if opening.startswith(b"<") and suffix not in _LAYERS else suffix)


def _gather(location: str, folder: str) -> list[str]:
    """Put the file and its companions in `folder`, and give the data sets there.

    GDAL thus sees no URL and no zip, and writes no index beside the user's file.
    """
    url = split_url(location)
    stem, own = os.path.splitext(url.place)
    # pyogrio gives a meaning to some signs in a path, such as !.
    target = f"{tempfile.mkdtemp(dir=folder)}/{re.sub(r'[^A-Za-z0-9 _-]', '_', Path(stem).name)}"
    if look(location) is None:
        _bring_folder(location, target + own.lower())
        return [target + own.lower()]
    suffix = _format_of(location)
    if suffix == ".json":
        Path(target + suffix).write_text(_plain_geojson(location))
    else:
        _bring(location, target + suffix)
    if suffix == ".zip":
        if split_zip(location):
            raise UnreadableFile(NESTED)
        return [
            path for layer in _layers_in_zip(target + suffix) for path in _gather(layer, folder)
        ]
    for ending in _COMPANIONS.get(suffix, ()):
        companion = url.at(stem + (ending.upper() if own.isupper() else ending))
        if _is_in_zip(companion) or files.exists(companion):
            _bring(companion, target + ending)
    return [target + suffix]


def _is_in_zip(location: str) -> bool:
    inside = split_zip(location)
    return inside is not None and inside[1] in zip_members(inside[0])


def _bring(location: str, path: str) -> None:
    if files.is_remote(location) or is_packed(location):
        with open(path, "wb") as copy:
            copy.writelines(unpacked_blocks(location))
    else:
        os.symlink(location, path)


def _bring_folder(location: str, path: str) -> None:
    """A File Geodatabase is a folder."""
    if suffix_of(location) != ".gdb":
        raise UnreadableFile("it is a folder; name the file in it")
    os.mkdir(path)
    for name in folders_under(location).members(location):
        _bring(files.join(location, name), f"{path}/{name}")


def _layers_in_zip(archive: str) -> list[str]:
    names = [name for name in zip_members(archive) if "/." not in f"/{name}"]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise UnreadableFile("it is a workbook; save the sheet as CSV UTF-8")
    paths = {re.sub(r"(?i)(?<=\.gdb)/.*", "", name) for name in names}
    layers = sorted(path for path in paths if suffix_of(path) in _LAYERS)
    # Beside a layer, JSON is likely to be its description.
    layers = [path for path in layers if suffix_of(path) != ".json"] or layers
    if len(layers) > MAX_ZIPPED_LAYERS:
        raise UnreadableFile(f"it holds over {MAX_ZIPPED_LAYERS} layers; name one within it")
    return [f"{archive}/{path}" for path in layers]


def _plain_geojson(location: str) -> str:
    """GeoJSON as GDAL reads it right.

    It drops a geometry whose numbers are quoted, and mistakes a feature's `id` for its number.
    """

    def numbers(value: Any) -> Any:
        if isinstance(value, list):
            return [numbers(item) for item in value]
        return float(value) if isinstance(value, str) else value

    def mend(member: dict[str, Any]) -> dict[str, Any]:
        if "coordinates" in member and "type" in member:
            member["coordinates"] = numbers(member["coordinates"])
        if "geometry" in member and "attributes" not in member:
            properties = member["properties"] = dict(member.get("properties") or {})
            named = [key for key in properties if key.lower() == "id"]
            if "id" in member and all(properties[key] is None for key in named):
                properties[named[0] if named else "id"] = member["id"]
            member.pop("id", None)
            member["type"] = "Feature"
        return member

    try:
        document = json.loads(read_text(location, MAX_JSON_BYTES), object_hook=mend)
        if "features" in document and "geometryType" not in document:
            document = {"type": "FeatureCollection"} | document
        return json.dumps(document)
    except (ValueError, TypeError, RecursionError) as error:
        raise UnreadableFile(f"it is not valid GeoJSON ({error}); export it again") from None


def _read(name: str, paths: list[str], shape: Shape, preferred: str | None) -> Features:
    if len(paths) == 1 and paths[0].endswith(".parquet"):
        return _read_geoparquet(name, paths[0])
    try:
        with _offline(), warnings.catch_warnings(action="ignore"):
            path, layer = _choose_layer(paths, shape, preferred)
            about, fids, shapes, columns = pyogrio.raw.read(
                path, layer=layer, force_2d=True, return_fids=True, datetime_as_string=True
            )
        geometries = shapely.from_wkb(shapes, on_invalid="ignore")
    except (DataSourceError, DataLayerError, ValueError) as error:
        kind = "GeoPackage" if paths[0].endswith(".gpkg") else "layer"
        reason = "its .shx is missing" if ".shx" in str(error) else f"it is not a readable {kind}"
        raise UnreadableFile(f"{reason}; export it again") from None
    crs = None if about["crs"] is None or "Undefined" in about["crs"] else about["crs"]
    if path.endswith(".json"):
        crs = _geojson_crs(path, crs)
    fids = fids if path.endswith(".gpkg") else np.arange(1, len(fids) + 1)
    fields = dict(zip(about["fields"], columns, strict=True))
    if path.endswith(".kml"):
        fields.pop("id", None)  # the XML element's, which its author never sees
    return Features(name, geometries, fields, crs, fids)


def _geojson_crs(path: str, crs: str | None) -> str | None:
    """GDAL takes a CRS that it does not know for longitude and latitude."""
    stated = json.loads(Path(path).read_bytes()).get("crs")
    if crs not in ("EPSG:4326", "EPSG:4979", None):
        return crs
    if stated is None:
        return LONGITUDE_LATITUDE
    match stated:
        case {"properties": {"name": str(name)}} | str(name):
            return name
    return crs if "4326" in str(stated) else "unknown"


def _choose_layer(paths: list[str], shape: Shape, preferred: str | None) -> tuple[str, str]:
    layers = [
        (path, name)
        for path in paths
        for name, kind in pyogrio.list_layers(path)
        if kind and (_TYPE_WORDS[shape] in kind or kind in ("Unknown", "GeometryCollection"))
    ]
    if len(layers) > 1:
        filled = [
            (path, name)
            for path, name in layers
            if name == preferred or len(pyogrio.read_bounds(path, layer=name, max_features=1)[0])
        ]
        layers = [layer for layer in filled if layer[1] == preferred] or filled or layers[:1]
    if len(layers) > 1:
        remedy = f"name one of them {preferred}" if preferred else "save one of them on its own"
        names = name_some([name for _, name in layers], 12)
        raise UnreadableFile(f"it has several {shape} layers ({names}); {remedy}")
    if not layers:
        raise UnreadableFile(f"it has no layer of {shape}s")
    return layers[0]


def _read_geoparquet(name: str, path: str) -> Features:
    """The GDAL that pyogrio brings has no driver for Parquet."""
    try:
        table = pq.ParquetFile(path).read()
        geometry, crs = geometry_column(table.schema)
        fields = {key: np.array(table[key].to_pylist(), object) for key in table.column_names}
        shapes = fields.pop(geometry) if geometry else np.full(len(table), None)
        geometries = shapely.force_2d(shapely.from_wkb(shapes))
    except pa.ArrowException, ValueError, TypeError, KeyError, shapely.errors.ShapelyError:
        raise UnreadableFile("it is not GeoParquet with WKB geometries; export it again") from None
    return Features(name, geometries, fields, crs, np.arange(1, len(table) + 1))


@contextmanager
def _offline() -> Iterator[None]:
    """Refuse every request of GDAL's on this thread.

    A GeoJSON's CRS, a GML's schema or a service's description may each be a URL, which GDAL would
    fetch. It has no setting against that, but its C interface takes a function to fetch with.
    A false proxy would hold for the caller's whole process, and NO_PROXY would undo it.
    """
    gdal = ctypes.CDLL(getattr(find_spec("pyogrio._io"), "origin", None))
    gdal.CPLCalloc.restype = ctypes.c_void_p
    gdal.CPLCalloc.argtypes = (ctypes.c_size_t, ctypes.c_size_t)

    @ctypes.CFUNCTYPE(ctypes.c_void_p)
    def refuse() -> int:
        # A CPLHTTPResult, which GDAL frees: empty but for its first member, curl's status.
        reply = gdal.CPLCalloc(1, 256)
        ctypes.c_int.from_address(reply).value = 1
        return reply

    gdal.CPLHTTPPushFetchCallback(refuse, None)
    gdal.CPLSetThreadLocalConfigOption(b"CPL_VSIL_CURL_ALLOWED_FILENAME", b"none")
    try:
        yield
    finally:
        gdal.CPLSetThreadLocalConfigOption(b"CPL_VSIL_CURL_ALLOWED_FILENAME", None)
        gdal.CPLHTTPPopFetchCallback()
