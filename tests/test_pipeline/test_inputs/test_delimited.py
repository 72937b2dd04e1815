import pytest

from pipeline.inputs.delimited import decimal_mark, parse_number
from pipeline.inputs.headings import split_heading


@pytest.mark.parametrize(
    "cell",
    [
        "-1234567.5",
        "-1234567,5",
        "-1,234,567.5",
        "-1.234.567,5",
        "−1\u202f234\u202f567,5",
        "-1'234'567.5",
        "-1,2345675E+06",
    ],
)
def test_a_number_in_any_spelling(cell):
    assert parse_number(cell, None) == -1234567.5


@pytest.mark.parametrize("cell", ["", "nan", "inf", "1_000", "1,23,4", "1.234.5", "1.234.567.8"])
def test_not_a_number(cell):
    with pytest.raises(ValueError, match="not a number"):
        parse_number(cell, ".")


def test_other_cells_settle_an_ambiguous_one():
    assert parse_number("1,234", decimal_mark(["1,234", "7,5"])) == 1.234
    assert parse_number("1,234", decimal_mark(["1,234", "6,277,541"])) == 1234
    assert parse_number("1.234", decimal_mark(["1.234", "7,5"])) == 1234
    with pytest.raises(ValueError, match="decimal comma or a thousands"):
        parse_number("1,234", decimal_mark(["1,234", "7"]))


def test_headings():
    assert split_heading(" Site ID ") == ("site_id", "")
    assert split_heading("//X [M]") == ("x", "m")
