"""The vertex: where the arms of a V, L, T or any other one-sided star meet.

Seen from the vertex, the points crowd into the fewest directions. The places that come nearest to
that are starts; from each, rays are fitted to the spokes found there, and the best result is kept.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, chdtri

from mcda.arrays import Floats
from mcda.clouds import Block
from mcda.norms import lengths
from mcda.spokes.detect.explore import Scope, survey
from mcda.spokes.detect.propose import FEWEST_POINTS
from mcda.spokes.detect.rays import Vertex, fit_rays
from mcda.spokes.detect.shape import spread_dimension
from mcda.spokes.detect.shards import Ranked, largest_shard, rank_points
from mcda.spokes.detect.verify import Peak, verify
from mcda.spokes.settings import Settings
from mcda.spokes.steps.polar import to_polar

# The points used to test the median, to choose starts, to try them, and to finish the best.
BALANCE_POINTS, SCOUT_POINTS, TRIAL_POINTS, FINAL_POINTS = 1 << 16, 320, 4096, 1 << 15
# The shares of the ranks at which the bands of that test end.
BALANCE_BANDS = np.array([0, 1 / 32, 1 / 8, 3 / 8, 5 / 8, 7 / 8, 1])
# The chance of seeking a vertex for nothing, and of leaving a median that was right.
LEVEL = 1e-3
STARTS, TRIAL_STEPS, FINAL_STEPS = 3, 15, 40
NEIGHBORS, CORE_STEPS = 6, 12
# As shares of the median radius.
APART, SAME_PLACE = 0.4, 0.05
ENOUGH_COMPLETE = 256


def imbalance(ranked: Ranked) -> float:
    """How far the centre is from being the geometric median in every band of radius.

    One-sided arms drag the median until the near points pull back as hard as the far ones pull out.
    This is the bands' mean pull for each point, from 0 to 1, or 0 if chance explains it.
    """
    directions = ranked.thinned(BALANCE_POINTS).directions
    size, n_features = directions.shape
    statistic = total = 0.0
    bands = np.split(directions, (size * BALANCE_BANDS[1:-1]).astype(int))
    for band in bands:
        pull = np.ones(len(band)) @ band
        statistic += pull @ np.linalg.solve(band.T @ band + np.eye(n_features) / n_features, pull)
        total += np.linalg.norm(pull)
    return total / size if chdtrc(len(bands) * n_features, statistic) < LEVEL else 0.0


def find_vertex(sample: Block, median: Floats, settings: Settings) -> Vertex | None:
    """Give the vertex, if rays from it fit independent points better than rays from the median.

    Under `center="vertex"` it is enough that the rays cross.
    """
    is_complete = ~np.isnan(sample.points).any(axis=1)
    if ENOUGH_COMPLETE <= np.count_nonzero(is_complete) < len(is_complete):
        sample = sample.take(is_complete)
    ranked = rank_points(sample.points - median, settings.random_state, sample.groups)
    if len(ranked.radii) < FEWEST_POINTS:
        return None
    unit, zero = ranked.median_radius, np.zeros(len(median))
    points = Block(ranked.directions * (ranked.radii / unit)[:, None], groups=ranked.groups)
    plain = replace(settings, shard_size=None, neighbors="exact", symmetric=False)

    trial = _thinned(points, TRIAL_POINTS)
    starts = [zero, _core(trial.points), *_scout(_thinned(points, SCOUT_POINTS).points)]
    # Twice, as more spokes show from a better place.
    for _ in range(2):
        starts = _apart(starts, SAME_PLACE)
        found, dimension = _peaks_about(trial, starts, plain)
        tried = [
            fit_rays(trial.points, start, peaks, dimension, TRIAL_STEPS)
            for start, peaks in zip(starts, found, strict=True)
        ]
        starts = [vertex.point for vertex in sorted(tried, key=lambda vertex: -vertex.fit)]

    final = _thinned(points, FINAL_POINTS)
    (peaks, at_median), dimension = _peaks_about(final, [starts[0], zero], plain)
    if not peaks:
        return None
    vertex = fit_rays(final.points, starts[0], peaks, dimension, FINAL_STEPS)
    if not (vertex.is_fixed and settings.center_kind == "vertex"):
        still = fit_rays(final.points, zero, at_median, dimension, TRIAL_STEPS, moves=False)
        if 2 * len(final.points) * (vertex.fit - still.fit) < chdtri(len(median), LEVEL):
            return None
    return vertex._replace(
        point=median + unit * vertex.point, covariance=unit**2 * vertex.covariance
    )


def _peaks_about(
    points: Block, places: list[Floats], settings: Settings
) -> tuple[list[list[Peak]], int]:
    """The peaks from each place, and the one dimension in which their fits can be compared."""
    scope = Scope(settings, largest_shard(len(points.points)))
    surveys = [survey(points, place, scope) for place in places]
    found = [verify(*each, settings.significance) for each in surveys]
    return found, min(map(spread_dimension, (ranked for ranked, _ in surveys), found))


def _apart(places: Iterable[Floats], distance: float) -> list[Floats]:
    kept: list[Floats] = []
    for place in places:
        if all(np.linalg.norm(place - other) > distance for other in kept):
            kept.append(place)
    return kept


def _core(points: Floats) -> Floats:
    """The median of the nearest half of the points: the middle of a body that arms leave."""
    place = np.zeros(points.shape[1])
    for _ in range(CORE_STEPS):
        distances = lengths(points - place)
        nearness = (distances <= np.median(distances)) / np.maximum(distances, 1e-3)
        place = nearness @ points / nearness.sum()
    return place


def _scout(points: Floats) -> list[Floats]:
    """The best few of the points, each first averaged with its neighbours, that lie well apart."""
    from scipy.spatial.distance import cdist

    near = np.argsort(cdist(points[::2], points), axis=1)[:, :NEIGHBORS]
    places = points[near].mean(axis=1)
    return _apart(places[np.argsort([_entropy(points, place) for place in places])], APART)[:STARTS]


def _entropy(points: Floats, vertex: Floats) -> float:
    """The entropy of the points, were their directions from `vertex` independent of their radii."""
    directions, radii, _ = to_polar(points - vertex)
    cosines = np.partition(directions @ directions.T, -NEIGHBORS, axis=1)[:, -NEIGHBORS]
    sideways = np.log(radii) + 0.5 * np.log(np.maximum(1 - cosines, 1e-12))
    radii = np.sort(radii)
    outward = np.log(radii[NEIGHBORS:] - radii[:-NEIGHBORS] + 1e-12)
    return min(len(vertex) - 1, 3) * sideways.mean() + outward.mean()


def _thinned(points: Block, size: int) -> Block:
    """An odd step keeps the groups of both halves."""
    return points.take(
        slice(None, None, -(-len(points.points) // size) | (points.groups is not None))
    )
