"""What every format of sites file shares: its entries, and the names of their fields."""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline.inputs.delimited import parse_number, split_heading

LONGITUDE_LATITUDE = "OGC:CRS84"

# Each role's headings, in order of preference.
_HEADINGS = {
    "id": ("id", "site_id", "site", "name", "site_name", "junction", "label", "fid"),
    "x": ("x", "easting", "east"),
    "y": ("y", "northing", "north"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "latitude": ("latitude", "lat"),
    "radius": ("radius", "radius_m"),
}
METRES = ("", "m", "metre", "metres", "meter", "meters")
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")


class Entry(NamedTuple):
    """A site as written. `where` names its line or feature."""

    where: str
    id: str
    x: float
    y: float
    radius: float | None


class Fault(Exception):
    """What is wrong with the file, and the remedy."""


def find_roles(headings: Iterable[str]) -> dict[str, int]:
    """The position of the column that plays each role."""
    names = [split_heading(heading)[0] for heading in headings]
    roles = {}
    for role, choices in _HEADINGS.items():
        if name := next((choice for choice in choices if choice in names), None):
            if names.count(name) > 1:
                raise Fault(f"two columns are headed {name!r}; rename one.")
            roles[role] = names.index(name)
    return roles


def check_radius_unit(headings: Iterable[str]) -> None:
    for heading in headings:
        name, unit = split_heading(heading)
        if name in ("radius_ft", "radius_feet") or (name == "radius" and unit not in METRES):
            raise Fault(f"the column {heading!r} is not in metres; convert it, and call it radius.")


def read_number(where: str, name: str, cell: str, mark: str | None) -> float:
    try:
        return parse_number(cell.removesuffix("m"), mark)
    except ValueError as error:
        problem = f"{cell[:40]!r} {error}" if cell else "is missing"
        raise Fault(f"{where}: {name} {problem}; write it as in 1234.5.") from None


def read_radius(where: str, value: object, mark: str | None = None) -> float | None:
    cell = str(value).strip()
    if isinstance(value, float):
        mark = "."
    return None if cell.lower() in _BLANKS else read_number(where, "radius", cell, mark)
