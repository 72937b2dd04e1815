"""The reader for each kind of file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from mcda.errors import DataError, McdaError
from pipeline.errors import UnreadableFile, cause_of
from pipeline.inputs.headings import find_places, partition_values
from pipeline.inputs.readers.reading import Reading
from pipeline.inputs.readers.table import MAX_COLUMNS, Table, with_constants
from pipeline.inputs.readers.table_points import TablePoints
lazy from pipeline.inputs.readers.las import LasPoints

_TABLE_READERS = {
    "text": ("text", "open_text"),
    "pts": ("text", "open_pts"),
    "ept": ("arrays", "open_npy"),
    "ply": ("ply", "open_ply"),
    "npy": ("arrays", "open_npy"),
    "parquet": ("parquet", "open_parquet"),
    "zarr": ("zarr_arrays", "open_zarr"),
}


@contextmanager
def read_points(
    path: str, kind: str, columns: Sequence[str] | None, location: str
) -> Iterator[Reading]:
    """Open `path`, the file at `location` or a copy of it, as lidar points.

    Any fault of its content becomes an `UnreadableFile`.
    """
    if kind != "las":
        with read_table(path, kind, location) as table:
            yield TablePoints(table, columns)
        return
    with _explained(path, kind), open(path, "rb") as file:
        yield LasPoints(file)


@contextmanager
def read_table(path: str, kind: str, location: str) -> Iterator[Table]:
    module, function = _TABLE_READERS[kind]
    opener = getattr(import_module(f"{__package__}.{module}"), function)
    with _explained(path, kind):
        table = opener(path)
        if table.width > MAX_COLUMNS:
            raise UnreadableFile(f"it has {table.width:,} columns; the limit is {MAX_COLUMNS:,}")
        held = find_places(table.headings or ())
        stated = partition_values(location, kind)
        yield with_constants(table, {name: stated[name] for name in stated if name not in held})


@contextmanager
def _explained(path: str, kind: str) -> Iterator[None]:
    if kind != "zarr":
        with open(path, "rb") as file:
            if not file.read(1):
                raise UnreadableFile("it has no bytes; fetch it again")
    try:
        yield
    except DataError as error:
        raise UnreadableFile(cause_of(error)) from None
    except McdaError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    # Decoders raise anything on damaged bytes, and a Rust panic is not even an `Exception`.
    except BaseException as error:
        # Arrow reports damage as an `OSError` without a number.
        if isinstance(error, OSError) and (error.errno or kind != "parquet"):
            raise
        raise UnreadableFile(f"it is damaged ({cause_of(error)}); fetch it again") from None
