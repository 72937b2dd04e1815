"""Where the numbers are in delimited text, judged from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.delimited import (
    COMMENT,
    DELIMITERS,
    ENCODING_ADVICE,
    MISSING,
    are_units,
    decimal_mark,
    find_header,
    parse_number,
    split_line,
)
from pipeline.inputs.headings import metres_in
from pipeline.inputs.readers.table import MAX_COLUMNS

_NO_NUMBERS = f"it has no rows of numbers, or is not UTF-8 text; {ENCODING_ADVICE}"
# Up to x, y, z and an intensity, the row 0, 1, 2, 3 may be a point.
_WIDEST_COUNTING_POINT = 4
_HAS_DIGIT = re.compile(r"\d")
# Enough columns to tell a delimiter and a decimal mark by.
_SAMPLE_CHARACTERS, _SAMPLE_COLUMNS = 1000, 100


@dataclass(frozen=True)
class TextLayout:
    """The data starts after `skip` lines. `text` columns hold words, `blank` ones nothing."""

    delimiter: str
    mark: str | None
    skip: int
    width: int
    headings: tuple[str, ...] | None
    text: frozenset[int]
    blank: frozenset[int]
    remarks: tuple[str, ...]


def find_layout(lines: list[str]) -> TextLayout:
    if lines and lines[0].lower().startswith("ncols"):
        raise NotPoints("it is an ASCII grid, not a list of points; export it as XYZ")
    delimiter = max(DELIMITERS, key=lambda delimiter: _fit(lines, delimiter))
    separator = None if delimiter == " " else delimiter
    if any(len(line.split(separator, MAX_COLUMNS)) > MAX_COLUMNS for line in lines):
        raise UnreadableFile(f"it has more columns than the limit of {MAX_COLUMNS:,}")
    rows = {n: cells for n, line in enumerate(lines) if (cells := split_line(line, delimiter))}
    kinds = {number: _kinds(cells) for number, cells in rows.items()}
    numeric = [pattern for pattern in kinds.values() if "n" in pattern]
    if not numeric:
        raise NotPoints(_NO_NUMBERS)
    # Titles come first, so the later rows are the surer guide.
    typical = numeric[len(numeric) // 2 :]
    widths = Counter(map(len, typical))
    width = max(widths, key=lambda width: (widths[width], width))
    by_column = list(zip(*(pattern for pattern in typical if len(pattern) == width), strict=True))
    text = {c for c, column in enumerate(by_column) if column.count("w") > column.count("n")}
    data = [number for number, pattern in kinds.items() if _is_data(pattern, width, text)]
    if not data:
        raise NotPoints(_NO_NUMBERS)
    skip, headings, remarks = _find_start(lines, delimiter, rows, data, width, text)
    body = [cells for number, cells in rows.items() if number >= skip]
    unnamed = range(width) if headings is None else [c for c in range(width) if not headings[c]]
    blank = {c for c in unnamed if not any(cells[c] for cells in body if c < len(cells))}
    mark = _find_mark(body, text, delimiter)
    return TextLayout(
        delimiter, mark, skip, width, headings, frozenset(text), frozenset(blank), remarks
    )


def _kinds(cells: list[str]) -> str:
    """A letter for each cell: n for a number, m for a missing value, w for words."""
    return "".join(
        "m" if cell.lower() in MISSING else "n" if _is_number(cell) else "w" for cell in cells
    )


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        try:
            parse_number(cell, ".")
        except ValueError:
            return False
    return True


def _fit(lines: list[str], delimiter: str) -> tuple[bool, int]:
    """Whether this delimiter parts numbers in most of the later lines, and how cleanly."""
    later = [line for line in lines if _HAS_DIGIT.search(line) and not COMMENT.match(line)]
    later = later[len(later) // 2 :]
    patterns = [_kinds(split_line(line[:_SAMPLE_CHARACTERS], delimiter)) for line in later]
    patterns = [pattern for pattern in patterns if "n" in pattern and len(pattern) > 1]
    balance = sum(pattern.count("n") - pattern.count("w") for pattern in patterns)
    return 2 * len(patterns) > len(later), balance


def _is_data(pattern: str, width: int, text: set[int]) -> bool:
    own = [kind for column, kind in enumerate(pattern) if column not in text]
    return own.count("n") > own.count("w") and (len(pattern) > 1 or width == 1)


def _find_start(
    lines: list[str],
    delimiter: str,
    rows: dict[int, list[str]],
    data: list[int],
    width: int,
    text: set[int],
) -> tuple[int, tuple[str, ...] | None, tuple[str, ...]]:
    """How many lines lie above the points, the headings among them, and what is doubtful.

    `data` are the numbers of the `rows` that are plainly points. A row that is a bad point is no
    title, so that it is refused as it would be lower down.
    """
    first = data[0]
    above = [number for number in rows if number < first]
    header = find_header(lines[: first + 1])
    if header and (header.delimiter == delimiter or len(header.cells) == width):
        if len(header.cells) < width and any(rows[data[-1]][len(header.cells) :]):
            raise UnreadableFile(
                f"its header has {len(header.cells)} names but its rows have {width} values; if "
                "a decimal comma is also the separator, save it with semicolons"
            )
        end, cells = header.line, header.cells
    elif _is_counting(rows[first], [rows[number] for number in data[1:]]):
        return _start_at_counting_row(first, rows[first])
    else:
        fitting = [number for number in above if _fits_as_header(rows[number], width, text)]
        end, cells = (fitting[-1] + 1, rows[fitting[-1]]) if fitting else (0, [])
    between = [number for number in above if number >= end]
    skip = next((n for n in between if _is_bad_point(rows[n], width, text, bool(cells))), first)
    for units in (rows[n] for n in between if len(rows[n]) == len(cells) and are_units(rows[n])):
        cells = _with_units(cells, units)
    doubtful = [n for n in between if n < skip and len(rows[n]) > 1 and not are_units(rows[n])]
    remarks = [f"line {n + 1} holds no numbers, and was passed over" for n in doubtful if cells]
    return skip, (*cells, *[""] * width)[:width] if cells else None, tuple(remarks[:1])


def _with_units(headings: list[str], cells: list[str]) -> list[str]:
    """Headings that state the units in the row under them, unless those are all metres."""
    units = [cell.lower().strip("()[]-=: ") for cell in cells]
    if all(metres_in(unit) in (None, 1) for unit in units):
        return headings
    return [f"{h} ({unit})" if unit else h for h, unit in zip(headings, units, strict=True)]


def _fits_as_header(cells: list[str], width: int, text: set[int]) -> bool:
    is_filled = len(cells) == width and 2 * sum(map(bool, cells)) > width
    return is_filled and not _is_bad_point(cells, width, text, False)


def _is_bad_point(cells: list[str], width: int, text: set[int], is_under_header: bool) -> bool:
    """Whether a row with missing values or words in it is more like a point than a title."""
    own = [cell for column, cell in enumerate(cells) if column not in text]
    kinds = _kinds(own)
    if len(cells) == 1 and width > 1:
        return kinds == "n" and not cells[0].isdecimal()  # a whole number is a count of the points
    if "w" not in kinds:
        return any(own) or is_under_header
    if is_under_header:
        return "n" in kinds or any(cell.startswith("#") for cell in own)
    # A heading may be a year, but no decimal.
    decimals = [c for c, kind in zip(own, kinds, strict=True) if kind == "n" and not c.isdecimal()]
    return len(cells) == width and all(own) and (kinds[0] == "n" or bool(decimals))


def _is_counting(first: list[str], others: list[list[str]]) -> bool:
    """pandas heads the columns of a bare array 0, 1, 2, above numbers that have decimals."""
    numbers = first if first[0] else first[1:]
    has_decimals = all(any("." in cell or "," in cell for cell in cells) for cells in others)
    is_counted = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    return is_counted and bool(others) and has_decimals


def _start_at_counting_row(
    number: int, cells: list[str]
) -> tuple[int, tuple[str, ...] | None, tuple[str, ...]]:
    if not cells[0]:
        return number + 1, tuple(cells), ()
    counts = f"line {number + 1} counts from 0, as pandas heads an array, and was taken as"
    if len(cells) > _WIDEST_COUNTING_POINT:
        return number + 1, None, (f"{counts} a header",)
    return number, None, (f"{counts} a point; remove it if it is a header",)


def _find_mark(body: list[list[str]], text: set[int], delimiter: str) -> str | None:
    cells = [cell for row in body for c, cell in enumerate(row[:_SAMPLE_COLUMNS]) if c not in text]
    mark = decimal_mark(cells)
    # Spreadsheets turn to semicolons exactly where the comma is the decimal mark.
    if mark is None and delimiter == ";" and not any("." in cell for cell in cells):
        return ","
    return mark
