"""Refine the peaks on all of their points, by fitting the mixture."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.clouds import MemoryCloud, draw_sample
from mcda.spokes.detect.verify import Peak
from mcda.spokes.fit.mixture import MEMBERS, SLACK, WEIGHT, Mixture, Sums
from mcda.spokes.fit.tally import Tally, tally

MOST_STEPS = 40
# Steps end below this share of a standard error, and of an axis ratio.
DIRECTION_TOLERANCE, RATIO_TOLERANCE = 0.03, 0.002
# A large sample is first thinned until the rarest spoke has about this many points.
WARM_UP_POINTS = 1000
LEAST_RATIO = 1.2
# A spoke left with less of its peak's points than this, or likeliest for none, is explained by
# the others.
NEEDLESS = 0.1
LEAST_WEIGHT = 1e-9


def refine(peaks: list[Peak], dimension: int, center: Floats, points: Floats) -> "Refinement":
    """Fit the mixture to a sample that holds no clutter, leaving out needless peaks."""
    while True:
        refinement = Refinement(peaks, dimension, center, len(points))
        if (is_needed := refinement.converge(points)).all():
            return refinement
        peaks = list(compress(peaks, is_needed))


class Refinement:
    """The mixture for `peaks`, in which no spoke may leave the peak that was verified."""

    def __init__(self, peaks: list[Peak], dimension: int, center: Floats, n_points: int) -> None:
        self.peaks = peaks
        self.anchors = np.reshape([p.proposal.direction for p in peaks], (-1, len(center)))
        reaches = np.array([peak.reach for peak in peaks])
        self.leashes = np.maximum(reaches, [peak.proposal.spread for peak in peaks])
        self.shares = np.array([peak.share for peak in peaks])
        self.least_ratios = np.maximum(0.3 / np.tan(np.minimum(self.leashes, 1)), LEAST_RATIO)
        # Sharper than the spacing of its points, a spoke would fit a few of them alone.
        self.most_ratios = np.clip(4 * self.shares * n_points, 2 * self.least_ratios, 1e5)

        unit = float(np.median([peak.proposal.radius for peak in peaks])) if peaks else 1.0
        own_floors = np.array([peak.floor for peak in peaks]) / unit
        floors = np.unique(np.append(own_floors, 0))
        weights = (floors[:, None] >= own_floors) * self.shares / max(1, 1.1 * self.shares.sum())
        weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
        ratios = self._held(1.5 / np.tan([peak.half_width for peak in peaks]))
        self.mixture = Mixture(center, unit, dimension, self.anchors, ratios, floors, weights)

    def converge(self, points: Floats) -> Mask:
        """Fit a sample that holds no clutter, and tell which spokes it has a use for."""
        if not len(self.shares):
            return np.ones(0, bool)
        few = self.thinned(points, WARM_UP_POINTS)
        for part in (few, points) if 4 * len(few) <= len(points) else (points,):
            cloud = MemoryCloud(part)
            for _ in range(MOST_STEPS):
                if self.step(sums := cloud.reduce(partial(tally, self.mixture), Tally.plus).sums):
                    break
        is_needed = sums.counts[:, :-2].sum(axis=0) > NEEDLESS * self.shares * len(points)
        return is_needed & (sums.totals[MEMBERS] > 0)

    def thinned(self, points: Floats, count: int) -> Floats:
        """A seeded choice of points in which the rarest spoke has at least about `count`."""
        size = int(count / self.shares.min(initial=1))
        return points if 2 * size > len(points) else draw_sample(MemoryCloud(points), size, 0)

    def step(self, sums: Sums) -> bool:
        """Take a Newton step for each direction and refit the rest; tell whether all settled."""
        old = self.mixture
        along = np.einsum("ij,ij->i", sums.pulls, old.directions) + 1e-300
        across = np.maximum(sums.totals[WEIGHT] - along, 1e-12 * along) / (old.dimension - 1)
        # No direction curves by more than `along`, so a flat spoke cannot overshoot without end.
        curvatures = np.maximum(along - across - sums.totals[SLACK], 0.55 * along)
        directions = (
            old.directions + (sums.pulls - along[:, None] * old.directions) / curvatures[:, None]
        )
        directions = self._leashed(directions)
        ratios = self._held(np.sqrt(along / across))
        self.mixture = replace(
            old, directions=directions, ratios=ratios, weights=_weights(old, sums)
        )

        moves = np.linalg.norm(directions - old.directions, axis=1)
        errors = np.sqrt((old.dimension - 1) / np.maximum(curvatures, 1))
        return bool(
            (moves <= DIRECTION_TOLERANCE * errors).all()
            and (np.abs(ratios / old.ratios - 1) <= RATIO_TOLERANCE).all()
        )

    def _held(self, ratios: Floats) -> Floats:
        return np.minimum(np.maximum(ratios, self.least_ratios), self.most_ratios)

    def _leashed(self, directions: Floats) -> Floats:
        strays = directions / np.linalg.norm(directions, axis=1, keepdims=True) - self.anchors
        slack = self.leashes / np.maximum(np.linalg.norm(strays, axis=1), self.leashes)
        directions = self.anchors + slack[:, None] * strays
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _weights(mixture: Mixture, sums: Sums) -> Floats:
    """The background's weight takes a Newton step, since averaging moves it very slowly."""
    spokes, (background, squares) = sums.counts[:, :-2], sums.counts[:, -2:].T
    total, old = spokes.sum(axis=1) + background, mixture.weights[:, -1]
    spread = np.maximum(squares - 2 * old * background + total * old**2, 1e-300)
    newton = old + old * (1 - old) * (background - total * old) / spread
    average = background / np.maximum(total, 1e-300)
    new = np.clip(newton, 0.3 * average, 1 - 0.3 * (1 - average))
    new = np.where(total > 0, np.clip(new, LEAST_WEIGHT, 1 - LEAST_WEIGHT), old)
    spokes = (spokes + LEAST_WEIGHT) * (mixture.weights[:, :-1] > 0)
    spokes *= ((1 - new) / np.maximum(spokes.sum(axis=1), 1e-300))[:, None]
    return np.column_stack([spokes, new])
