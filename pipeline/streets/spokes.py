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

# Spokes are sought within this many metres, beyond which few streets are straight.
_FARTHEST = 28.0
# Cells that weigh less than this end a direction's reach.
_FAINT = 0.15
# As parts of the radius: a spoke's least reach, which a drive lacks, and its least prominence.
_LEAST_REACH, _LEAST_PROMINENCE = 0.7, 0.1
_N_BEARINGS = 120
_BEARINGS = np.arange(_N_BEARINGS) * math.tau / _N_BEARINGS
_DIRECTIONS = np.column_stack([np.sin(_BEARINGS), np.cos(_BEARINGS)])


def find_spokes(center: Floats, radius: float, layers: Layers) -> tuple[Floats, list[Floats]]:
    """Give the median radius at evenly spaced bearings, and each spoke's path, longest first."""
    radius = min(radius, _FARTHEST)
    distances = np.arange(0.0, radius + layers.cell / 2, layers.cell)
    rays = center + _DIRECTIONS[:, None] * distances[:, None]
    weights = layers.street.at(rays)
    ends = (weights - _FAINT).cumsum(axis=1).argmax(axis=1)
    radii = weights.cumsum(axis=1)[np.arange(_N_BEARINGS), ends] * layers.cell
    profile = median_radius(_circle(), radii)
    summits, prominences = prominent_summits(_circle(), profile)
    reaches = distances[ends[summits]] >= _LEAST_REACH * radius
    summits = summits[reaches & (prominences > _LEAST_PROMINENCE * radius)]
    summits = summits[np.argsort(-profile[summits], kind="stable")]
    return profile, [centered(rays[i, : ends[i] + 1], layers, keep_end=False) for i in summits]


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
