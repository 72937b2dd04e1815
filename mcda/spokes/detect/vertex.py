"""The vertex: where the arms of a V, L, T or any other one-sided star meet.

Seen from the vertex, the points crowd into the fewest directions. The places that come nearest to
that are starts; from each, rays are fitted to the spokes found there, and the best result is kept.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mcda.arrays import Floats
from mcda.center import sample_median
from mcda.clouds import MemoryCloud
from mcda.spokes.detect.dimension import spread_dimension
from mcda.spokes.detect.explore import FEWEST_POINTS, Survey
from mcda.spokes.detect.rays import Vertex, fit_rays
from mcda.spokes.detect.shards import rank_points
from mcda.spokes.settings import Settings
from mcda.spokes.steps.polar import to_polar

# The points used to choose starts, to try them, and to finish the best.
SCOUT_POINTS, TRIAL_POINTS, FINAL_POINTS = 320, 4096, 65536
STARTS, TRIAL_STEPS, FINAL_STEPS = 3, 15, 40
NEIGHBORS = 6
# As shares of the median radius.
APART, SAME_PLACE = 0.4, 0.05
ENOUGH_COMPLETE = 256


def find_vertex(sample: Floats, settings: Settings) -> Vertex:
    """Give the vertex, or the geometric median if the cloud has no arms or just one axis."""
    median = sample_median(sample)[0]
    fallback = Vertex(median, np.zeros((len(median), len(median))), False)
    complete = sample[~np.isnan(sample).any(axis=1)]
    centered = (complete if len(complete) >= ENOUGH_COMPLETE else sample) - median
    ranked = rank_points(centered, settings.random_state)
    if len(ranked.radii) < FEWEST_POINTS:
        return fallback
    unit = ranked.median_radius
    points = ranked.directions * (ranked.radii / unit)[:, None]

    settings = replace(settings, shard_size=None, neighbors="exact")
    trial = _thinned(points, TRIAL_POINTS)
    starts = [np.zeros(len(median)), *_starts(_thinned(points, SCOUT_POINTS))]
    # Twice, as more spokes show from a better place.
    starts = [vertex.point for vertex, _ in _improve(trial, starts, settings, TRIAL_STEPS)]
    tried = _improve(trial, _apart(starts, SAME_PLACE), settings, TRIAL_STEPS)
    best = max(tried, key=lambda result: result[0].fit)[0]
    [(vertex, count)] = _improve(
        _thinned(points, FINAL_POINTS), [best.point], settings, FINAL_STEPS
    )
    if count != 1 and not vertex.is_fixed:
        return fallback
    return Vertex(median + unit * vertex.point, unit**2 * vertex.covariance, vertex.is_fixed)


def _improve(
    points: Floats, starts: list[Floats], settings: Settings, steps: int
) -> list[tuple[Vertex, int]]:
    """Fit rays to the spokes about each start, and give the vertices and their numbers of rays."""
    surveys = [Survey(points, start, MemoryCloud(points), settings) for start in starts]
    found = [survey.peaks() for survey in surveys]
    # Densities are comparable only in one dimension.
    dimension = min(map(spread_dimension, (survey.ranked for survey in surveys), found))
    return [
        (fit_rays(points, start, peaks, dimension, steps), len(peaks))
        for start, peaks in zip(starts, found, strict=True)
    ]


def _apart(places: Iterable[Floats], distance: float) -> list[Floats]:
    kept: list[Floats] = []
    for place in places:
        if all(np.linalg.norm(place - other) > distance for other in kept):
            kept.append(place)
    return kept


def _starts(points: Floats) -> list[Floats]:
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


def _thinned(points: Floats, size: int) -> Floats:
    return points[:: -(-len(points) // size)]
