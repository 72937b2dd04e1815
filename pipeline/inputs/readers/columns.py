"""What a table's columns mean."""

import re
from collections.abc import Sequence

from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.delimited import split_heading
from pipeline.inputs.readers.table import Table

_SPELLINGS = {
    "x": "x easting east xcoord xcoordinate coordx posx positionx lon long lng longitude",
    "y": "y northing north ycoord ycoordinate coordy posy positiony lat latitude",
    "z": "z elevation elev height altitude alt zcoord zcoordinate coordz posz positionz",
    "intensity": "intensity",
    "classification": "classification class",
    "withheld": "withheld",
    "return_number": "returnnumber",
    "number_of_returns": "numberofreturns",
    "point_source_id": "pointsourceid",
    "survey": "red green blue gpstime scanangle scananglerank userdata nx ny nz",
    "label": "id fid objectid pointid index indexlevel0 unnamed0",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}
_UNITS = {"m": 1.0, "metre": 1.0, "meter": 1.0, "ft": 0.3048, "feet": 0.3048, "ftus": 1200 / 3937}
_AXES = ("x", "y", "z")


def meaning_of(heading: str) -> str | None:
    return _MEANINGS.get(_word(heading))


def _word(heading: str) -> str:
    # CloudCompare writes scalar_Intensity.
    return re.sub("^scalar_|_", "", split_heading(heading)[0])


class Columns:
    """The columns of `table`, under the `names` that the user gave or else its own headings."""

    def __init__(self, table: Table, names: Sequence[str] | None) -> None:
        if names is not None and len(names) > table.width:
            raise UnreadableFile(
                f"--columns gives {len(names)} names, but it has {table.width} columns"
            )
        self._table = table
        self.headings = table.headings if names is None else tuple(names)
        self.places: dict[str, int] = {}
        self._unused = set(table.text)
        self._units: dict[int, str] = {}
        self._words: dict[int, str] = {}
        for place, heading in enumerate(self.headings or ()):
            self._units[place] = split_heading(heading)[1]
            self._words[place] = word = _word(heading)
            meaning = _MEANINGS.get(word)
            # A table's index is saved without a heading; the user leaves out a column by "-".
            if meaning == "label" or (not word and (names is not None or place == 0)):
                self._unused.add(place)
            elif meaning in _AXES and word == meaning and self._word_of(meaning) == word:
                raise UnreadableFile(f"it has two columns named {word}; name them with --columns")
            elif meaning and (meaning not in self.places or word == meaning):
                self.places[meaning] = place
        self._unused.update(range(len(names), table.width) if names is not None else ())

    @property
    def is_survey(self) -> bool:
        """Whether these are lidar points with attributes, rather than a cloud of any width."""
        return self.places.keys() > set(_AXES)

    @property
    def is_unnamed(self) -> bool:
        """pandas numbers the columns of a bare array."""
        return all(not heading or heading.isdecimal() for heading in self.headings or ())

    @property
    def is_degrees(self) -> bool:
        return self._word_of("x") in ("lon", "long", "lng", "longitude")

    def unit_m(self, axis: str) -> float | None:
        return _UNITS.get(self._units.get(self.places.get(axis, -1), ""))

    def coordinates(self) -> list[int]:
        """The columns that make the dimensions of a cloud: x, y and z first, then in order."""
        axes = [self.places[axis] for axis in _AXES if axis in self.places]
        named = axes if "x" in self.places and "y" in self.places else []
        others = [p for p in range(self._table.width) if p not in self._unused and p not in named]
        if not named + others:
            raise NotPoints("it has no column of numbers")
        return named + others

    def axes(self) -> list[int]:
        """The columns of x, y and z."""
        if self.is_unnamed and len(numbers := self.coordinates()) >= len(_AXES):
            return numbers[: len(_AXES)]
        if absent := [axis for axis in _AXES if axis not in self.places]:
            own = ", ".join(self.headings[:12]) if self.headings else self._table.width
            raise NotPoints(
                f"it has no column named {' or '.join(absent)} (its columns: {own}); "
                "name them in order with --columns"
            )
        return [self.places[axis] for axis in _AXES]

    def _word_of(self, meaning: str) -> str | None:
        return self._words.get(self.places.get(meaning, -1))
