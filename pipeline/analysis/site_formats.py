"""Reading the entries of a sites file: CSV, GeoJSON or GeoPackage."""

import csv
import io
import math
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import fsspec
import msgspec

from pipeline.delimited import DELIMITERS, decimal_mark, parse_number, split_heading, split_rows
from pipeline.errors import InputError

LONGITUDE_LATITUDE = "OGC:CRS84"
MAX_FILE_BYTES = 256 << 20
MAX_LINES_ABOVE_HEADER = 100

# Each role's headings, in order of preference.
_HEADINGS = {
    "id": ("id", "site_id", "site", "name", "site_name", "junction", "label", "fid"),
    "x": ("x", "easting", "east"),
    "y": ("y", "northing", "north"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "latitude": ("latitude", "lat"),
    "radius": ("radius", "radius_m"),
}
_METRES = ("", "m", "metre", "metres", "meter", "meters")
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")


class Entry(NamedTuple):
    """A site as written. `where` names its line or feature."""

    where: str
    id: str
    x: float
    y: float
    radius: float | None


class _Fault(Exception):
    """What is wrong with the file, and the remedy."""


def read_entries(path: str) -> tuple[list[Entry], str | None]:
    """The file's entries, and its CRS if it has one of its own."""
    content = _read_bytes(path)
    try:
        if content.startswith(b"SQLite format 3\0"):
            return _read_geopackage(content)
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise _Fault("it is a workbook or an archive; save the sheet as CSV UTF-8.")
        text = content.decode("utf-8-sig")
        return _read_geojson(text) if text.lstrip().startswith("{") else _read_table(text)
    except UnicodeDecodeError:
        fault = "it is not UTF-8 text; save it as CSV UTF-8, GeoJSON or GeoPackage."
    except csv.Error as error:
        fault = f"{error}; look for a quotation mark that is not closed."
    except _Fault as error:
        fault = str(error)
    raise InputError(f"{path}: {fault}")


def _read_bytes(path: str) -> bytes:
    try:
        filesystem, inner = fsspec.core.url_to_fs(path)
        with filesystem.open(inner, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"The sites file {path} does not exist; check its path.") from None
    # Each remote file system raises its own kinds of error.
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the sites file {path}: {cause}; check its path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"The sites file {path} is over {MAX_FILE_BYTES >> 20} MB; split it.")
    return content


def _find_roles(headings: Iterable[str]) -> dict[str, int]:
    """The position of the column that plays each role."""
    names = [split_heading(heading)[0] for heading in headings]
    roles = {}
    for role, choices in _HEADINGS.items():
        if name := next((choice for choice in choices if choice in names), None):
            if names.count(name) > 1:
                raise _Fault(f"two columns are headed {name!r}; rename one.")
            roles[role] = names.index(name)
    return roles


def _check_radius_unit(headings: Iterable[str]) -> None:
    for heading in headings:
        name, unit = split_heading(heading)
        if name in ("radius_ft", "radius_feet") or (name == "radius" and unit not in _METRES):
            raise _Fault(
                f"the column {heading!r} is not in metres; convert it, and call it radius."
            )


def _number(where: str, name: str, cell: str, mark: str | None) -> float:
    try:
        return parse_number(cell.removesuffix("m"), mark)
    except ValueError as error:
        problem = f"{cell[:40]!r} {error}" if cell else "is missing"
        raise _Fault(f"{where}: {name} {problem}; write it as in 1234.5.") from None


def _radius(where: str, value: object, mark: str | None = None) -> float | None:
    cell = str(value).strip()
    if isinstance(value, float):
        mark = "."
    return None if cell.lower() in _BLANKS else _number(where, "radius", cell, mark)


def _read_table(text: str) -> tuple[list[Entry], str | None]:
    lines = io.StringIO(text, newline=None).readlines()
    skip, delimiter, header, axes = _find_header(lines)
    _check_radius_unit(header)
    roles = _find_roles(header)
    if "id" not in roles and len([*filter(None, header)]) > 2 + ("radius" in roles):
        raise _Fault(f"none of its columns ({', '.join(header)}) is headed id; rename one.")
    rows = list(_data_rows(lines, skip, delimiter, header, roles))
    numeric = (*axes, "radius")
    mark = decimal_mark(row.get(role, "") for _, row in rows for role in numeric)
    entries = [
        Entry(
            where,
            _tidy_name(row.get("id", str(count))),
            _number(where, axes[0], row[axes[0]], mark),
            _number(where, axes[1], row[axes[1]], mark),
            _radius(where, row.get("radius"), mark),
        )
        for count, (where, row) in enumerate(rows, 1)
    ]
    return _without_total(entries), None if axes[0] == "x" else LONGITUDE_LATITUDE


def _without_total(entries: list[Entry]) -> list[Entry]:
    """A spreadsheet's last row may add up the others."""
    if len(entries) > 1 and entries[-1].id.lower().rstrip(":") in ("total", "totals", "sum"):
        *others, last = entries
        if math.isclose(last.x, sum(entry.x for entry in others), abs_tol=1):
            return others
    return entries


def _find_header(lines: list[str]) -> tuple[int, str, list[str], tuple[str, str]]:
    """The header's line number, delimiter and cells, and the roles that hold the position."""
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), 1):
        for delimiter in DELIMITERS:
            for _, cells in split_rows([line], delimiter):
                # A sentence that mentions x and y is no header.
                if delimiter == " " and not all(
                    _find_roles([cell]) for cell in cells if cell != "#"
                ):
                    continue
                roles = _find_roles(cells)
                for axes in (("x", "y"), ("longitude", "latitude")):
                    if roles.keys() >= set(axes):
                        is_marked = delimiter == " " and cells[0] == "#"
                        return number, delimiter, cells[is_marked:], axes
    raise _Fault("no line names the columns x and y; start the file with the header id,x,y.")


def _data_rows(
    lines: list[str], skip: int, delimiter: str, header: list[str], roles: dict[str, int]
) -> Iterator[tuple[str, dict[str, str]]]:
    for number, cells in split_rows(lines[skip:], delimiter):
        where = f"line {skip + number}"
        if cells == header or _is_comment(cells, roles) or _are_units(cells):
            continue
        if len(cells) > len(header):
            raise _Fault(
                f"{where} has {len(cells)} cells under {len(header)} headings; "
                f"put quotation marks round any name or number that contains {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        yield where, {role: cells[position] for role, position in roles.items()}


def _is_comment(cells: list[str], roles: dict[str, int]) -> bool:
    """A row that starts with # is a comment, unless it is a site with an id such as #12."""
    if not cells[0].startswith("#"):
        return False
    with suppress(ValueError, IndexError):
        parse_number(cells[roles.get("y", roles.get("latitude", 0))], ".")
        return roles.get("id") != 0
    return True


def _are_units(cells: list[str]) -> bool:
    return all(cell.lower().strip("()[]") in (*_METRES, "-") for cell in cells)


def _tidy_name(name: str) -> str:
    name = name.replace("\0", "").replace("\N{NO-BREAK SPACE}", " ")
    # This apostrophe only keeps a spreadsheet from running the name, as in `arms.csv`.
    return name[1:] if name[:1] == "'" and name[1:2] in ("=", "+", "-", "@") else name


class _Geometry(msgspec.Struct):
    type: str
    coordinates: Any = None


class _Feature(msgspec.Struct):
    geometry: _Geometry | None = None
    properties: dict[str, Any] | None = None
    id: str | int | float | None = None


class _Crs(msgspec.Struct):
    properties: dict[str, Any]


class _Document(_Feature):
    features: list[_Feature] | None = None
    crs: _Crs | None = None


def _read_geojson(text: str) -> tuple[list[Entry], str | None]:
    try:
        document = msgspec.json.decode(text, type=_Document)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _Fault(f"it is not valid GeoJSON ({error}); export it again.") from None
    entries = []
    features = [document] if document.features is None else document.features
    for count, feature in enumerate(features, 1):
        properties = feature.properties or {}
        position = _position(feature.geometry)
        # The lines of our own `spokes.geojson` are passed over, so that it can serve as a list.
        if position or properties.get("layer") not in ("arms", "links"):
            has_id = feature.id is not None
            name = feature.id if has_id else count
            entries.append(_feature_entry(count, position, properties, name, has_id))
    crs = document.crs.properties.get("name", "") if document.crs else LONGITUDE_LATITUDE
    return entries, str(crs)


def _position(geometry: _Geometry | None) -> tuple[float, float] | None:
    match geometry:
        case _Geometry("Point", [int() | float() as x, int() | float() as y, *_]):
            return x, y
        case _Geometry("MultiPoint", [point]):
            return _position(_Geometry("Point", point))
    return None


def _feature_entry(
    count: int,
    position: tuple[float, float] | None,
    properties: dict[str, Any],
    own_id: object,
    prefer_own_id: bool = False,
) -> Entry:
    where = f"feature {count}"
    if position is None:
        raise _Fault(f"{where} is not a point; give each site as one point, in numbers.")
    _check_radius_unit(properties)
    given = {key: value for key, value in properties.items() if str(value) not in ("None", "nan")}
    keys, roles = list(given), _find_roles(given)
    name = own_id
    if "id" in roles and (keys[roles["id"]].lower() == "id" or not prefer_own_id):
        name = given[keys[roles["id"]]]
    # A column of whole numbers with a gap in it is read as floats.
    text = str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
    radius = _radius(where, given[keys[roles["radius"]]]) if "radius" in roles else None
    return Entry(where, text, float(position[0]), float(position[1]), radius)


def _read_geopackage(content: bytes) -> tuple[list[Entry], str | None]:
    import pyogrio.raw
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        # GDAL remarks that bytes have no file extension.
        with warnings.catch_warnings(action="ignore"):
            layer = _choose_layer(pyogrio.list_layers(content))
            about, fids, shapes, columns = pyogrio.raw.read(
                content, layer=layer, force_2d=True, return_fids=True
            )
    except (DataSourceError, DataLayerError):
        raise _Fault("it is not a readable GeoPackage; export it again.") from None
    entries = []
    for count, (fid, shape, *values) in enumerate(zip(fids, shapes, *columns, strict=True), 1):
        properties = dict(zip(about["fields"], values, strict=True))
        entries.append(_feature_entry(count, _wkb_position(shape), properties, fid))
    crs = about["crs"]
    return entries, None if crs is None or "Undefined" in crs else crs


def _choose_layer(layers: Iterable[tuple[str, str | None]]) -> str:
    names = [name for name, kind in layers if kind and ("Point" in kind or kind == "Unknown")]
    if len(names) > 1 and "sites" not in names:
        raise _Fault(f"it has several point layers ({', '.join(names)}); name one of them sites.")
    if not names:
        raise _Fault("it has no layer of points; give each site as a single point.")
    return "sites" if "sites" in names else names[0]


def _wkb_position(shape: bytes | None) -> tuple[float, float] | None:
    single_multipoint, point = struct.pack("<BII", 1, 4, 1), struct.pack("<BI", 1, 1)
    shape = (shape or b"").removeprefix(single_multipoint)
    return struct.unpack("<dd", shape[len(point) :]) if shape.startswith(point) else None
