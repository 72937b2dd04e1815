"""Delimited text as spreadsheets save it and people type it: its header, rows and numbers.

Clouds and lists of sites are both read through this. pyarrow's and pandas's readers know no
titles, runs of blanks or grouped digits, and name no line in their errors.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple, TextIO

from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.headings import find_places, meaning_of, metres_in, position_in

# In order of preference: a comma may be a decimal mark, and a blank may be padding.
DELIMITERS = ("\t", ";", "|", ",", " ")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}
ENCODING_ADVICE = "save it as CSV UTF-8"

# A spreadsheet's error, such as #N/A or #DIV/0!, starts no comment.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%|```)+\s*")
_CAPTION = re.compile(r"^[\w ]+:\s")  # as in "# Columns: x y z"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[ '’,.])\d{3}((?P=group)\d{3})*([.,]\d*)?")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# A true minus, and the byte of a no-break space in every code page of Windows.
_SIGNS = str.maketrans("−\udca0", "- ")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Header(NamedTuple):
    """`line` counts from 1."""

    line: int
    delimiter: str
    cells: list[str]


@contextmanager
def open_text_file(path: str, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with open(path, encoding="utf-8-sig", errors=errors) as file:
            yield file
    except UnicodeDecodeError:
        raise NotPoints(f"it is not UTF-8 text; {ENCODING_ADVICE}") from None
    except csv.Error as error:
        raise UnreadableFile(f"{error}; look for a quotation mark that is not closed") from None


def split_rows(
    lines: Iterable[str],
    delimiter: str,
    first: int = 1,
    is_comment: Callable[[str], object] = COMMENT.match,
) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is neither empty nor a comment."""
    numbered = enumerate(lines, first)
    for number, line in numbered:
        if is_comment(line):
            continue
        if '"' in line:
            line = line.replace("\t", " ").strip() if delimiter == " " else line
            rest = chain([line], _continuation(numbered, number))
            cells = next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True))
        else:
            cells = line.split(None if delimiter == " " else delimiter)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield number, cells


def _continuation(numbered: Iterator[tuple[int, str]], start: int) -> Iterator[str]:
    """The lines over which a quoted cell goes on. It may not swallow the rest of the file."""
    is_swallowing = False
    for _, line in numbered:
        is_swallowing = is_swallowing or bool(line.strip())
        yield line
    if is_swallowing:
        raise UnreadableFile(f"line {start} has a quotation mark that is not closed; close it")


def split_line(line: str, delimiter: str) -> list[str]:
    """A line's trimmed cells; none for a comment or an empty row."""
    return next((cells for _, cells in split_rows([line], delimiter)), [])


def find_header(lines: Sequence[str]) -> Header | None:
    """The line that names the coordinates. Of several with no numbers between them, the last."""
    header = None
    for number, line in enumerate(lines, 1):
        # A count of the points may come between.
        below = [other for other in lines[number : number + 2] if not other.strip().isdecimal()]
        if found := _as_header(line, number, "".join(below[:1])):
            header = found
        elif header and re.search(r"\d", line) and not COMMENT.match(line):
            break
    return header


def _as_header(line: str, number: int, following: str) -> Header | None:
    comment = COMMENT.match(line)
    line = _CAPTION.sub("", line[comment.end() :]) if comment else line
    line = re.sub(r" +(?=[(\[])", "", line)
    for delimiter in DELIMITERS:
        cells = split_line(line, delimiter)
        position = position_in(find_places(cells))
        if (
            "\0" in line
            or position is None
            or (len(position) == 1 and "POINT" not in following.upper())
        ):
            continue
        # A sentence that mentions x and y is no header.
        is_wordy = 2 * sum(meaning_of(cell) is None for cell in cells) > len(cells)
        if delimiter != " " or not is_wordy or len(cells) == len(split_line(following, " ")):
            return Header(number, delimiter, cells)
    return None


def are_units(cells: Iterable[str]) -> bool:
    """Whether this is a row of units, or a rule, under the header."""
    units = (cell.lower().strip("()[]-=: ") for cell in cells)
    return all(not unit or metres_in(unit) for unit in units)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these numbers use, if they show one and only one."""
    marks = {_own_mark(_tidy(cell)) for cell in cells} & {".", ","}
    return marks.pop() if len(marks) == 1 else None


def parse_number(cell: str, mark: str | None) -> float:
    """Read a number with either decimal mark, or grouped digits. `mark` settles "1,234".

    Raises a ValueError whose text completes a sentence about the cell.
    """
    text = _tidy(cell)
    own = _own_mark(text)
    if own is None:
        raise ValueError("is not a number")
    if own == "?":
        if mark is None and "," in text:
            raise ValueError("could hold a decimal comma or a thousands separator")
        own = mark or "."
    return float(re.sub(rf"[^\deE+\-{own}]", "", text).replace(",", "."))


def _tidy(cell: str) -> str:
    # NFKC turns no-break and thin spaces into plain ones. An apostrophe marks a text cell.
    return unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip().removeprefix("'")


def _own_mark(text: str) -> str | None:
    """A number's decimal mark: "" for none, "?" if it could be grouping, None for no number."""
    if _EITHER_MARK.fullmatch(text):
        return "?"
    if _PLAIN.fullmatch(text):
        return "," if "," in text else "." if "." in text else ""
    if grouped := _GROUPED.fullmatch(text):
        mark = (grouped[3] or "")[:1]
        if mark != grouped["group"]:
            return mark or {",": ".", ".": ","}.get(grouped["group"], "")
    return None
