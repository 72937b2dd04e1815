"""Geometry of paths: (N, 2) arrays of places in metres."""

import numba
import numpy as np

from mcda.arrays import Floats, Mask


@numba.njit(nogil=True, cache=True)
def distances_along(path: Floats) -> Floats:
    along = np.zeros(len(path))
    for i in range(1, len(path)):
        along[i] = along[i - 1] + np.hypot(path[i, 0] - path[i - 1, 0], path[i, 1] - path[i - 1, 1])
    return along


def places_at(path: Floats, along: Floats, distances: Floats) -> Floats:
    """The places at `distances` along a path whose vertices lie at `along`."""
    places = np.empty((len(distances), 2))
    for axis in (0, 1):
        places[:, axis] = np.interp(distances, along, path[:, axis])
    return places


def resample(path: Floats, step: float) -> Floats:
    """The same ends, with evenly spaced vertices about `step` apart."""
    along = distances_along(path)
    count = max(round(along[-1] / step), 1)
    return places_at(path, along, np.arange(count + 1) * (along[-1] / count))


@numba.njit(nogil=True, cache=True)
def smooth(path: Floats, rounds: int) -> Floats:
    """Average each vertex with its neighbours, keeping the ends."""
    path = path.copy()
    for _ in range(rounds):
        for axis in range(2):
            before = path[0, axis]
            for i in range(1, len(path) - 1):
                here = path[i, axis]
                path[i, axis] = 0.25 * (before + path[i + 1, axis]) + 0.5 * here
                before = here
    return path


@numba.njit(nogil=True, cache=True)
def normals(path: Floats) -> Floats:
    """The unit vector to the left at each vertex."""
    left = np.empty((len(path), 2))
    for i in range(len(path)):
        behind, ahead = max(i - 2, 0), min(i + 2, len(path) - 1)
        east, north = path[ahead, 0] - path[behind, 0], path[ahead, 1] - path[behind, 1]
        length = np.hypot(east, north) + 1e-9
        left[i, 0], left[i, 1] = -north / length, east / length
    return left


def across(path: Floats, offsets: Floats) -> Floats:
    """The (N, K, 2) places at K offsets to the left of each vertex; `offsets` may be (N, K)."""
    return path[:, None] + normals(path)[:, None] * offsets[..., None]


def turns(path: Floats, span: int) -> Floats:
    """In radians, between the chords of `span` vertices before and after each; 0 at the ends."""
    places = path @ np.array([1, 1j])
    chords = places[span:] - places[:-span]
    angles = np.zeros(len(path))
    angles[span:-span] = abs(np.angle(chords[span:] * chords[:-span].conj()))
    return angles


def runs(chosen: Mask) -> list[tuple[int, int]]:
    """Where each run of true values starts and stops."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
