"""The arms as a table for a spreadsheet."""

import csv
import io

from pipeline.outputs.layers import Layer, Value

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def render_csv(arms: Layer) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*arms.fields, "x", "y", "end_x", "end_y"])
    for row, (start, end) in zip(arms.rows, arms.shapes, strict=True):
        writer.writerow(map(_as_cell, (*row, *start, *end)))
    return text.getvalue().encode()


def _as_cell(value: Value) -> Value:
    if isinstance(value, str):
        # The apostrophe makes a spreadsheet show the name, where it would run it.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return value and round(value, 4)
