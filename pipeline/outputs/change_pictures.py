"""The changes as the report shows them, each with the ground before and after."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.inputs.boxes import Box
from pipeline.outputs.changes import ON_THE_GROUND, ChangeReport, describe_change
from pipeline.outputs.layers import Point
from pipeline.outputs.rasters import pack_crop
from pipeline.results import Change
from pipeline.streets.street_map import StreetMap

CHANGE_BUDGET = 4_000_000
# A picture reaches this many metres from its middle, and shows a margin about the street.
_MIN_REACH, _MAX_REACH, _MARGIN = 40.0, 200.0, 20.0


def picture_changes(report: ChangeReport, street_map: StreetMap, unit_m: float) -> dict[str, Any]:
    """The data of the report's changes. Past the budget, the least sure have no own pictures."""
    lines = [line for line in report.earlier_lines if len(line)] if report.changes else []
    extents = np.array([_extent(line) for line in lines]).reshape(-1, 4) * unit_m
    is_shown = np.zeros(len(lines), bool)
    rows, room = [], CHANGE_BUDGET
    for change in report.ranked():
        row: dict[str, Any] = {
            "what": describe_change(change, report.is_map),
            "onGround": change.change in ON_THE_GROUND,
            "record": change,
        }
        if row["onGround"]:
            row["box"] = box = _frame(change, unit_m)
            is_shown |= (extents[:, :2] < box[2:]).all(1) & (extents[:, 2:] > box[:2]).all(1)
            for name, source in (("before", report.earlier_map), ("after", street_map)):
                if room > 0 and source and source.within(box).blocks:
                    row[name] = pack_crop(source, box)
                    room -= len(row[name])
        rows.append(row)
    shown = [flatten(lines[index], unit_m) for index in np.flatnonzero(is_shown)]
    return report.for_page() | {"changes": rows, "lines": shown}


def flatten(path: Sequence[Point], unit_m: float) -> list[int]:
    """x, y, x, y and so on in decimetres, each but the first pair as a step from the last."""
    values = [round(10 * unit_m * value) for point in path for value in point]
    return values[:2] + [value - last for last, value in zip(values, values[2:], strict=False)]


def _extent(path: Sequence[Point]) -> Box:
    x, y = zip(*path, strict=True)
    return min(x), min(y), max(x), max(y)


def _frame(change: Change, unit_m: float) -> Box:
    """A square in metres that shows the whole change or, of a very long one, its place."""
    place = change.x, change.y
    west, south, east, north = (edge * unit_m for edge in _extent([place, *change.path]))
    x, y = (west + east) / 2, (south + north) / 2
    reach = max(_MIN_REACH, max(east - west, north - south) / 2 + _MARGIN)
    if reach > _MAX_REACH:
        x, y, reach = change.x * unit_m, change.y * unit_m, _MAX_REACH
    x, y, reach = round(x), round(y), round(reach)
    return x - reach, y - reach, x + reach, y + reach
