"""Tables of any width made ready for many passes: arrays stay in place, others are parsed once."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from mcda.arrays import Floats
from pipeline import files
from pipeline.errors import InputError, UnreadableFile, cause_of
from pipeline.inputs.fetching import readable
from pipeline.inputs.headings import meaning_of
from pipeline.inputs.listing import Source
from pipeline.inputs.points import COLUMNS
from pipeline.inputs.readers.choice import read_table
from pipeline.inputs.readers.columns import Columns
from pipeline.inputs.readers.table import Matrix, Table
from pipeline.inputs.readers.table_points import coarseness
from pipeline.inputs.suffixes import suffix_of
from pipeline.store.layout import checksum
from pipeline.store.writing import save
from pipeline.urls import redact
from pipeline.wording import name_some

ATTRIBUTES = [name for name in COLUMNS if name not in ("x", "y", "z")]
# In an XYZ file, a point's intensity, colour and normal may follow its coordinates.
_XYZ_WIDTHS = (4, 6, 7, 9, 10)


@dataclass(frozen=True)
class ColumnChoice:
    """What the user said of a table: its columns' `names`, and which hold weights and groups."""

    names: Sequence[str] | None = None
    weights: str | None = None
    groups: str | None = None
    is_filtered: bool = False

    @property
    def extras(self) -> list[str]:
        """The columns that follow the dimensions."""
        return [name for name in (self.weights, self.groups) if name is not None]

    @property
    def attributes(self) -> list[str] | None:
        """The same as attributes of lidar points, if they all are."""
        meanings = [meaning_of(name) for name in self.extras]
        known = [meaning for meaning in meanings if meaning and meaning in ATTRIBUTES]
        return known if len(known) == len(meanings) else None


@dataclass
class Staged:
    """A table's dimensions, then its weights and groups, as `pieces`.

    There are none if it failed or `is_survey`, and so is lidar.
    """

    name: str
    width: int = 0
    headings: tuple[str, ...] | None = None
    pieces: list[Matrix] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    is_survey: bool = False
    failure: str | None = None
    crs: str | None = None


@dataclass(frozen=True)
class _SavedRows:
    location: str
    width: int
    crc32c: int

    def __call__(self, start: int, stop: int) -> Floats:
        data = files.read(self.location)
        if checksum(data) != self.crc32c:
            raise InputError(f"The temporary file {redact(self.location)} was damaged; run again.")
        return np.frombuffer(data).reshape(-1, self.width)[start:stop]


def stage_tables(sources: list[Source], folder: str, choice: ColumnChoice) -> list[Staged]:
    staged = []
    for source in sources:
        try:
            with (
                readable(source.location, source.kind) as path,
                read_table(path, source.kind, source.location) as table,
            ):
                is_in_place = path == source.location
                staged.append(_stage(source.name, table, folder, choice, is_in_place))
                staged[-1].crs = table.crs or source.prj
        except (UnreadableFile, OSError) as error:
            staged.append(Staged(source.name, failure=cause_of(error)))
    return staged


def _stage(name: str, table: Table, folder: str, choice: ColumnChoice, is_in_place: bool) -> Staged:
    if suffix_of(name) == ".xyz" and table.headings is None and table.width in _XYZ_WIDTHS:
        table = replace(table, aside=frozenset(range(3, table.width)))
    columns = Columns(table, choice.names)
    extras = [columns.find(extra) for extra in choice.extras]
    dimensions = [column for column in columns.coordinates() if column not in extras]
    is_survey = columns.is_survey or columns.is_degrees
    # Only lidar is filtered or brought to one unit, so three columns that need it count as that.
    is_lidar = is_survey or (
        len(dimensions) == 3 and (choice.is_filtered or columns.has_mixed_units)
    )
    if is_lidar and choice.attributes is not None and table.text.isdisjoint(extras):
        return Staged(name, is_survey=True)
    if columns.is_degrees:
        raise UnreadableFile(
            "its coordinates are in degrees; project them to use its other columns"
        )
    if not (dimensions := columns.axes() if is_survey else dimensions):
        raise UnreadableFile("it has no column of numbers beside its weights and groups")
    staged = Staged(name, len(dimensions), remarks=list(table.remarks))
    if columns.headings and not columns.is_unnamed:
        staged.headings = tuple(columns.headings[column] for column in dimensions)
    left_out = sorted(set(range(table.width)) - {*dimensions, *extras})
    if choice.names is None and left_out:
        headings = table.headings or [""] * table.width
        listed = name_some([headings[column] or str(column + 1) for column in left_out], 12)
        staged.remarks.append(f"left out as labels or text: column {listed}")
    if table.single.intersection(dimensions[:2]) and len(dimensions) <= 3:
        for batch in islice(table.batches(dimensions[:2]), 1):
            staged.remarks += coarseness(np.median(np.nan_to_num(np.abs(batch)), axis=0).max())
    if table.matrix and is_in_place and choice.groups is None:
        staged.pieces = [table.matrix(dimensions + extras)]
    else:
        label = None if choice.groups is None else extras.pop()
        batches = table.batches(dimensions + extras, label)
        staged.pieces = [_save(batch, folder) for batch in batches if len(batch)]
    return staged


def _save(batch: Floats, folder: str) -> Matrix:
    name, data = uuid.uuid4().hex, batch.tobytes()
    save(folder, {name: (data,)})
    read = _SavedRows(f"{folder}/{name}", batch.shape[1], checksum(data))
    return Matrix(read, len(batch), len(batch))
