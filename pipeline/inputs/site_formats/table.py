"""Sites as delimited text."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pipeline.inputs.delimited import DELIMITERS, decimal_mark, parse_number, split_rows
from pipeline.inputs.site_formats.entries import (
    LONGITUDE_LATITUDE,
    METRES,
    Entry,
    Fault,
    check_radius_unit,
    find_roles,
    read_number,
    read_radius,
)

MAX_LINES_ABOVE_HEADER = 100


def read_table(text: str) -> tuple[list[Entry], str | None]:
    lines = io.StringIO(text, newline=None).readlines()
    skip, delimiter, header, axes = _find_header(lines)
    check_radius_unit(header)
    roles = find_roles(header)
    if "id" not in roles and len([*filter(None, header)]) > 2 + ("radius" in roles):
        raise Fault(f"none of its columns ({', '.join(header)}) is headed id; rename one.")
    rows = list(_data_rows(lines, skip, delimiter, header, roles))
    numeric = (*axes, "radius")
    mark = decimal_mark(row.get(role, "") for _, row in rows for role in numeric)
    entries = [
        Entry(
            where,
            _tidy_name(row.get("id", str(count))),
            read_number(where, axes[0], row[axes[0]], mark),
            read_number(where, axes[1], row[axes[1]], mark),
            read_radius(where, row.get("radius"), mark),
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
                    find_roles([cell]) for cell in cells if cell != "#"
                ):
                    continue
                roles = find_roles(cells)
                for axes in (("x", "y"), ("longitude", "latitude")):
                    if roles.keys() >= set(axes):
                        is_marked = delimiter == " " and cells[0] == "#"
                        return number, delimiter, cells[is_marked:], axes
    raise Fault("no line names the columns x and y; start the file with the header id,x,y.")


def _data_rows(
    lines: list[str], skip: int, delimiter: str, header: list[str], roles: dict[str, int]
) -> Iterator[tuple[str, dict[str, str]]]:
    for number, cells in split_rows(lines[skip:], delimiter):
        where = f"line {skip + number}"
        if cells == header or _is_comment(cells, roles) or _are_units(cells):
            continue
        if len(cells) > len(header):
            raise Fault(
                f"{where} has {len(cells)} cells under {len(header)} headings; "
                f"put quotation marks round any name or number that contains {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        yield where, {role: cells[position] for role, position in roles.items()}


def _is_comment(cells: list[str], roles: dict[str, int]) -> bool:
    """A Markdown fence, or a row that starts with # and is not a site with an id such as #12."""
    if not cells[0].startswith("#"):
        return cells == ["```"]
    with suppress(ValueError, IndexError):
        parse_number(cells[roles.get("y", roles.get("latitude", 0))], ".")
        return roles.get("id") != 0
    return True


def _are_units(cells: list[str]) -> bool:
    return all(cell.lower().strip("()[]") in (*METRES, "-") for cell in cells)


def _tidy_name(name: str) -> str:
    name = name.replace("\0", "").replace("\N{NO-BREAK SPACE}", " ")
    # This apostrophe only keeps a spreadsheet from running the name, as in `arms.csv`.
    return name[1:] if name[:1] == "'" and name[1:2] in ("=", "+", "-", "@") else name
