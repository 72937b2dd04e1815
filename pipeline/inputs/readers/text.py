"""Delimited text: CSV, XYZ and the like, with or without a header."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.delimited import parse_number
from pipeline.inputs.readers.table import Table
from pipeline.inputs.readers.text_layout import MISSING, TextLayout, find_layout, split_line

MAX_LINE_CHARACTERS = 64_000_000
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 400, 1 << 18, 4
_BATCH_CHARACTERS = 1 << 23
# Another encoding may spoil a label harmlessly, but not a number: UTF-16's nulls, or the no-break
# space between groups of digits in Windows-1252.
_MISDECODED = re.compile(r"\0|\ufffd(?<=\d.)\d")
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}


def open_text(path: str) -> Table:
    with _open(path) as file:
        lines = _sample(file)
    if any(map(_MISDECODED.search, lines)):
        raise NotPoints("it is not UTF-8 text; save it as CSV UTF-8")
    layout = find_layout(lines)
    unused = layout.text | layout.blank
    return Table(layout.width, layout.headings, partial(_batches, path, layout), unused)


def _open(path: str) -> TextIO:
    return open(path, encoding="utf-8-sig", errors="replace")


def _read_line(file: TextIO) -> str:
    line = file.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise UnreadableFile(f"it has a line beyond the limit of {len(line):,} characters")
    return line


def _sample(file: TextIO) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < _SAMPLE_LINES and (line := _read_line(file)):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) >= _FEWEST_SAMPLE_LINES:
            break
    return lines


def _batches(path: str, layout: TextLayout, columns: list[int]) -> Iterator[Floats]:
    with _open(path) as file:
        first = 1 + sum(1 for _ in islice(iter(file.readline, ""), layout.skip))
        while block := file.read(_BATCH_CHARACTERS):
            block += _read_line(file)
            _refuse_total(block, first, layout)
            rows = _parse_clean(block, layout, columns)
            yield _parse_by_line(block, first, layout, columns) if rows is None else rows
            first += block.count("\n")


def _refuse_total(block: str, first: int, layout: TextLayout) -> None:
    """Under a column of labels, a spreadsheet's row of totals would pass for one more point."""
    if layout.text:
        above, separator, last = block.rstrip(f"\n {layout.delimiter}").rpartition("\n")
        if _TOTALS.intersection(c.lower().strip(":") for c in split_line(last, layout.delimiter)):
            line = first + above.count("\n") + len(separator)
            raise UnreadableFile(f"line {line} is a row of totals, not a point; remove it")


def _parse_clean(block: str, layout: TextLayout, columns: list[int]) -> Floats | None:
    """The numbers of a block in which every row is complete and plain, at compiled speed."""
    if layout.mark == ",":
        if layout.delimiter == "," or "." in block:
            return None
        block = block.replace(",", ".")
    if not block.strip():
        return None
    # Cells that are not numbers are read as bytes, so that the number of columns is still checked.
    unused = layout.text | layout.blank
    if unused.intersection(columns):
        return None
    fields = [(str(c), "S1" if c in unused else "f8") for c in range(layout.width if unused else 0)]
    try:
        rows: NDArray[Any] = np.loadtxt(
            block.split("\n"),
            np.dtype(fields or float),
            comments=None,
            delimiter=None if layout.delimiter == " " else layout.delimiter,
            quotechar='"',
            ndmin=1 if fields else 2,
        )
    except ValueError:
        return None
    if not fields:
        return rows[:, columns] if rows.shape[1] == layout.width else None
    if any((rows[str(column)] != b"").any() for column in layout.blank):
        return None
    return np.column_stack([rows[str(column)] for column in columns])


def _parse_by_line(block: str, first: int, layout: TextLayout, columns: list[int]) -> Floats:
    values: list[float] = []
    needed = max(set(range(layout.width)) - layout.blank - layout.text) + 1
    headings = list(layout.headings or ())
    for number, line in enumerate(block.split("\n"), first):
        cells = split_line(line, layout.delimiter)
        # Files that were joined end to end repeat their header.
        if not cells or cells == headings:
            continue
        is_overfull = any(cells[layout.width :]) or any(any(cells[c : c + 1]) for c in layout.blank)
        if len(cells) < needed or is_overfull:
            raise UnreadableFile(
                f"line {number} has {sum(map(bool, cells))} values, but the rows above have "
                f"{layout.width - len(layout.blank)}; complete or remove it"
            )
        values += (_parse_cell(cells[column], layout.mark, number) for column in columns)
    return np.reshape(values, (-1, len(columns)))


def _parse_cell(cell: str, mark: str | None, line: int) -> float:
    if mark != ",":
        try:
            return float(cell)
        except ValueError:
            pass
    if cell.lower() in MISSING:
        return math.nan
    if cell.lower() in ("true", "false"):
        return float(cell.lower() == "true")
    try:
        return parse_number(cell, mark)
    except ValueError as error:
        raise UnreadableFile(f"on line {line}, {cell[:40]!r} {error}; correct it") from None
