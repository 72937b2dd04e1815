"""The sites that a table, a layer or a data frame lists, as they are written there."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

lazy import shapely

from pipeline.errors import UnreadableFile
from pipeline.inputs.crs import LONGITUDE_LATITUDE
from pipeline.inputs.delimited import (
    COMMENT,
    ENCODING_ADVICE,
    MISSING,
    TOTALS,
    Header,
    are_units,
    decimal_mark,
    find_header,
    open_text_file,
    parse_number,
    split_line,
    split_rows,
)
from pipeline.inputs.fetching import read_start, readable
from pipeline.inputs.headings import find_places, metres_in, position_in, split_heading
from pipeline.inputs.vectors import is_vector_file, read_features

MAX_TABLE_CHARACTERS = 256 << 20
MAX_LINES_ABOVE_HEADER = 100
# In order of preference. Any heading that ends in id comes next.
_ID_HEADINGS = ("id", "site_id", "site", "name", "site_name", "osmid", "junction", "label", "fid")
_OTHER_ID = re.compile(r"(.*_|object|node|point|site|uu|[gou])id")
_RADIUS_HEADINGS = ("radius", "radius_m")


class SiteEntry(NamedTuple):
    """`where` names its line or feature. `id` is None if the site is to be given a number."""

    where: str
    id: str | None
    x: float
    y: float
    radius: float | None
    number: int


class _Row(NamedTuple):
    where: str
    cells: Sequence[str]
    number: int
    geometry: Any = None


Entries = tuple[list[SiteEntry], str | None]
"""With their CRS, if they have one of their own."""


def read_site_file(location: str) -> Entries:
    if not is_vector_file(location):
        return _read_table(location)
    layer = read_features(location, "point", preferred="sites")
    entries, crs = _from_columns(layer.fields, layer.geometries, layer.fids, "feature")
    return entries, layer.crs or crs


def read_site_frame(frame: Any) -> Entries:
    """A GeoDataFrame of points, or a DataFrame with x and y. Its index serves if no column does."""
    frame = frame.to_frame("geometry") if frame.ndim == 1 else frame
    has_geometry = getattr(frame, "active_geometry_name", None) is not None
    columns = {
        str(name): frame[name].tolist()
        for name in frame.columns
        if not has_geometry or name != frame.active_geometry_name
    }
    index = frame.index
    levels = [name for name in index.names if isinstance(name, str) and _id_columns([name])]
    columns = {name: index.get_level_values(name).tolist() for name in levels} | columns
    is_own_index = index.name or index.dtype.kind not in "iu"
    if is_own_index and index.is_unique and not _id_columns([*columns]):
        columns["id"] = index.tolist()
    geometries = frame.geometry.tolist() if has_geometry else [None] * len(frame)
    entries, crs = _from_columns(columns, geometries, range(1, len(frame) + 1), "row")
    return entries, frame.crs.to_string() if has_geometry and frame.crs else crs


def _from_columns(columns: Mapping[str, Any], geometries: Any, numbers: Any, noun: str) -> Entries:
    headings = list(columns)
    rows = [
        _Row(f"{noun} {count}", [*map(_cell, values)], int(number), geometry)
        for count, (number, geometry, *values) in enumerate(
            zip(numbers, geometries, *columns.values(), strict=True), 1
        )
    ]
    if "layer" in headings:
        # The lines of our own `spokes.geojson` are passed over, so that it can serve as a list.
        place = headings.index("layer")
        rows = [row for row in rows if row.cells[place] not in ("arms", "links")]
    has_geometry = any(row.geometry is not None for row in rows)
    position = None if has_geometry else position_in(find_places(headings))
    return _entries(headings, rows, position or (), ".")


def _cell(value: Any) -> str:
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    # A column of whole numbers with a gap in it is read as floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_table(location: str) -> Entries:
    if read_start(location, 4) == b"\xd0\xcf\x11\xe0":
        raise UnreadableFile(f"it is a workbook; {ENCODING_ADVICE}")
    with readable(location, "text") as path, open_text_file(path) as file:
        if len(text := file.read(MAX_TABLE_CHARACTERS + 1)) > MAX_TABLE_CHARACTERS:
            raise UnreadableFile(f"it is over {MAX_TABLE_CHARACTERS >> 20} MB; split it")
        if re.search(r'"type"\s*:\s*"Feature', text[:4096]):
            raise UnreadableFile(
                "it holds GeoJSON, but does not start with {; remove what comes before"
            )
        lines = text.split("\n")
        if not (header := find_header(lines[: MAX_LINES_ABOVE_HEADER + 2])):
            raise UnreadableFile(
                "no line names the columns x and y; start the file with the header id,x,y, "
                f"and {ENCODING_ADVICE}"
            )
        header = header._replace(cells=_without_trailing_blanks(header.cells))
        rows = _table_rows(lines, header)
    entries, crs = _entries(header.cells, rows, position_in(find_places(header.cells)) or (), None)
    return _without_total(entries), crs


def _table_rows(lines: list[str], header: Header) -> list[_Row]:
    rows: list[_Row] = []
    body = (f"{line}\n" for line in lines[header.line :])
    is_comment = partial(_is_comment, header)
    for line, cells in split_rows(body, header.delimiter, header.line + 1, is_comment):
        cells = _without_trailing_blanks(cells)
        if [*map(split_heading, cells)] == [*map(split_heading, header.cells)] or are_units(cells):
            continue
        if len(cells) > len(header.cells):
            raise UnreadableFile(
                f"line {line} has {len(cells)} cells under {len(header.cells)} headings; "
                f"put quotation marks round any name or number that contains {header.delimiter!r}"
            )
        cells += [""] * (len(header.cells) - len(cells))
        rows.append(_Row(f"line {line}", cells, len(rows) + 1))
    return rows


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: max(place for place, cell in enumerate(cells, 1) if cell)]


def _is_comment(header: Header, line: str) -> bool:
    """A site's id may start like a comment, as #12 does."""
    if not COMMENT.match(line):
        return False
    places = find_places(header.cells)
    with suppress(ValueError, IndexError):
        cells = split_line(f"_{line}", header.delimiter)
        parse_number(cells[places.get("y", places.get("latitude", 0))], ".")
        return _id_columns(header.cells)[:1] != [0]
    return True


def _without_total(entries: list[SiteEntry]) -> list[SiteEntry]:
    """A spreadsheet's last row may add up the others."""
    if len(entries) > 1 and (entries[-1].id or "").lower().rstrip(":") in TOTALS:
        *others, last = entries
        if math.isclose(last.x, sum(entry.x for entry in others), abs_tol=1):
            return others
    return entries


def _entries(
    headings: Sequence[str], rows: list[_Row], position: tuple[str, ...], mark: str | None
) -> Entries:
    """`position` names the columns that give the place; without any, the geometries do."""
    names = [split_heading(heading)[0] for heading in headings]
    places = find_places(headings)
    axes = [places[axis] for axis in position]
    radius = _radius_column(headings)
    ids = _id_columns(headings) or _naming_column(rows, set(range(len(names))) - {*axes, *radius})
    # Places may share a name, and then the layer's own ids tell them apart.
    while ids[1:] and not names[ids[0]].endswith("id") and _has_repeats(rows, ids[0]):
        ids = ids[1:]
    # QGIS writes the geometry first, as X and Y, whatever the layer's fields are called.
    is_exported = list(headings[:2]) == ["X", "Y"] and {"X", "Y"}.isdisjoint(headings[2:])
    for place in (*(() if is_exported else axes), *radius, *ids[:1]):
        if names.count(names[place]) > 1 and names[place]:
            raise UnreadableFile(f"two columns are headed {names[place]!r}; rename one")
    numeric = [*radius, *(axes if len(axes) == 2 else ())]
    is_table = mark is None
    mark = mark or decimal_mark(row.cells[place] for row in rows for place in numeric)
    entries = []
    for row in rows:
        if len(axes) == 2:
            x, y = (_number(row, name, places[name], mark) for name in position)
        else:
            x, y = _point(row.where, row.cells[axes[0]] if axes else row.geometry)
        given = [place for place in radius if row.cells[place].lower() not in (*MISSING, "-")]
        reach = _number(row, "radius", given[0], mark) if given else None
        name = next(filter(None, (_tidy_name(row.cells[place]) for place in ids)), None)
        # In a typed table, a row without its id is more likely a slip than a nameless site.
        if is_table and ids and names[ids[0]] == "id" and not row.cells[ids[0]]:
            name = ""
        entries.append(SiteEntry(row.where, name, x, y, reach, row.number))
    return entries, LONGITUDE_LATITUDE if "longitude" in position else None


def _id_columns(headings: Sequence[str]) -> list[int]:
    names = [split_heading(heading)[0] for heading in headings]
    known = [names.index(name) for name in _ID_HEADINGS if name in names]
    others = [place for place, name in enumerate(names) if _OTHER_ID.fullmatch(name)]
    return known + [place for place in others if place not in known][:1]


def _has_repeats(rows: list[_Row], place: int) -> bool:
    cells = [row.cells[place] for row in rows if row.cells[place]]
    return len(set(cells)) < len(cells)


def _naming_column(rows: list[_Row], spare: set[int]) -> list[int]:
    """The first column, if it holds words that tell the sites apart."""
    names = {row.cells[0] for row in rows} if 0 in spare else set()
    is_worded = all(re.search(r"[^\W\d]", name) for name in names)
    return [0] if names and is_worded and len(names) == len(rows) else []


def _radius_column(headings: Sequence[str]) -> list[int]:
    columns = []
    for place, heading in enumerate(headings):
        name, unit = split_heading(heading)
        is_other_unit = name == "radius" and unit and metres_in(unit) != 1
        if is_other_unit or name in ("radius_ft", "radius_feet"):
            raise UnreadableFile(
                f"the column {heading!r} is not in metres; convert it, and call it radius"
            )
        columns += [place] if name in _RADIUS_HEADINGS else []
    return columns


def _number(row: _Row, name: str, place: int, mark: str | None) -> float:
    cell = row.cells[place]
    try:
        return parse_number(cell.removesuffix("m"), mark)
    except ValueError as error:
        problem = f"{cell[:40]!r} {error}" if cell else "is missing"
        raise UnreadableFile(f"{row.where}: {name} {problem}; write it as in 1234.5") from None


def _point(where: str, geometry: Any) -> tuple[float, float]:
    if isinstance(geometry, str):
        geometry = shapely.from_wkt(geometry, on_invalid="ignore")
    coordinates = shapely.get_coordinates(geometry)
    if len(coordinates) != 1:
        raise UnreadableFile(f"{where} is not a point; give each site as one point, in numbers")
    return float(coordinates[0, 0]), float(coordinates[0, 1])


def _tidy_name(name: str) -> str:
    name = name.replace("\0", "").replace("\N{NO-BREAK SPACE}", " ")
    # This apostrophe only keeps a spreadsheet from running the name, as in `arms.csv`.
    return name[1:] if name[:1] == "'" and name[1:2] in ("=", "+", "-", "@") else name
