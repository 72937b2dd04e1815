"""Refine the peaks on all of their points, by fitting the mixture."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Block, MemoryCloud
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.fit.bands import newton_terms
from mcda.spokes.fit.density import angular_log_density
from mcda.spokes.fit.missing import Incomplete
from mcda.spokes.fit.mixture import Mixture, Sums, elongations, weigh
from mcda.spokes.steps.polar import to_polar

MOST_STEPS = 40
# Steps end below this share of a standard error, and of an axis ratio.
# A band has fewer points than a whole ellipse.
DIRECTION_TOLERANCE, RATIO_TOLERANCE, BAND_TOLERANCE = 0.3, 0.005, 0.04
# A large sample is first thinned until the rarest spoke has about this many points.
WARM_UP_POINTS = 1000
LEAST_RATIO = 1.1
# Bands are at least this factor wide, and the first and the last hold about so many points.
BAND_FACTOR, MOST_BANDS, FEWEST_IN_BAND = np.sqrt(2), 14, 32
# No spoke reaches this many times as far as the farthest point.
BEYOND = 4.0
# A band's width counts its neighbours' as this many points.
BORROWED = 8.0
# Where no background was seen, a point far from every spoke is still taken for it.
LEAST_BACKGROUND, LEAST_WEIGHT = 0.005, 1e-9
# The taper that is tried against none, on this many points.
TAPER, COMPARED_POINTS = 2, 2000
# A taper hands a spoke's fringe to the background, so it must gain this much a point.
TAPER_GAIN = 0.03
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Leash(NamedTuple):
    """Keeps each spoke to the peak that was verified.

    It stays within `angles` of `anchors`, and its ratios between `least` and `most`. Its direction
    is taken from the bands that `shows` in. The last three have a row for each band.
    """

    anchors: Floats
    angles: Floats
    least: Floats
    most: Floats
    shows: Floats

    def directions(self, directions: Floats) -> Floats:
        strays = directions / np.linalg.norm(directions, axis=1, keepdims=True) - self.anchors
        slack = self.angles / np.maximum(np.linalg.norm(strays, axis=1), self.angles)
        directions = self.anchors + slack[:, None] * strays
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def ratios(self, ratios: Floats) -> Floats:
        return np.minimum(np.maximum(ratios, self.least), self.most)


def band_floors(radii: Floats) -> Floats:
    """The radii at which bands start. The last band lies beyond every point."""
    radii = radii[radii > 0]
    inner = min(max(FEWEST_IN_BAND, len(radii) // 32), len(radii) // 2)
    ranks = [inner, max(len(radii) - FEWEST_IN_BAND, inner), len(radii) - 1]
    low, high, last = np.partition(radii, ranks)[ranks]
    count = min(1 + int(np.log(high / low) / np.log(BAND_FACTOR)), MOST_BANDS - 1)
    # No floor is a point's own radius, as rounding would then decide its band.
    return np.concatenate([[0], 1.001 * np.geomspace(high, low, count)[::-1], [BEYOND * last]])


def start_mixture(
    peaks: list[Peak],
    center: Floats,
    dimension: int,
    n_points: int,
    floors: Floats | None = None,
    ellipses: Mixture | None = None,
) -> tuple[Mixture, Leash]:
    """A first mixture for the peaks: of ellipses, or given those, in the bands from `floors`."""
    anchors = np.reshape([peak.proposal.direction for peak in peaks], (-1, len(center)))
    radii, shares, starts, half_widths, reaches, spreads = np.reshape(
        [
            (p.proposal.radius, p.share, p.floor, p.half_width, p.reach, p.proposal.spread)
            for p in peaks
        ],
        (-1, 6),
    ).T
    angles = np.maximum(reaches, spreads)
    unit = float(np.median(radii)) if peaks else 1.0
    floors = np.zeros(1) if floors is None else floors
    tops = np.append(floors[1:], np.inf)[:, None]
    # Nearer to the centre than its peak, a spoke may widen as a tube does.
    nearness = np.minimum(tops / np.sqrt(2) / radii, 1)
    least = np.maximum(0.3 * nearness / np.tan(np.minimum(angles, 1)), LEAST_RATIO)
    # Sharper than the spacing of its points, a spoke would fit a few of them alone.
    most = np.clip(4 * shares * n_points, 2 * least, 1e5)
    leash = Leash(
        anchors,
        np.minimum(angles, np.maximum(2 * half_widths, spreads)),
        least,
        most,
        1.0 * (tops > starts),
    )
    shares = shares / max(1, 1.1 * shares.sum())
    if ellipses is not None:
        # Near the centre spokes and background look alike, so the fit stays much as it starts.
        shares = np.maximum(ellipses.weights[0, :-1], shares)
        shares *= min(1, (1 - LEAST_BACKGROUND) / shares.sum())
    weights = np.tile(shares, (len(floors), 1))
    weights[-1] *= len(floors) == 1
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    ratios = leash.ratios(1.5 * nearness / np.tan(half_widths))
    return Mixture(center, unit, dimension, 0, anchors, floors / unit, ratios, weights), leash


def converge(mixture: Mixture, leash: Leash, sample: Block, rarest: float) -> Mixture:
    """Fit a sample, of which the `rarest` spoke has that share."""
    few = thinned(sample, WARM_UP_POINTS / rarest)
    for part in (few, sample) if 4 * len(few.points) <= len(sample.points) else (sample,):
        cloud = MemoryCloud(*part)
        for _ in range(MOST_STEPS):
            sums = cloud.reduce(partial(_sums, mixture), Sums.plus)
            mixture, is_settled = _step(mixture, leash, sums)
            if is_settled:
                break
    return mixture


def best_taper(mixture: Mixture, leash: Leash, sample: Block, rarest: float) -> Mixture:
    """Refit a mixture with steeper flanks, and give that one if it is clearly likelier."""
    # A taper narrows a spoke by about this factor, which its ratios make up for.
    factor = np.sqrt(1 + 2 * TAPER) ** 1.5
    leash = leash._replace(least=np.maximum(leash.least / factor, LEAST_RATIO))
    tapered = replace(mixture, taper=TAPER, ratios=leash.ratios(mixture.ratios / factor))
    tapered = converge(tapered, leash, sample, rarest)
    few = thinned(sample, max(COMPARED_POINTS, 100 / rarest))
    directions, radii, rows = to_polar(few.points - mixture.center)
    weights = None if few.weights is None else few.weights[rows]

    def likelihood(each: Mixture) -> float:
        logs = angular_log_density(each, directions, radii, each.dimension)
        return np.average(logs, weights=weights)

    return tapered if likelihood(tapered) > likelihood(mixture) + TAPER_GAIN else mixture


def thinned(sample: Block, size: float) -> Block:
    """One row from each of about `size` equal runs, or all if there are under twice as many."""
    if 2 * size > len(sample.points):
        return sample
    # Its place in the run never repeats, as the arms of a regular star take the rows in turn.
    runs = np.arange(int(size))
    rows = (runs + runs * GOLDEN_RATIO % 1) * (len(sample.points) / len(runs))
    return sample.take(rows.astype(np.int64))


def _sums(mixture: Mixture, block: Block) -> Sums:
    sums, n_odd = weigh(mixture, block)
    if n_odd and len(mixture.floors) == 1:
        rows = block.take(np.isnan(block.points).any(axis=1))
        return sums.plus(Incomplete(mixture, rows.points).sums(rows.weights))
    return sums


def _step(old: Mixture, leash: Leash, sums: Sums) -> tuple[Mixture, bool]:
    """Take a Newton step for each direction and refit the rest; tell whether all settled."""
    slopes, curvatures = newton_terms(old, sums)
    grips = (leash.shows * curvatures).sum(axis=0) + 1e-100
    steps = np.einsum("bk,bkj->kj", leash.shows / grips, slopes)
    directions = leash.directions(old.directions + steps)
    ratios = leash.ratios(_ratios(old, sums))
    weights = _weights(old.weights, sums.counts)
    new = replace(old, directions=directions, ratios=ratios, weights=weights)

    moves = ((directions - old.directions) ** 2).sum(axis=1)
    counts = sums.counts[:, :-2]
    tolerance = BAND_TOLERANCE if len(counts) > 1 else RATIO_TOLERANCE
    changes = (counts * np.abs(ratios / old.ratios - 1)).sum(axis=0)
    return new, bool(
        (moves <= DIRECTION_TOLERANCE**2 * (old.dimension - 1) / grips + 1e-18).all()
        and (changes <= tolerance * counts.sum(axis=0)).all()
    )


def _ratios(mixture: Mixture, sums: Sums) -> Floats:
    """Tyler's step in each band, drawn towards the neighbouring bands' where it has few points."""
    along, across = sums.moments(mixture)
    logs = 0.5 * np.log(along / across / elongations(mixture))
    return _smoothed(logs, sums.counts)


@numba.njit(nogil=True, cache=True)
def _smoothed(logs: Floats, counts: Floats) -> Floats:
    """The ratios whose `logs` have borrowed from the other bands, a tenth as much at each step."""
    ratios = np.empty(logs.shape)
    for band, k in np.ndindex(logs.shape):
        total = weight = 0.0
        for other in range(len(logs)):
            nearness = 0.1 ** abs(band - other) * (counts[other, k] + 1e-30)
            total, weight = total + nearness * logs[other, k], weight + nearness
        own = counts[band, k]
        ratios[band, k] = np.exp(
            (own * logs[band, k] + BORROWED * total / weight) / (own + BORROWED)
        )
    return ratios


@numba.njit(nogil=True, cache=True)
def _weights(weights: Floats, counts: Floats) -> Floats:
    """The background's weight takes a Newton step, since averaging moves it very slowly."""
    bands, count = len(weights), weights.shape[1] - 1
    least, found = LEAST_BACKGROUND if bands > 1 else LEAST_WEIGHT, weights.copy()
    for band in range(bands):
        background, squares, old = counts[band, -2], counts[band, -1], weights[band, -1]
        spokes = counts[band, :count].sum()
        total = spokes + background
        if total > 0:
            spread = max(squares - 2 * old * background + total * old**2, 1e-300)
            newton = old + old * (1 - old) * (background - total * old) / spread
            new = min(max(newton, 0.3 * background / total), 1 - 0.3 * spokes / total)
            found[band, -1] = min(max(new, least), 1 - LEAST_WEIGHT)
            for k in range(count):
                share = (counts[band, k] + LEAST_WEIGHT) / (spokes + count * LEAST_WEIGHT)
                found[band, k] = (1 - found[band, -1]) * share
    return found
