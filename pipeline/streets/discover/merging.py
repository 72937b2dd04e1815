"""A proposed junction, and the merging of proposals that are parts of one junction."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from pipeline.streets.discover.grid import CELL, Places

# In cells. Hubs closer than a main street is wide are one junction.
ONE_JUNCTION = 12.0 / CELL
# Arms of one junction whose bearings differ by less than this are the same.
_SAME_BEARING = np.radians(30)


class Hub(NamedTuple):
    """A junction's rough place, and each arm's worth and a place some way along it, best first.

    Places are in cells, as is `ring`, the radius of a roundabout. `n_cells` about it see a
    junction too.
    """

    place: complex
    worths: Floats
    sights: Places
    n_cells: int
    ring: float = 0.0


def merge_hubs(hubs: list[Hub]) -> list[Hub]:
    """Make one of the hubs of each wide or staggered crossing."""
    merged = []
    while hubs:
        chosen = np.array([abs(hub.place - hubs[0].place) < ONE_JUNCTION for hub in hubs])
        merged.append(_united([hubs[i] for i in np.flatnonzero(chosen)]))
        hubs = [hubs[i] for i in np.flatnonzero(~chosen)]
    return merged


def _united(hubs: list[Hub]) -> Hub:
    place = sum(hub.place for hub in hubs) / len(hubs)
    worths = np.concatenate([hub.worths for hub in hubs])
    sights = np.concatenate([hub.sights for hub in hubs])
    angles = np.abs(np.angle(np.outer(sights - place, (sights - place).conj())))
    arms: list[int] = []
    for arm in np.argsort(-worths, kind="stable").tolist():
        if (angles[arm, arms] > _SAME_BEARING).all():
            arms.append(arm)
    return Hub(place, worths[arms], sights[arms], sum(hub.n_cells for hub in hubs))
