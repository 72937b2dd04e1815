"""Seek the spokes that a sample is too small to show: climb on the workers, merge, then test.

The farthest points of a cloud are few enough to come back with a pass. All its points are shuffled
into parts by direction instead. Either way the same shards are climbed, and only summits return.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Block, Cloud, without_weightless
from mcda.spokes.detect.shards import Ranked
from mcda.spokes.rare.cones import TRIES_A_POINT, Cone, Spray, clearest_cone
from mcda.spokes.rare.cuts import Cut, plan_cuts, route
from mcda.spokes.rare.regions import Haul, Region, Viewpoint, add_hauls, gather, with_sample
from mcda.spokes.rare.summits import climb_part, climb_shard, cut_shards
from mcda.spokes.settings import Settings

PART_VALUES = 1 << 21
# The most summits that are tested, and the most values gathered about them all.
MOST_TESTED, GATHERED_VALUES = 64, 1 << 24
# A summit is tested at these multiples of its angle. The cones beside it reach three times as far.
RETRIED = np.array([0.5, 0.7, 1.0, 1.3])


class Known(NamedTuple):
    """The spokes found so far: (k, n) directions, and the angles that they cover."""

    directions: Floats
    angles: Floats


class Verified(NamedTuple):
    """A cone that passed its test, the cloud's rows about it, and those in polar form."""

    cone: Cone
    p_value: float
    haul: Haul
    points: Spray


class Seeker:
    """`sample` is a uniform draw without its clutter, in which a row stands for `rows_each`."""

    def __init__(
        self, cloud: Cloud, sample: Block, rows_each: float, view: Viewpoint, settings: Settings
    ) -> None:
        self.cloud, self.sample, self.rows_each = cloud, sample, rows_each
        self.view, self.settings = view, settings
        self.radii = view.radii(sample.points)

    def climb_far(self, far: list[Haul], known: Known) -> list[Cone]:
        """The summits of the farthest points that the sample's nearer points do not explain."""
        shards = [(haul, shard) for haul in far for shard in self._shards(haul.rows.points)]
        found = self.cloud.map(partial(climb_shard, self.settings), [each[1] for each in shards])
        summits = []
        for haul in far:
            own = (cones for each, cones in zip(shards, found, strict=True) if each[0] is haul)
            cones = self._merged(chain.from_iterable(own), known)
            retried = (_retry(cone, self._about(cone, haul)) for cone in cones)
            summits += [
                cone for cone in retried if cone and cone.chance * len(haul.rows.points) < 1
            ]
        return summits

    def climb_all(self) -> list[Cone]:
        """The summits of every point, from the workers."""
        cloud, is_usable = self.cloud, self.radii > 0
        count = -(-cloud.n_points * cloud.n_features // PART_VALUES)
        directions = self.view.offsets(self.sample.points[is_usable]) / self.radii[is_usable, None]
        split = partial(_split, self.view, plan_cuts(directions, count, cloud.n_points))
        found = cloud.shuffle(split, partial(climb_part, self.settings), count)
        return [cone for cones in found for cone in cones if cone.chance * cloud.n_points < 1]

    def test(self, summits: list[Cone], known: Known) -> list[Verified]:
        """Judge the summits on all the points about them, in one pass if there are any."""
        if not (cones := self._merged(summits, known)):
            return []
        regions = [Region(self.view, 0.0, cone.direction, _surroundings(cone)) for cone in cones]
        most = GATHERED_VALUES // max(len(cones), 16) // self.cloud.n_features
        hauls = self.cloud.reduce(partial(gather, regions, most), add_hauls)
        spokes = []
        for summit, haul in zip(cones, hauls, strict=True):
            if cone := _retry(summit, points := self._about(summit, haul)):
                beyond = self.rows_each * (np.count_nonzero(self.radii >= cone.floor) + 3)
                p_value = cone.chance * TRIES_A_POINT * beyond
                if p_value <= self.settings.significance:
                    spokes.append(Verified(cone, p_value, haul, points))
        return spokes

    def _shards(self, points: Floats) -> Iterable[Ranked]:
        return cut_shards(self.view.offsets(points[self.view.radii(points) > 0]), self.settings)

    def _about(self, cone: Cone, haul: Haul) -> Spray:
        near = Region(self.view, 0.0, cone.direction, _surroundings(cone))
        sample = self.sample.take(near.holds(self.sample.points, self.radii))
        haul = haul._replace(rows=haul.rows.take(near.holds(haul.rows.points)))
        return self.view.spray(with_sample(haul, sample, self.rows_each), cone.direction)

    def _merged(self, cones: Iterable[Cone], known: Known) -> list[Cone]:
        """The clearest first, without those that are a known spoke or a clearer summit again."""
        kept: list[Cone] = []
        directions, angles = known
        for cone in sorted(cones, key=lambda each: (each.chance, -each.mass, each.angle)):
            cosines = directions @ cone.direction
            apart = np.arccos(np.clip(np.abs(cosines) if self.view.symmetric else cosines, -1, 1))
            if len(kept) < MOST_TESTED and (apart > angles + cone.angle).all():
                kept.append(cone)
                directions = np.vstack([directions, cone.direction])
                angles = np.append(angles, cone.angle)
        return kept


def _retry(cone: Cone, points: Spray) -> Cone | None:
    return clearest_cone(points, cone.direction, cone.angle * RETRIED, follow=False)


def _surroundings(cone: Cone) -> float:
    return 3 * RETRIED[-1] * cone.angle


def _split(view: Viewpoint, cut: Cut | None, wanted: range, block: Block) -> dict[int, Floats]:
    """Single precision halves what the workers hold, and is far finer than any cone."""
    points = without_weightless(block).points
    radii = view.radii(points)
    if not (is_usable := (radii > 0) & view.is_clear(points)).all():
        points, radii = points[is_usable], radii[is_usable]
    offsets = view.offsets(points)
    routes = route(cut, offsets / radii[:, None], wanted)
    return {part: offsets.take(rows, axis=0).astype(np.float32) for part, rows in routes}
