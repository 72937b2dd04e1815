"""What a table's columns mean."""

from collections.abc import Sequence

from pipeline.errors import NotPoints, UnreadableFile
from pipeline.inputs.headings import (
    find_places,
    meaning_of,
    metres_in,
    numbers_rows,
    split_heading,
    word_of,
)
from pipeline.inputs.readers.table import Table

_AXES = ("x", "y", "z")
_ANGLES = {"x": "longitude", "y": "latitude"}


class Columns:
    """The columns of `table`, under the `names` that the user gave or else its own headings.

    `places` gives the number of the column that has each meaning, but for the `worded`
    attributes, whose columns hold no numbers.
    """

    def __init__(self, table: Table, names: Sequence[str] | None) -> None:
        if names is not None and len(names) > table.width:
            raise UnreadableFile(
                f"--columns gives {len(names)} names, but it has {table.width} columns"
            )
        self._table = table
        self.headings = table.headings if names is None else tuple(names)
        headings = self.headings or ()
        words = [word_of(heading) for heading in headings]
        for axis in _AXES:
            if words.count(axis) > 1:
                raise UnreadableFile(f"it has two columns named {axis}; name them with --columns")
        places = find_places(headings)
        self.is_degrees = "longitude" in places and "x" not in places
        places = {axis: places[name] for axis, name in _ANGLES.items() if name in places} | places
        others = ("label", "geometry", *_ANGLES.values())
        self.places = {meaning: p for meaning, p in places.items() if meaning not in others}
        # A flag may be written as true or false, and any other attribute only as a number.
        numeric = self.places.keys() - {*_AXES, "withheld"}
        self.worded = sorted(meaning for meaning in numeric if self.places[meaning] in table.text)
        self.places = {m: place for m, place in self.places.items() if m not in self.worded}
        self._unused = set(table.text)
        self._unused.update(p for p, name in enumerate(headings) if meaning_of(name) == "label")
        if names is None:
            if "x" in places and "y" in places:
                # The same place in degrees is no further dimension.
                angles = {places[name] for name in _ANGLES.values() if name in places}
                self._unused.update(angles - {places["x"], places["y"]})
                self._unused.update(p for p, name in enumerate(headings) if numbers_rows(name))
            self._unused.update(table.aside - {places.get(axis) for axis in _AXES})
            # A table's index is saved without a heading.
            self._unused.update([0] if words[:1] == [""] else [])
        else:
            # The user leaves out a column by "-", or by naming none.
            self._unused.update(place for place, word in enumerate(words) if not word)
            self._unused.update(range(len(names), table.width))

    @property
    def is_survey(self) -> bool:
        """Whether these are lidar points with attributes, rather than a cloud of any width."""
        return self.places.keys() > set(_AXES)

    @property
    def has_mixed_units(self) -> bool:
        return len({self.unit_m(axis) for axis in _AXES} - {None}) > 1

    @property
    def is_unnamed(self) -> bool:
        """pandas numbers the columns of a bare array."""
        return all(not heading or heading.isdecimal() for heading in self.headings or ())

    def unit_m(self, axis: str) -> float | None:
        if not self.headings or axis not in self.places:
            return None
        return metres_in(split_heading(self.headings[self.places[axis]])[1])

    def find(self, name: str) -> int:
        """The column with this heading, or else with this number, counting from 1."""
        headings = list(self.headings or ())
        words = [word_of(heading) for heading in headings]
        if name in headings and not self.is_unnamed:
            return headings.index(name)
        if name.isdecimal() and 1 <= int(name) <= self._table.width:
            return int(name) - 1
        if word_of(name) and word_of(name) in words:
            return words.index(word_of(name))
        raise NotPoints(f"it has no column {name!r} (its columns: {self._listed()})")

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
            raise NotPoints(
                f"it has no column named {' or '.join(absent)} (its columns: {self._listed()}); "
                "name them in order with --columns"
            )
        return [self.places[axis] for axis in _AXES]

    def _listed(self) -> str:
        return ", ".join(self.headings[:12]) if self.headings else str(self._table.width)
