"""How good a corridor leads away from every cell, in every heading.

A way advances in steps. At each it may turn by one heading or, at a price, round a corner. Its
worth is a weighted mean of the evidence under it, near steps counting most: 1 for a flawless
corridor without end, 0 for none.
The best ways from all cells are found together, by dynamic programming.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Indices
from pipeline.streets.discover.corridors import AXES, Likeness, corridor_evidence
from pipeline.streets.discover.grid import CELL, Places, Raster
from pipeline.streets.discover.quarry import Quarry
from pipeline.streets.discover.terrain import STEEPEST, Terrain

HEADINGS = 2 * AXES
# Cells. With one heading's turn in each, the tightest bend has a radius of 25 m.
STEP = 4
DIRECTIONS = np.exp(2j * np.pi * np.arange(HEADINGS) / HEADINGS)
# Costs, in flawless steps: of a turn, of a step through a wall, and of a slope of 1 too many.
_TURN_COST, _WALL_COST, _SLOPE_COST = 0.3, 5.0, 20.0
# A short street that ends on another is no dead end: its way turns the corner, for this much worth.
_CORNER, _CORNER_COST = HEADINGS // 4, np.float32(0.35)
_TURNS = np.array([[0], [-1], [1], [-_CORNER], [_CORNER]])
# A cell less passable than this is partly a wall.
_PASSABLE = 0.4
# A corridor that leaves the survey probably goes on as it went.
_GOES_ON = 0.7
# A pass carries a way through any number of turns to one side; the next pass, to the other.
_PASSES = 4


class Ways:
    """`profile[heading, cell]` is the worth of the best way that sets out dead straight.

    Cells are numbered row by row, in a raster with an unsurveyed rim that no way gets across.
    """

    def __init__(self, likeness: Likeness, terrain: Terrain, quarry: Quarry) -> None:
        self._straight_steps = round(quarry.straight / CELL / STEP)
        self._rim = STEP + 1
        self._columns = terrain.surveyed.shape[1] + 2 * self._rim
        self._offsets = self._offsets_of(STEP)
        decay = 0.5 ** (STEP * CELL / quarry.half_life)
        self._turn_cost = np.float32(_TURN_COST * (1 - decay))
        self._carry = self._flat(terrain.surveyed * np.float32(decay), 0)
        evidence = np.minimum(corridor_evidence(likeness, quarry.stretch) / quarry.flawless, 1)
        gains = self._gains(evidence, likeness.passable, terrain, 1 - decay)
        self._onward = np.zeros_like(gains)
        _sweep(self._onward, gains, self._carry, self._offsets, self._turn_cost)
        self.profile = self._set_out_straight(gains)

    def places(self, cells: Indices) -> Places:
        """The cells' middles, in cells from the corner of the likeness."""
        east, north = np.divmod(cells, self._columns)
        return east + 1j * north + (0.5 - self._rim) * (1 + 1j)

    def cells(self, places: Places) -> Indices:
        """The cells that these places lie in."""
        east, north = (
            np.floor(part).astype(int) + self._rim for part in (places.real, places.imag)
        )
        return east * self._columns + north

    def through(self) -> Raster:
        """For each cell of the likeness, the summed worth of its best two opposite ways."""
        best = np.zeros_like(self._carry)
        for forth, back in zip(self._onward[:AXES], self._onward[AXES:], strict=True):
            np.maximum(best, forth + back, out=best)
        inner = np.s_[self._rim : -self._rim]
        return (best * (self._carry > 0)).reshape(-1, self._columns)[inner, inner]

    def walk(self, cells: Indices, headings: Indices, steps: int) -> Places:
        """Follow the ways of `profile`: a row of places for each, with NaN after its end."""
        paths = np.full((len(cells), steps), np.nan, complex)
        rows = np.arange(len(cells))
        for step in range(steps):
            cells = cells + self._offsets[headings]
            paths[rows, step] = self.places(cells)
            goes_on = self._carry[cells] > 0
            if step + 1 >= self._straight_steps:
                options = (headings + _TURNS) % HEADINGS
                worths = self._onward[options, cells]
                goes_on &= worths.max(axis=0) > 0
                worths[1:3] -= self._turn_cost
                worths[3:] -= _CORNER_COST
                headings = np.choose(worths.argmax(axis=0), options)
            rows, cells, headings = rows[goes_on], cells[goes_on], headings[goes_on]
        return paths

    def _gains(self, evidence: Raster, passable: Raster, terrain: Terrain, share: float) -> Raster:
        """What a step from each cell adds; outside the survey, the worth of all the rest."""
        walls = self._flat(
            _WALL_COST * np.maximum(1 - passable / _PASSABLE, 0) * terrain.surveyed, 0
        )
        elevation = self._flat(terrain.elevation, np.nan)
        outside = np.flatnonzero(self._carry == 0)
        # Every other cell on the way: a step must not hop over a wall.
        passed = np.array([self._offsets_of(cells) for cells in range(1, STEP, 2)])
        gains = np.empty((HEADINGS, len(walls)), np.float32)
        for axis, offset in enumerate(self._offsets[:AXES]):
            under = self._flat(evidence[axis] * terrain.surveyed, 0)
            slope = np.abs(np.roll(elevation, -offset) - elevation) / STEP
            cost = _SLOPE_COST * np.fmax(slope - STEEPEST, 0)
            for part in passed[:, axis]:
                cost += np.roll(walls, -part) / len(passed)
            gains[axis] = share * (np.roll(under, -offset) - cost)
            gains[axis + AXES] = share * np.roll(under - cost, offset)
            for heading, back in ((axis, -offset), (axis + AXES, offset)):
                last = under.take(outside + back * np.arange(1, 4)[:, None], mode="clip")
                gains[heading, outside] = _GOES_ON * np.maximum(last.mean(axis=0), 0)
        return gains

    def _set_out_straight(self, gains: Raster) -> Raster:
        """Overwrite `gains` with the profile. An arm's straight part must lie in the survey."""
        inside = (self._carry > 0).astype(np.float32)
        for heading, offset in enumerate(self._offsets):
            turned = np.maximum(self._onward[heading - 1], self._onward[(heading + 1) % HEADINGS])
            worth = np.maximum(self._onward[heading], turned - self._turn_cost)
            gains[heading] *= inside
            for _ in range(self._straight_steps):
                worth = gains[heading] + self._carry * np.roll(worth, -offset)
            gains[heading] = worth
        # The evidence is mirrored at the edge, where any slanting corridor makes a V.
        rasters, margin = gains.reshape(HEADINGS, -1, self._columns), self._rim + STEP
        rasters[:, :margin] = rasters[:, -margin:] = 0
        rasters[..., :margin] = rasters[..., -margin:] = 0
        return gains

    def _offsets_of(self, cells: int) -> Indices:
        moves = np.round(cells * DIRECTIONS)
        return (moves.real * self._columns + moves.imag).astype(np.int64)

    def _flat(self, raster: NDArray[np.floating], rim_value: float) -> Raster:
        return np.pad(raster.astype(np.float32), self._rim, constant_values=rim_value).ravel()


@numba.njit(nogil=True, cache=True, fastmath=True)
def _sweep(
    onward: Raster, gains: Raster, carry: Raster, offsets: Indices, turn_cost: np.float32
) -> None:
    """Fill `onward`, visiting each heading's cells against its flow so that one pass goes far."""
    size = len(carry)
    for visit in range(_PASSES * HEADINGS):
        heading = visit % HEADINGS if visit // HEADINGS % 2 == 0 else -(visit + 1) % HEADINGS
        offset = offsets[heading]
        length = abs(offset)
        # No cell of a run this long depends on another of it, so the inner loop is vectorised.
        for run in range(1, size // length):
            here = size - (run + 1) * length if offset > 0 else run * length
            there = here + offset
            out, gain = onward[heading, here : here + length], gains[heading, here : here + length]
            kept, ahead = carry[here : here + length], onward[heading, there : there + length]
            left = onward[(heading + 1) % HEADINGS, there : there + length]
            right = onward[(heading - 1) % HEADINGS, there : there + length]
            hard_left = onward[(heading + _CORNER) % HEADINGS, there : there + length]
            hard_right = onward[(heading - _CORNER) % HEADINGS, there : there + length]
            for i in range(length):
                best = max(ahead[i], max(left[i], right[i]) - turn_cost)
                best = max(best, max(hard_left[i], hard_right[i]) - _CORNER_COST)
                out[i] = max(gain[i] + kept[i] * best, np.float32(0))
