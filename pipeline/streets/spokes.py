"""The spokes of the street map about a place, by the steps of `mcda`."""

import math
from functools import cache

import numpy as np

from mcda.arrays import Floats, Graph
from mcda.spokes.steps.merge import prominent_summits
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.radius import median_radius
from pipeline.streets.layers import Layers
from pipeline.streets.paths import across, smooth

K = dict(tau=0.15, reach=.7, prom=.1, most=28, levels=2)
_N_BEARINGS = 120
_BEARINGS = np.arange(_N_BEARINGS) * math.tau / _N_BEARINGS
_DIRECTIONS = np.column_stack([np.sin(_BEARINGS), np.cos(_BEARINGS)])


def find_spokes(center: Floats, radius: float, layers: Layers) -> tuple[Floats, list[Floats]]:
    """Give the median radius at evenly spaced bearings, and each spoke's path, longest first."""
    radius = min(radius, K["most"])
    distances = np.arange(0.0, radius + layers.cell / 2, layers.cell)
    weights = layers.street.at(center + _DIRECTIONS[:, None] * distances[:, None])
    # A direction reaches as far as its cells weigh more than a faint street's, taken together.
    ends = (weights - K["tau"]).cumsum(axis=1).argmax(axis=1)
    radii = weights.cumsum(axis=1)[np.arange(_N_BEARINGS), ends] * layers.cell
    profile = median_radius(_circle(), radii, K["levels"])
    summits, prominences = prominent_summits(_circle(), profile)
    summits = summits[(prominences > K["prom"] * radius) & (distances[ends[summits]] >= K["reach"] * radius)]
    paths = []
    for summit in summits[np.argsort(-profile[summits], kind="stable")]:
        paths.append(centered(center + _DIRECTIONS[summit] * distances[: ends[summit] + 1, None], layers, False))
    return profile, paths


def centered(path: Floats, layers: Layers, keep_end: bool = True) -> Floats:
    """Move a path sideways to the weighted middle of its ridge, between the cells."""
    offsets = np.linspace(-1.75, 1.75, 8) * layers.cell
    weights = layers.street.at(across(path, offsets))
    weights = np.maximum(weights - 0.4 * weights.max(axis=1, keepdims=True), 0)
    shifts = weights @ offsets / (weights.sum(axis=1) + 0.03)
    # Near a junction the other streets would pull it aside.
    shifts[:2] = 0
    if keep_end:
        shifts[-2:] = 0
    return smooth(across(path, shifts[:, None])[:, 0], 2)


@cache
def _circle() -> Graph:
    return neighbor_graph(_DIRECTIONS, 3)
