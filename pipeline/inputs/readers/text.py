"""Delimited text as a table of numbers: CSV, XYZ, PTS and the like, with or without a header."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.clouds import label_numbers
from pipeline.errors import UnreadableFile, miscounted
from pipeline.inputs.delimited import (
    MISSING,
    TOTALS,
    open_text_file,
    parse_number,
    split_line,
    split_rows,
)
from pipeline.inputs.readers.table import Table, positions_alone
from pipeline.inputs.readers.text_layout import TextLayout, find_layout

MAX_LINE_CHARACTERS = 64_000_000
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 400, 1 << 18, 4
_BATCH_CHARACTERS = 1 << 23
_MAY_COMMENT = re.compile(r"^[ \t]*[#/%]", re.MULTILINE)
_PTS_HEADINGS = {
    4: "x y z intensity",
    6: "x y z red green blue",
    7: "x y z intensity red green blue",
    10: "x y z intensity red green blue nx ny nz",
}
_PTS_COUNT = re.compile(r"\n[ \t]*(\d+)[ \t]*(?=\n|\Z)")


def open_text(path: str) -> Table:
    layout = _layout_of(path)
    return _table(layout, partial(_blocks, path, layout.skip))


def open_pts(path: str) -> Table:
    """Leica's PTS: for each scan, a line with its count, and then its points in fixed columns."""
    layout = _layout_of(path, is_counted=True)
    if layout.headings is None and layout.width >= 3:
        headings = _PTS_HEADINGS.get(layout.width, "x y z").split() + [""] * layout.width
        layout = replace(layout, headings=tuple(headings[: layout.width]))
    return positions_alone(_table(layout, partial(_pts_blocks, path, layout.skip)))


def _open(path: str) -> AbstractContextManager[TextIO]:
    """Numbers are ASCII in any code page, so the bytes of a label need not be decoded."""
    return open_text_file(path, "surrogateescape")


def _printable(name: str) -> str:
    """A name with any byte that is not UTF-8 spelled out, so that it can be hashed and written."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _layout_of(path: str, is_counted: bool = False) -> TextLayout:
    with _open(path) as file:
        lines = _sample(file)
    return find_layout(["" if is_counted and n.strip().isdecimal() else n for n in lines])


def _table(layout: TextLayout, blocks: Callable[[], Iterator[tuple[int, str]]]) -> Table:
    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        for first, block in blocks():
            _refuse_total(block, first, layout)
            rows = _parse_clean(block, layout, columns, label)
            yield _parse_by_line(block, first, layout, columns, label) if rows is None else rows

    unused = layout.text | layout.blank
    headings = layout.headings and tuple(map(_printable, layout.headings))
    return Table(layout.width, headings, batches, unused, remarks=layout.remarks)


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


def _blocks(path: str, skip: int) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first."""
    with _open(path) as file:
        first = 1 + sum(1 for _ in islice(iter(file.readline, ""), skip))
        while block := file.read(_BATCH_CHARACTERS):
            block += _read_line(file)
            yield first, block
            first += block.count("\n")


def _pts_blocks(path: str, skip: int) -> Iterator[tuple[int, str]]:
    """The blocks with their counts blanked out. The counts show a file that is cut short."""
    with _open(path) as file:
        counts = _PTS_COUNT.findall("\n" + "".join(islice(file, skip)))
    held = 0
    for first, block in _blocks(path, skip):
        parts = _PTS_COUNT.split(f"\n{block}")
        counts += parts[1::2]
        block = "\n".join(parts[::2])[1:]
        held += sum(1 for line in block.split("\n") if line.strip())
        yield first, block
    if held < (promised := sum(map(int, counts))):
        raise miscounted(promised, held)


def _refuse_total(block: str, first: int, layout: TextLayout) -> None:
    """Under a column of labels, a spreadsheet's row of totals would pass for one more point."""
    if layout.text:
        above, separator, last = block.rstrip(f"\n {layout.delimiter}").rpartition("\n")
        if TOTALS.intersection(c.lower().strip(":") for c in split_line(last, layout.delimiter)):
            line = first + above.count("\n") + len(separator)
            raise UnreadableFile(f"line {line} is a row of totals, not a point; remove it")


def _parse_clean(
    block: str, layout: TextLayout, columns: list[int], label: int | None
) -> Floats | None:
    """The numbers of a block in which every row is complete and plain, at compiled speed."""
    if layout.mark == ",":
        if layout.delimiter == "," or "." in block or label is not None:
            return None
        block = block.replace(",", ".")
    if not block.strip() or block.count('"') % 2:
        return None
    # A comment would pass for a label.
    if (0 in layout.text or label == 0) and _MAY_COMMENT.search(block):
        return None
    # Cells that are not numbers are read as bytes, so that the number of columns is still checked.
    unused = layout.text | layout.blank
    if unused.intersection(columns) or label in columns:
        return None
    types = dict.fromkeys(unused, "S1") | ({} if label is None else {label: "O"})
    fields = [(str(c), types.get(c, "f8")) for c in range(layout.width if types else 0)]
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
    labels = [] if label is None else [_label_numbers(rows[str(label)].tolist())]
    return np.column_stack([*(rows[str(column)] for column in columns), *labels])


def _parse_by_line(
    block: str, first: int, layout: TextLayout, columns: list[int], label: int | None
) -> Floats:
    values: list[float] = []
    labels: list[str] = []
    needed = max(set(range(layout.width)) - layout.blank - layout.text) + 1
    headings = list(layout.headings or ())
    for number, cells in split_rows(block.split("\n"), layout.delimiter, first):
        # Files that were joined end to end repeat their header.
        if cells == headings:
            continue
        is_overfull = any(cells[layout.width :]) or any(any(cells[c : c + 1]) for c in layout.blank)
        if len(cells) < needed or is_overfull:
            raise UnreadableFile(
                f"line {number} has {sum(map(bool, cells))} values, but the rows above have "
                f"{layout.width - len(layout.blank)}; complete or remove it"
            )
        cells += [""] * (layout.width - len(cells))
        values += (_parse_cell(cells[column], layout.mark, number) for column in columns)
        if label is not None:
            labels.append(cells[label])
    rows = np.reshape(values, (-1, len(columns)))
    return rows if label is None else np.column_stack([rows, _label_numbers(labels)])


def _label_numbers(cells: list[str]) -> Floats:
    """A number is the same label however it is written, and in any format."""
    labels: dict[str, object] = {}
    for cell in set(cells):
        labels[cell] = None if cell.strip().lower() in MISSING else _printable(cell.strip())
        if number := re.fullmatch(r"\s*(-?\d{1,30})(\.0*)?\s*", cell):
            labels[cell] = int(number[1])
    return label_numbers(np.array([labels[cell] for cell in cells], object))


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
