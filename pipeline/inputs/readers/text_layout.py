"""Where the numbers are in delimited text, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.delimited import DELIMITERS, decimal_mark, parse_number
from pipeline.inputs.readers.columns import meaning_of
from pipeline.inputs.readers.table import MAX_COLUMNS

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
# A spreadsheet's error, such as #N/A or #DIV/0!, starts no comment.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%|```)+\s*")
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


def split_line(line: str, delimiter: str) -> list[str]:
    """A line's trimmed cells; none for a comment or an empty row."""
    if _COMMENT.match(line):
        return []
    if '"' in line:
        line = line.replace("\t", " ").strip() if delimiter == " " else line
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    cells = [cell.strip() for cell in cells]
    return cells if any(cells) else []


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
        raise NotPoints("it has no rows of numbers")
    # Titles come first, so the later rows are the surer guide.
    typical = numeric[len(numeric) // 2 :]
    widths = Counter(map(len, typical))
    width = max(widths, key=lambda width: (widths[width], width))
    by_column = list(zip(*(pattern for pattern in typical if len(pattern) == width), strict=True))
    text = {c for c, column in enumerate(by_column) if column.count("w") > column.count("n")}
    data = [number for number, pattern in kinds.items() if _is_data(pattern, width, text)]
    if not data:
        raise NotPoints("it has no rows of numbers")
    skip = data[0]
    if _is_numbered_header(rows[skip], [rows[number] for number in data[1:]]):
        headings = ("", *rows[skip][1:]) if not rows[skip][0] else None
        skip += 1
    else:
        headings = _find_headings(lines[:skip], delimiter, width, rows[data[-1]])
    body = [cells for number, cells in rows.items() if number >= skip]
    unnamed = range(width) if headings is None else [c for c in range(width) if not headings[c]]
    blank = {c for c in unnamed if not any(cells[c] for cells in body if c < len(cells))}
    mark = _find_mark(body, text, delimiter)
    return TextLayout(delimiter, mark, skip, width, headings, frozenset(text), frozenset(blank))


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
    later = [line for line in lines if _HAS_DIGIT.search(line) and not _COMMENT.match(line)]
    later = later[len(later) // 2 :]
    patterns = [_kinds(split_line(line[:_SAMPLE_CHARACTERS], delimiter)) for line in later]
    patterns = [pattern for pattern in patterns if "n" in pattern and len(pattern) > 1]
    balance = sum(pattern.count("n") - pattern.count("w") for pattern in patterns)
    return 2 * len(patterns) > len(later), balance


def _is_data(pattern: str, width: int, text: set[int]) -> bool:
    own = [kind for column, kind in enumerate(pattern) if column not in text]
    return own.count("n") > own.count("w") and (len(pattern) > 1 or width == 1)


def _is_numbered_header(first: list[str], others: list[list[str]]) -> bool:
    """pandas heads the columns of a bare array 0, 1, 2, above numbers that have decimals."""
    numbers = first if first[0] else first[1:]
    has_decimals = all(any("." in cell or "," in cell for cell in cells) for cells in others)
    is_counted = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    return is_counted and bool(others) and has_decimals


def _find_headings(
    lines: list[str], delimiter: str, width: int, last: list[str]
) -> tuple[str, ...] | None:
    """Of the lines above the data: the last that names x and y, or else that fits the columns.

    `last` is a row of the data.
    """
    fitting = None
    for line in reversed(lines):
        comment = _COMMENT.match(line)
        line = line[comment.end() :] if comment else line
        cells = split_line(re.sub(r" +(?=[(\[])", "", line), delimiter)
        if {"x", "y"} <= set(map(meaning_of, cells)):
            if len(cells) < width and any(last[len(cells) :]):
                raise UnreadableFile(
                    f"its header has {len(cells)} names but its rows have {width} values; if "
                    "a decimal comma is also the separator, save it with semicolons"
                )
            return (*cells, *[""] * (width - len(cells)))[:width]
        if (
            not fitting
            and not comment
            and len(cells) == width
            and 2 * sum(map(bool, cells)) > width
        ):
            fitting = tuple(cells)
    return fitting


def _find_mark(body: list[list[str]], text: set[int], delimiter: str) -> str | None:
    cells = [cell for row in body for c, cell in enumerate(row[:_SAMPLE_COLUMNS]) if c not in text]
    mark = decimal_mark(cells)
    # Spreadsheets turn to semicolons exactly where the comma is the decimal mark.
    if mark is None and delimiter == ";" and not any("." in cell for cell in cells):
        return ","
    return mark
