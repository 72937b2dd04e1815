"""The dialects of delimited text, as spreadsheets save it and people type it."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator

# In order of preference: a comma may be a decimal mark, and a blank may be padding.
DELIMITERS = ("\t", ";", "|", ",", " ")

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[ '’,.])\d{3}((?P=group)\d{3})*([.,]\d*)?")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and trimmed cells of each row that is not empty."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def split_heading(heading: str) -> tuple[str, str]:
    """A column's name and unit in lower case: "Site ID" is "site_id", and "X [m]" is "x" in "m"."""
    text = unicodedata.normalize("NFKC", heading).lower()
    name, _, unit = text.replace("[", "(").partition("(")
    return "_".join(re.findall(r"[^\W_]+", name)), unit.strip(" )]")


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
    return unicodedata.normalize("NFKC", cell).replace("−", "-").strip().removeprefix("'")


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
