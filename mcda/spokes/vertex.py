"""The vertex: where the arms of a V, L, T or any other one-sided star meet.

Seen from the vertex, the points crowd into the fewest directions. The places that come nearest to
that are starts; from each, rays are fitted to the spokes found there, and the best result is kept.
"""

from dataclasses import replace

import numpy as np

from mcda.arrays import Floats
from mcda.center import sample_median
from mcda.clouds import MemoryCloud
from mcda.spokes.dimension import spread_dimension
from mcda.spokes.explore import FEWEST_POINTS, Survey
from mcda.spokes.polar import to_polar
from mcda.spokes.rays import Vertex, fit_rays
from mcda.spokes.settings import Settings
from mcda.spokes.shards import rank_points

# The points used to choose starts, to try them, to compare the results and to finish the best.
SCOUT_POINTS, TRIAL_POINTS, JUDGE_POINTS, FINAL_POINTS = 320, 4096, 1024, 65536
STARTS, TRIAL_STEPS, FINAL_STEPS = 3, 15, 40
NEIGHBORS = 6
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
    unit = ranked.radii[len(ranked.radii) // 2]
    points = ranked.directions * np.minimum(ranked.radii / unit, 1e100)[:, None]

    settings = replace(settings, shard_size=None, neighbors="exact")
    trial, judges = _thinned(points, TRIAL_POINTS), _thinned(points, JUDGE_POINTS)
    starts = [np.zeros(len(median)), *_starts(_thinned(points, SCOUT_POINTS))]
    tried = [_improve(trial, start, settings, TRIAL_STEPS)[0] for start in starts]
    vertex = min(tried, key=lambda vertex: _entropy(judges, vertex.point))
    vertex, _ = _improve(trial, vertex.point, settings, TRIAL_STEPS)
    vertex, count = _improve(_thinned(points, FINAL_POINTS), vertex.point, settings, FINAL_STEPS)
    if count != 1 and not vertex.is_fixed:
        return fallback
    return Vertex(median + unit * vertex.point, unit**2 * vertex.covariance, vertex.is_fixed)


def _improve(points: Floats, start: Floats, settings: Settings, steps: int) -> tuple[Vertex, int]:
    survey = Survey(points, start, MemoryCloud(points), settings)
    if not (peaks := survey.peaks()):
        return Vertex(start, np.zeros((len(start), len(start))), False), 0
    return fit_rays(points, start, peaks, spread_dimension(survey.ranked, peaks), steps), len(peaks)


def _starts(points: Floats) -> list[Floats]:
    """The best few of the points, each first averaged with its neighbours, that lie well apart."""
    from scipy.spatial.distance import cdist

    near = np.argsort(cdist(points[::2], points), axis=1)[:, :NEIGHBORS]
    places = points[near].mean(axis=1)
    starts: list[Floats] = []
    for place in places[np.argsort([_entropy(points, place) for place in places])]:
        if len(starts) < STARTS and all(np.linalg.norm(place - other) > 0.2 for other in starts):
            starts.append(place)
    return starts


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
