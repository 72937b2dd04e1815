"""The vertices of a PLY file, ASCII or binary."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.errors import NotPoints, UnreadableFile, miscounted
from pipeline.inputs.readers.arrays import record_table
from pipeline.inputs.readers.table import Table, batch_rows, positions_alone, stack_columns

_SHORT_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2"},
    **{"int": "i4", "uint": "u4", "float": "f4", "double": "f8"},
}
_BIG_ENDIAN = "binary_big_endian"
_ENCODINGS = ("ascii", "binary_little_endian", _BIG_ENDIAN)
_MAX_HEADER_LINES = 100_000


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)

    def dtype(self, encoding: str) -> np.dtype[Any]:
        if any(kind == "list" for kind, *_ in self.properties):
            raise UnreadableFile("it has lists in or before its vertices; export the points alone")
        fields = [(name, _SHORT_TYPES.get(kind, kind)) for kind, name in self.properties]
        return np.dtype(fields).newbyteorder(">" if encoding == _BIG_ENDIAN else "<")


def open_ply(path: str) -> Table:
    with open(path, "rb") as file:
        encoding, elements = _read_header(file)
        start, size = file.tell(), file.seek(0, 2)
    names = [element.name for element in elements]
    if "vertex" not in names:
        raise NotPoints("it has no vertices")
    *earlier, vertices = elements[: names.index("vertex") + 1]
    dtype = vertices.dtype(encoding)
    if encoding == "ascii":
        skip = sum(element.count for element in earlier)
        return positions_alone(_ascii_table(path, start, skip, vertices.count, dtype))
    start += sum(element.count * element.dtype(encoding).itemsize for element in earlier)
    if (held := max(size - start, 0) // dtype.itemsize) < vertices.count:
        raise miscounted(vertices.count, held)

    def read(first: int, stop: int) -> NDArray[Any]:
        return np.fromfile(path, dtype, stop - first, offset=start + first * dtype.itemsize)

    return positions_alone(record_table(read, vertices.count, dtype))


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    if file.readline(16).strip() != b"ply":
        raise UnreadableFile("it is not a PLY file (it does not begin with ply)")
    encoding, elements = "", []
    for _ in range(_MAX_HEADER_LINES):
        line = file.readline(1 << 16)
        if line.startswith((b"comment", b"obj_info")):
            continue
        match line.decode().split():
            case ["format", name, _] if name in _ENCODINGS:
                encoding = name
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count)))
            case ["property", *words] if elements:
                elements[-1].properties.append(words)
            case ["end_header"] if encoding:
                return encoding, elements
    raise UnreadableFile("its header is damaged: it has no format or no end")


def _ascii_table(path: str, start: int, skip: int, count: int, dtype: np.dtype[Any]) -> Table:
    names = dtype.names or ()

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        held = 0
        with open(path, "rb") as file:
            file.seek(start)
            lines = islice(filter(bytes.strip, file), skip, skip + count)
            while batch := list(islice(lines, batch_rows(len(names)) // 4 + 1)):
                held += len(batch)
                rows = np.loadtxt(batch, ndmin=2).reshape(len(batch), len(names))
                yield stack_columns(rows.T.__getitem__, columns, label)
        if held < count:
            raise miscounted(count, held)

    return Table(len(names), names, batches)
