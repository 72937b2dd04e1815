"""Gather every point in a region of a cloud, to stand beside a sample of the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.clouds import Block, join_blocks, without_weightless
from mcda.spokes.detect.clutter import Clump, clump_labels
from mcda.spokes.rare.cones import Spray

# Times the unit. A point that is any farther has no square in single precision, and is left out.
FARTHEST = 1e18


class Viewpoint(NamedTuple):
    """Where radii are measured from, in multiples of `unit`, and the clutter to look past."""

    center: Floats
    unit: float
    clumps: Sequence[Clump]
    symmetric: bool

    def offsets(self, points: Floats) -> Floats:
        return (points - self.center) / self.unit

    def radii(self, points: Floats) -> Floats:
        """0 for a row with no direction: one that is incomplete, on the centre or out of range."""
        return _radii(points, self.center, 1 / self.unit)

    def is_clear(self, points: Floats) -> Mask:
        return clump_labels(points, self.clumps) < 0 if self.clumps else np.ones(len(points), bool)

    def spray(self, block: Block, toward: Floats) -> Spray:
        """The points in polar form. Where mirror images are alike, those on the side `toward`."""
        radii = self.radii(block.points)
        order = np.argsort(-radii, kind="stable")[: np.count_nonzero(radii)]
        points, _, weights, groups = block.take(order)
        directions = self.offsets(points) / radii[order, None]
        if self.symmetric:
            directions *= np.copysign(1, directions @ toward)[:, None]
        return Spray(directions, radii[order], weights, groups)


class Region(NamedTuple):
    """What lies beyond `floor`, and within `angle` of `direction` if there is one.

    With a `squeeze`, an (n, n) matrix that lengthens nothing, the floor is an ellipsoid.
    """

    view: Viewpoint
    floor: float = 0.0
    direction: Floats | None = None
    angle: float = np.pi
    squeeze: Floats | None = None

    def reaches(self, points: Floats, radii: Floats | None = None) -> Floats:
        """The lengths that are held against the floor. Those below it may be overstated."""
        radii = self.view.radii(points) if radii is None else radii
        if self.squeeze is None:
            return radii
        return _squeezed(points, self.view.center, self.squeeze / self.view.unit, radii, self.floor)

    def holds(self, points: Floats, radii: Floats | None = None) -> Mask:
        radii = self.view.radii(points) if radii is None else radii
        is_beyond = self.reaches(points, radii) > self.floor
        if self.direction is None:
            return is_beyond
        along = _along(points, self.view.center, 1 / self.view.unit, self.direction)
        along = np.abs(along) if self.view.symmetric else along
        return is_beyond & (along >= np.cos(self.angle) * radii)


class Haul(NamedTuple):
    """All the rows in `region`, whose floor rises whenever they would number more than `most`."""

    region: Region
    rows: Block
    most: int

    def plus(self, other: Haul) -> Haul:
        region = max(self.region, other.region, key=lambda each: each.floor)
        rows = join_blocks([self.rows, other.rows])
        if self.region.floor == other.region.floor and len(rows.points) <= self.most:
            return Haul(region, rows, self.most)
        return _bounded(region, rows, self.most)


def gather(regions: Sequence[Region], most: int, block: Block) -> list[Haul]:
    """One block's rows in each of `regions`, which share a viewpoint."""
    view, hauls = regions[0].view, []
    radii = view.radii(block.points)
    for region in regions:
        rows = without_weightless(block.take(np.flatnonzero(region.holds(block.points, radii))))
        hauls.append(_bounded(region, rows.take(view.is_clear(rows.points)), most))
    return hauls


def add_hauls(left: list[Haul], right: list[Haul]) -> list[Haul]:
    return list(map(Haul.plus, left, right, strict=True))


def join_hauls(hauls: Sequence[Haul]) -> Block:
    """Their rows, each once."""
    parts = []
    for number, haul in enumerate(hauls):
        parts.append(haul.rows)
        for earlier in hauls[:number]:
            parts[-1] = parts[-1].take(~earlier.region.holds(parts[-1].points))
    return join_blocks(parts)


def with_sample(haul: Haul, sample: Block, rows_each: float) -> Block:
    """The haul's rows and the sample's elsewhere, each weighted by the rows that it stands for."""
    rest = sample.take(~haul.region.holds(sample.points))
    return join_blocks([_times(haul.rows, 1.0), _times(rest, rows_each)])


def _times(block: Block, factor: float) -> Block:
    weights = np.ones(len(block.points)) if block.weights is None else block.weights
    return block._replace(weights=factor * weights)


def _bounded(region: Region, rows: Block, most: int) -> Haul:
    radii = region.reaches(rows.points)
    if len(radii) > most:
        region = region._replace(floor=max(region.floor, np.partition(radii, -most - 1)[-most - 1]))
    return Haul(region, rows.take(radii > region.floor), most)


@numba.njit(nogil=True, cache=True)
def _radii(points: Floats, center: Floats, zoom: float) -> Floats:
    radii = np.empty(len(points))
    for row in range(len(points)):
        square = 0.0
        for j in range(len(center)):
            square += ((points[row, j] - center[j]) * zoom) ** 2
        radii[row] = square
    for row in range(len(points)):
        radii[row] = np.sqrt(radii[row]) if radii[row] < FARTHEST**2 else 0.0
    return radii


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _squeezed(
    points: Floats, center: Floats, matrix: Floats, radii: Floats, floor: float
) -> Floats:
    reaches = radii.copy()
    for row in range(len(points)):
        if radii[row] > floor:
            square = 0.0
            for i in range(len(center)):
                along = 0.0
                for j in range(len(center)):
                    along += matrix[i, j] * (points[row, j] - center[j])
                square += along * along
            reaches[row] = np.sqrt(square)
    return reaches


@numba.njit(nogil=True, cache=True)
def _along(points: Floats, center: Floats, zoom: float, direction: Floats) -> Floats:
    along = np.zeros(len(points))
    for row in range(len(points)):
        for j in range(len(center)):
            along[row] += (points[row, j] - center[j]) * zoom * direction[j]
    return along
