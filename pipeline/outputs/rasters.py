"""The report's pictures of the lidar, as patches that the page unpacks when it shows them.

A patch is a line of text: its west and south edges and its cell in metres, its columns and rows,
and its deflated codes in base64, from the south-west corner.
"""

import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from itertools import groupby, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.inputs.boxes import Box
from pipeline.streets.street_map import (
    BLOCK_SIZE,
    BUILDING,
    CHOSEN,
    COVER,
    NOTHING,
    PICTURE_CELL,
    SHADES,
    MapBlock,
    StreetMap,
)

MAP_BUDGET = 14_000_000
_TRIAL_BLOCKS = 12
_SIDE = round(BLOCK_SIZE / PICTURE_CELL)
_MAX_CROP_PIXELS = 200


class _Quality(NamedTuple):
    """How many pixels each way become one, and how many shades the ground keeps."""

    stride: int
    shades: int


_FINE = _Quality(1, 32)
# The coarsest in which streets and houses can be told apart.
_LEGIBLE = _Quality(2, 4)
_QUALITIES = (
    _Quality(1, 8),
    _Quality(2, 16),
    _Quality(2, 8),
    _LEGIBLE,
    *(_Quality(stride, 8) for stride in (4, 8, 16, 32, 64)),
)


def pack_map(street_map: StreetMap, close_ups: Iterable[Box]) -> list[str]:
    """The whole map, at the best quality that fits the budget.

    If that is not legible, half the budget goes to as many of the `close_ups` as it holds.
    """
    blocks = [street_map.blocks[block] for block in sorted(street_map.blocks)]
    if sum(len(found.layers["picture"]) for found in blocks) * 4 / 3 <= MAP_BUDGET:
        return [
            _line(*found.block.box()[:2], 1, (_SIDE, _SIDE), found.layers["picture"])
            for found in blocks
        ]
    quality = _best_quality(blocks, MAP_BUDGET)
    if quality.stride <= _LEGIBLE.stride:
        return [_pack_block(found, quality) for found in blocks]
    quality = _best_quality(blocks, MAP_BUDGET // 2)
    patches = [_pack_block(found, quality) for found in blocks]
    room = MAP_BUDGET - sum(map(len, patches))
    for box in close_ups:
        patch = pack_crop(street_map, box, _Quality(_LEGIBLE.stride, 8))
        if (room := room - len(patch)) < 0:
            break
        patches.append(patch)
    return patches


def pictured_box(street_map: StreetMap) -> Box | None:
    """The box about all that the picture shows. Only the outermost blocks are unpacked."""
    corners = []
    for axis, sign in product(("column", "row"), (1, -1)):
        ordered = sorted(street_map.blocks, key=lambda block: sign * getattr(block, axis))
        for _, blocks in groupby(ordered, attrgetter(axis)):
            if found := [c for block in blocks for c in _corners(street_map.blocks[block])]:
                corners += found
                break
    if not corners:
        return None
    x, y = zip(*corners, strict=True)
    return min(x), min(y), max(x), max(y)


def _corners(found: MapBlock) -> list[tuple[float, float]]:
    codes, (west, south, _, _) = _codes(found), found.block.box()
    x, y = (np.flatnonzero(codes.any(axis)) * PICTURE_CELL for axis in (0, 1))
    return [(west + float(x[end]), south + float(y[end])) for end in (0, -1) if len(x)]


def _codes(found: MapBlock) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.decompress(found.layers["picture"]), np.uint8).reshape(_SIDE, _SIDE)


def pack_crop(street_map: StreetMap, box: Box, quality: _Quality = _FINE) -> str:
    """The picture in `box`, which is in metres."""
    values, west, south, _ = street_map.window("picture", box)
    stride = max(quality.stride, -(-max(values.shape) // _MAX_CROP_PIXELS))
    codes = np.pad(values.astype(np.uint8), [(0, -size % stride) for size in values.shape], "edge")
    return _pack(codes, west, south, _Quality(stride, quality.shades))


def _best_quality(blocks: Sequence[MapBlock], budget: int) -> _Quality:
    # Stored sizes say how much of each block is surveyed, so they scale the trial's size.
    stored = [len(found.layers["picture"]) for found in blocks]
    trial = np.argsort(stored, kind="stable")[::-1][:: len(blocks) // _TRIAL_BLOCKS + 1]
    share = sum(stored[index] for index in trial) / sum(stored)
    for quality in _QUALITIES:
        if sum(len(_pack_block(blocks[index], quality)) for index in trial) <= share * budget:
            break
    return quality


def _pack_block(found: MapBlock, quality: _Quality) -> str:
    return _pack(_codes(found), *found.block.box()[:2], quality)


def _pack(codes: NDArray[np.uint8], west: float, south: float, quality: _Quality) -> str:
    if quality.stride > 1:
        codes = _shrink(codes, quality.stride)
    every, step = np.arange(256), (256 - SHADES) / quality.shades
    coarse = np.where(every < SHADES, every, SHADES + ((every - SHADES) // step + 0.5) * step)
    # Lidar's speckle has few repeats, so looking only for runs is both quicker and smaller.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = packer.compress(codes.tobytes().translate(coarse.astype(np.uint8).tobytes()))
    return _line(west, south, quality.stride, codes.shape, packed + packer.flush())


def _shrink(codes: NDArray[np.uint8], stride: int) -> NDArray[np.uint8]:
    """Each square of pixels as its commonest class, and ground as its mean shade."""

    def total(values: NDArray[np.integer | np.bool]) -> NDArray[np.int32]:
        rows = values.reshape(-1, stride, values.shape[1]).sum(axis=1, dtype=np.int32)
        return sum((rows[:, start::stride] for start in range(1, stride)), rows[:, ::stride])

    is_ground = codes >= SHADES
    most = total(is_ground)
    shrunk = total(codes * is_ground) // np.maximum(most, 1)
    # A fence is one pixel wide, and must not be outvoted.
    for code, weight in ((BUILDING, 1), (COVER, 1), (NOTHING, 1), (CHOSEN, stride)):
        count = weight * total(codes == code)
        shrunk, most = np.where(count > most, code, shrunk), np.maximum(most, count)
    return shrunk.astype(np.uint8)


def _line(west: float, south: float, stride: int, shape: tuple[int, ...], packed: bytes) -> str:
    frame = f"{west:.12g} {south:.12g} {stride * PICTURE_CELL:g} {shape[1]} {shape[0]}"
    return f"{frame} {b64encode(packed).decode()}"
