"""A cloud's result in words and tables, for the terminal and the report alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.analysis.whole_cloud import CloudResult, Reach
from pipeline.wording import counted

# Longer vectors are given by their largest components.
_MAX_COMPONENTS = 4
# Tail probabilities are not to be taken literally below this.
_LEAST_P_VALUE = 1e-12
_MAX_NAME = 20
_NONE = "-"


class PrintedTable(NamedTuple):
    headings: list[str]
    rows: list[tuple[str, ...]]


def summarize(result: CloudResult) -> str:
    """What was found, in one sentence."""
    found = counted(len(result.spokes), "spoke") if result.spokes else "No spokes"
    if result.clutter:
        found += f" and {counted(len(result.clutter), 'clutter group')}"
    return f"{found} in {counted(result.n_used, 'point')}, about {format_center(result)}."


def describe_coverage(result: CloudResult) -> str:
    """How many points were searched, and how faint a spoke could have been missed."""
    if result.n_searched >= result.n_used:
        searched = "Every point was searched."
    elif result.searched_beyond == 0:
        searched = (
            f"{counted(result.n_searched, 'point')} were searched; the rest have no weight or"
            " lack a value."
        )
    elif math.isfinite(result.searched_beyond):
        searched = (
            f"{counted(result.n_searched, 'point')} were searched, including all that are farther"
            f" than {_length(result.searched_beyond, result)} from the centre."
        )
    else:
        searched = f"A sample of {counted(result.n_searched, 'point')} was searched."
    if not math.isfinite(result.detection_limit):
        return searched
    missed = f"A spoke of under {result.detection_limit:,.0f} points could have been missed"
    if result.far_detection_limit < result.detection_limit:
        missed += (
            f", unless it has {result.far_detection_limit:,.0f} that far out; --search all"
            " searches every point"
        )
    return f"{searched} {missed}."


def spoke_table(result: CloudResult) -> PrintedTable:
    """A row for each spoke, numbered as in `result.json`."""
    spokes = result.spokes
    on_map = spokes if result.unit_m else []
    return _table(
        {
            "spoke": [str(number) for number in range(len(spokes))],
            **_directions(spokes, result),
            "bearing": [_number(round(spoke.bearing, 1) % 360, ".1f", "°") for spoke in on_map],
            "slope": [_number(spoke.slope, "z.1f", "°") for spoke in on_map],
            "radius": [_length(spoke.radius, result) for spoke in spokes],
            "on the axis": [_length(spoke.elliptical_radius, result) for spoke in spokes],
            "points": [f"{spoke.n_points:,}" for spoke in spokes],
            "width": [_angle(spoke.width) for spoke in spokes],
            "standard error": [_angle(spoke.standard_error) for spoke in spokes],
            "p-value": [_p_value(spoke.p_value) for spoke in spokes],
        }
    )


def direction_table(result: CloudResult) -> PrintedTable:
    """A row for each clutter group, and for each direction that the user asked about."""
    clutter, asked = result.clutter, result.radius_at
    return _table(
        {
            "not a spoke": [f"clutter {i}" for i in range(len(clutter))] + ["asked"] * len(asked),
            **_directions([*clutter, *asked], result),
            "radius": [_length(each.radius, result) for each in (*clutter, *asked)],
            "points": [f"{group.n_points:,}" for group in clutter] + [_NONE] * len(asked),
        }
    )


def format_direction(direction: Sequence[float], names: Sequence[str] = ()) -> str:
    """A unit vector; in many dimensions, its largest components by column name or number."""
    if len(direction) <= _MAX_COMPONENTS:
        return " ".join(f"{value:+z.3f}" for value in direction)
    largest = np.argsort(-np.abs(direction), kind="stable")[: _MAX_COMPONENTS - 1]
    parts = (f"{direction[i]:+z.3f}[{names[i] if names else i}]" for i in largest)
    return " ".join((*parts, "..."))


def column_names(result: CloudResult) -> list[str]:
    """Short names for the dimensions, or none if the input has no headings."""
    return [name[:_MAX_NAME] or str(number) for number, name in enumerate(result.columns or ())]


def format_center(result: CloudResult) -> str:
    """The kind of centre and its first coordinates, with digits enough to place it."""
    shown = result.center[:_MAX_COMPONENTS]
    size = min((spoke.radius for spoke in result.spokes if spoke.radius > 0), default=1.0)
    if 1e-4 < size < 1e9 and max(map(abs, shown)) < 1e12:
        form = f"z.{max(3 - math.floor(math.log10(size)), 0)}f"
    else:
        form = "z.6g"
    more = ["..."] * (len(result.center) > len(shown))
    kind = "vertex" if result.center_kind == "vertex" else "centre"
    return f"the {kind} ({', '.join([format(value, form) for value in shown] + more)})"


def _directions(found: Sequence[Reach], result: CloudResult) -> dict[str, list[str]]:
    names = column_names(result)
    listed = f" ({', '.join(names)})" if 0 < len(names) <= _MAX_COMPONENTS else ""
    return {f"direction{listed}": [format_direction(each.direction, names) for each in found]}


def _table(columns: dict[str, list[str]]) -> PrintedTable:
    """Leaves out a column with no figure in it."""
    kept = {name: cells for name, cells in columns.items() if set(cells) - {_NONE}}
    return PrintedTable(list(kept), list(zip(*kept.values(), strict=True)))


def _number(value: float, form: str, unit: str = "") -> str:
    return f"{value:{form}}{unit}" if math.isfinite(value) else _NONE


def _length(value: float, result: CloudResult) -> str:
    return _number(value, ",.0f" if 1e3 <= value < 1e9 else "#.4g", " m" if result.unit_m else "")


def _angle(radians: float) -> str:
    degrees = math.degrees(radians)
    return _number(degrees, ".1f" if degrees >= 1 else ".2g", "°")


def _p_value(value: float) -> str:
    return f"<{_LEAST_P_VALUE:g}" if value < _LEAST_P_VALUE else _number(value, ".1g")
