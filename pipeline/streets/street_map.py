"""The street map: rasters that say where the streets are, kept in blocks fixed on the map.

Places here are in metres: the CRS's coordinates times `unit_m`. Arrays are indexed [north, east],
so row 0 is the southernmost.
"""

import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box
from pipeline.streets.grids import sample

BLOCK_SIZE = 320.0
PICTURE_CELL = 1.0
# Codes of a picture's pixels. From SHADES upward: ground, from dark to pale. CHOSEN marks the
# points of the structures sought, when those are not streets.
NOTHING, BUILDING, COVER, CHOSEN, SHADES = 0, 1, 2, 3, 8
# Values of the layer `seen`: no survey, surveyed but no ground in view, and ground in view.
UNSURVEYED, HIDDEN, SEEN = 0, 1, 2

Layer = Literal["street", "junction", "width", "elevation", "raised", "seen", "toned", "picture"]
"""`street` is the chance, 0 to 1, that a centre line runs here, and `width` that street's width.
`junction` is the chance that streets meet here. `toned` is 1 where brightness was recorded.
`elevation` is the lowest surface's, and `raised` its height over the ground nearby, in metres."""

# How each layer is stored: its type, and the value of one step.
_STORED: dict[Layer, tuple[str, float]] = {
    "street": ("u1", 1 / 255),
    "junction": ("u1", 1 / 63),
    "width": ("u1", 0.125),
    "elevation": ("<i4", 0.05),
    "raised": ("u1", 0.25),
    "seen": ("u1", 1),
    "toned": ("u1", 1),
    "picture": ("u1", 1),
}


class Square(Struct, frozen=True, order=True, array_like=True):
    """A square of `BLOCK_SIZE`, whose south-west corner is that many times (`column`, `row`)."""

    column: int
    row: int

    def box(self, margin: float = 0.0) -> Box:
        west, south = self.column * BLOCK_SIZE, self.row * BLOCK_SIZE
        reach = BLOCK_SIZE + margin
        return west - margin, south - margin, west + reach, south + reach


def blocks_under(box: Box) -> list[Square]:
    west, south = (math.floor(edge / BLOCK_SIZE) for edge in box[:2])
    east, north = (math.ceil(edge / BLOCK_SIZE) for edge in box[2:])
    return [Square(*at) for at in product(range(west, east), range(south, north))]


class MapBlock(Struct, frozen=True, kw_only=True):
    """One block's layers, deflated. `cell` is in metres; the picture's is `PICTURE_CELL`.

    `remarks` are what the reader of a result should be told of the points here.
    """

    block: Square
    cell: float
    layers: dict[Layer, bytes]
    digest: str
    remarks: tuple[str, ...] = ()

    @classmethod
    def pack(
        cls,
        block: Square,
        cell: float,
        layers: Mapping[Layer, NDArray[Any]],
        remarks: Iterable[str] = (),
    ) -> MapBlock:
        packed = {}
        for name, values in layers.items():
            dtype, step = _STORED[name]
            limits = np.iinfo(dtype)
            steps = np.clip(np.rint(values / step), limits.min, limits.max).astype(dtype)
            packed[name] = zlib.compress(steps.tobytes(), 1)
        digest = hashlib.sha256(b"".join(packed.values())).hexdigest()[:32]
        return cls(block=block, cell=cell, layers=packed, digest=digest, remarks=tuple(remarks))


class Window(NamedTuple):
    """A raster, the place of its south-west corner, and the size of its cells."""

    values: NDArray[np.float32]
    west: float
    south: float
    cell: float

    def at(self, places: Floats, order: int = 1) -> Floats:
        """The values at (..., 2) places: interpolated, or with `order` 0 those of their cells."""
        flat = np.ascontiguousarray(places, np.float64).reshape(-1, 2)
        found = sample(self.values, flat, self.west, self.south, self.cell, order == 0)
        return found.reshape(np.shape(places)[:-1])


class StreetMap:
    """Any set of blocks as one map. Every layer is 0 where there is no block."""

    def __init__(self, blocks: Iterable[MapBlock]) -> None:
        self.blocks = {found.block: found for found in blocks}
        self.cell = next((found.cell for found in self.blocks.values()), PICTURE_CELL)

    def within(self, box: Box) -> StreetMap:
        return StreetMap(self.blocks[b] for b in blocks_under(box) if b in self.blocks)

    @property
    def digests(self) -> list[tuple[Square, str]]:
        return sorted((block, found.digest) for block, found in self.blocks.items())

    def without_pictures(self) -> StreetMap:
        """Half the size, for sending to workers."""
        return StreetMap(
            replace(found, layers={k: v for k, v in found.layers.items() if k != "picture"})
            for found in self.blocks.values()
        )

    def window(self, layer: Layer, box: Box) -> Window:
        """The whole cells that cover `box`."""
        cell = PICTURE_CELL if layer == "picture" else self.cell
        side = round(BLOCK_SIZE / cell)
        west, south = (math.floor(edge / cell) for edge in box[:2])
        east, north = (math.ceil(edge / cell) for edge in box[2:])
        values = np.zeros((north - south, east - west), np.float32)
        for block, found in self.within(box).blocks.items():
            x, y = block.column * side - west, block.row * side - south
            part = _unpack(found.layers[layer], layer, side)
            part = part[max(-y, 0) : north - south - y, max(-x, 0) : east - west - x]
            values[max(y, 0) :, max(x, 0) :][: part.shape[0], : part.shape[1]] = part
        return Window(values, west * cell, south * cell, cell)


@lru_cache(maxsize=128)
def _unpack(packed: bytes, layer: Layer, side: int) -> NDArray[np.float32]:
    dtype, step = _STORED[layer]
    steps = np.frombuffer(zlib.decompress(packed), dtype).reshape(side, side)
    return steps.astype(np.float32) * np.float32(step)
