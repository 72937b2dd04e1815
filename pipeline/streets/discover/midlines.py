"""The midlines of the streets that join a block's junctions to one another and to its edges."""

import numpy as np
from scipy import ndimage

from mcda.arrays import Indices, Mask
from pipeline.streets.discover.grid import Places, Raster
from pipeline.streets.discover.merging import Hub
from pipeline.streets.discover.routes import find_routes
from pipeline.streets.discover.ways import STEP

# A cell is in a street if its two opposite ways are together worth a good arm.
_IN_STREET = 0.7
# Cells. Two streets that leave the raster closer than this are taken as one.
_GATE = 15
_NEIGHBORS = ((1, 0), (0, 1), (1, 1), (1, -1))


def trace_midlines(through: Raster, cliffs: Mask, hubs: list[Hub]) -> list[Places]:
    """Paths in cells, with a vertex every few metres. `through` is from `Ways.through`."""
    strength = np.where(cliffs, 0, through)
    mouths = [
        (hub.place, _mouth(hub, sight, through.shape)) for hub in hubs for sight in hub.sights
    ]
    for _, mouth in mouths:
        near = tuple(slice(max(at - 1, 0), at + 2) for at in mouth)
        strength[near] = np.maximum(strength[near], _IN_STREET)
    inside = strength >= _IN_STREET
    numbers = np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1)
    terminals = [numbers[mouth] for _, mouth in mouths] + numbers[_gates(strength)].tolist()
    midlines = [np.array([place, complex(*mouth) + 0.5 + 0.5j]) for place, mouth in mouths]
    if len(terminals) < 2:
        return midlines
    places = (np.argwhere(inside) + 0.5) @ np.array([1, 1j])
    edges = _edges(numbers)
    # Dear at the kerbs, so that a route keeps to the middle.
    tolls = strength[inside][edges].mean(axis=1) ** -3.0
    costs = np.abs(places[edges[:, 0]] - places[edges[:, 1]]) * tolls
    routes = find_routes(edges, costs, len(places), np.unique(terminals))
    hub_at = {numbers[mouth]: place for place, mouth in mouths}
    return midlines + [
        _smoothed(places[route])
        for route in routes
        if hub_at.get(route[0], np.nan) != hub_at.get(route[-1])
    ]


def _mouth(hub: Hub, sight: complex, shape: tuple[int, ...]) -> tuple[int, int]:
    """A cell in the mouth of an arm."""
    place = (hub.place + sight) / 2
    return min(max(int(place.real), 0), shape[0] - 1), min(max(int(place.imag), 0), shape[1] - 1)


def _gates(strength: Raster) -> Mask:
    """The middle of each street where it leaves the raster."""
    edge = strength.copy()
    edge[1:-1, 1:-1] = 0
    return (edge >= _IN_STREET) & (edge == ndimage.maximum_filter(edge, _GATE))


def _edges(numbers: Indices) -> Indices:
    padded = np.pad(numbers, 1, constant_values=-1)
    east, north = np.nonzero(padded >= 0)
    pairs = np.concatenate(
        [np.column_stack([padded[east, north], padded[east + i, north + j]]) for i, j in _NEIGHBORS]
    )
    return pairs[pairs[:, 1] >= 0]


def _smoothed(path: Places) -> Places:
    padded = path[np.arange(-STEP, len(path) + STEP).clip(0, len(path) - 1)]
    smooth = np.convolve(padded, np.full(2 * STEP + 1, 1 / (2 * STEP + 1)), "valid")
    return np.concatenate([path[:1], smooth[STEP - 1 : -1 : STEP - 1], path[-1:]])
