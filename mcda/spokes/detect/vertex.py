"""The vertex: where the arms of a V, L, T or any other one-sided star meet.

Seen from the vertex, the points crowd into the fewest directions. The places that come nearest to
that are starts; from each, rays are fitted to the spokes found there, and the best result is kept.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, chdtri
lazy from scipy.spatial.distance import cdist

from mcda.arrays import Floats
from mcda.clouds import Block
from mcda.norms import lengths
from mcda.spokes.detect.explore import Scope, survey
from mcda.spokes.detect.propose import FEWEST_POINTS
from mcda.spokes.detect.rays import Vertex, fit_rays
from mcda.spokes.detect.shape import spread_dimension
from mcda.spokes.detect.shards import Ranked, largest_shard, rank_points
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.detect.verify import verify
from mcda.spokes.settings import Settings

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
    bands = np.split(directions, (size * BALANCE_BANDS[1:-1]).astype(int))
    pulls = np.array([np.ones(len(band)) @ band for band in bands])
    scatters = np.array([band.T @ band for band in bands]) + np.eye(n_features) / n_features
    statistic = np.vdot(pulls, np.linalg.solve(scatters, pulls[..., None]))
    total = lengths(pulls).sum()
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
        starts = list(_apart(np.array(starts), SAME_PLACE))
        found, dimension = _peaks_about(trial, starts, plain, opposites=False)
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
    points: Block, places: list[Floats], settings: Settings, opposites: bool = True
) -> tuple[list[list[Peak]], int]:
    """The peaks from each place, and the one dimension in which their fits can be compared."""
    scope = Scope(settings, largest_shard(len(points.points)))
    surveys = [survey(points, place, scope) for place in places]
    found = [verify(*each, settings.significance, opposites) for each in surveys]
    return found, min(map(spread_dimension, (ranked for ranked, _ in surveys), found, strict=True))


def _apart(places: Floats, distance: float) -> Iterator[Floats]:
    """Each place in turn that is beyond `distance` from those given before."""
    while len(places):
        yield places[0]
        places = places[lengths(places - places[0]) > distance]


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
    near = np.argpartition(cdist(points[::2], points), NEIGHBORS, axis=1)[:, :NEIGHBORS]
    places = points[near].mean(axis=1)
    order = np.argsort(_entropies(points, places))
    return list(islice(_apart(places[order], APART), STARTS))


def _entropies(points: Floats, places: Floats) -> Floats:
    """The entropy of the points, were their directions from a place independent of their radii."""
    offsets = np.ascontiguousarray(points.T) - places[:, :, None]
    radii = np.sqrt(np.einsum("pji,pji->pi", offsets, offsets)) + 1e-12
    squares = _neighbor_chords((offsets / radii[:, None]).astype(np.float32))
    sideways = np.log(radii * np.sqrt(squares + 1e-12)).mean(axis=1)
    radii.sort(axis=1)
    outward = np.log(radii[:, NEIGHBORS:] - radii[:, :-NEIGHBORS] + 1e-12).mean(axis=1)
    return min(points.shape[1] - 1, 3) * sideways + outward


@numba.njit(nogil=True, cache=True, fastmath=True)
def _neighbor_chords(directions: NDArray[np.float32]) -> Floats:
    """By place, column and point: give the squared chord that holds each point's neighbours."""
    n_places, n_features, size = directions.shape
    found, squares = np.empty((n_places, size)), np.empty(size, np.float32)
    for place in range(n_places):
        nearest = np.full((NEIGHBORS, size), 4, np.float32)
        for other in range(size):
            squares[:] = 0
            for j in range(n_features):
                value = directions[place, j, other]
                for i in range(size):
                    squares[i] += (directions[place, j, i] - value) ** 2
            # An insertion sort for all the points at once, which has no branches.
            for rank in range(NEIGHBORS):
                for i in range(size):
                    kept, new = nearest[rank, i], squares[i]
                    nearest[rank, i], squares[i] = min(kept, new), max(kept, new)
        for i in range(size):
            found[place, i] = nearest[-1, i]
    return found


def _thinned(points: Block, size: int) -> Block:
    """An odd step keeps the groups of both halves."""
    return points.take(
        slice(None, None, -(-len(points.points) // size) | (points.groups is not None))
    )
