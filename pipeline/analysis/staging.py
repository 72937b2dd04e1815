"""Tables of any width made ready for many passes: arrays stay in place, others are parsed once."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from mcda.arrays import Floats
from pipeline import files
from pipeline.errors import InputError, UnreadableFile, cause_of
from pipeline.inputs.fetching import readable
from pipeline.inputs.readers.choice import read_table
from pipeline.inputs.readers.columns import Columns
from pipeline.inputs.readers.table import Matrix, Table
from pipeline.inputs.readers.table_points import coarseness
from pipeline.inputs.sources import Source
from pipeline.store.layout import checksum
from pipeline.store.tile_writer import save


@dataclass
class Staged:
    """A table's dimensions as `pieces`, unless it failed or `is_survey`, and so is lidar."""

    name: str
    width: int = 0
    headings: tuple[str, ...] | None = None
    pieces: list[Matrix] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    is_survey: bool = False
    failure: str | None = None


@dataclass(frozen=True)
class _SavedRows:
    location: str
    width: int
    crc32c: int

    def __call__(self, start: int, stop: int) -> Floats:
        data = files.read(self.location)
        if checksum(data) != self.crc32c:
            raise InputError(f"The temporary file {self.location} was damaged; run again.")
        return np.frombuffer(data).reshape(-1, self.width)[start:stop]


def stage_tables(
    sources: list[Source], folder: str, names: Sequence[str] | None, is_filtered: bool
) -> list[Staged]:
    """Only lidar can be filtered, so with `is_filtered` a table of three columns counts as that."""
    staged = []
    for source in sources:
        try:
            with (
                readable(source.location, source.kind) as path,
                read_table(path, source.kind) as table,
            ):
                is_in_place = path == source.location
                staged.append(_stage(source.name, table, folder, names, is_filtered, is_in_place))
        except (UnreadableFile, OSError) as error:
            staged.append(Staged(source.name, failure=cause_of(error)))
    return staged


def _stage(
    name: str,
    table: Table,
    folder: str,
    names: Sequence[str] | None,
    is_filtered: bool,
    is_in_place: bool,
) -> Staged:
    columns = Columns(table, names)
    chosen = columns.coordinates()
    staged = Staged(name, len(chosen))
    if columns.is_survey or columns.is_degrees or (is_filtered and len(chosen) == 3):
        staged.is_survey = True
        return staged
    if columns.headings and not columns.is_unnamed:
        staged.headings = tuple(columns.headings[column] for column in chosen)
    if names is None and (left_out := sorted(set(range(table.width)) - set(chosen))):
        listed = ", ".join(
            table.headings[c] or str(c + 1) if table.headings else str(c + 1) for c in left_out[:12]
        )
        staged.remarks.append(f"left out as labels or text: column {listed}")
    if table.single.intersection(chosen[:2]) and len(chosen) <= 3:
        for batch in islice(table.batches(chosen[:2]), 1):
            staged.remarks += coarseness(np.median(np.nan_to_num(np.abs(batch)), axis=0).max())
    if table.matrix and is_in_place and chosen == list(range(table.width)):
        staged.pieces = [table.matrix]
    else:
        staged.pieces = [_save(batch, folder) for batch in table.batches(chosen) if len(batch)]
    return staged


def _save(batch: Floats, folder: str) -> Matrix:
    name, data = uuid.uuid4().hex, batch.tobytes()
    save(folder, {name: (data,)})
    read = _SavedRows(f"{folder}/{name}", batch.shape[1], checksum(data))
    return Matrix(read, len(batch), len(batch))
