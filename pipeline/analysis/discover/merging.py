"""A proposed junction, and the merging of proposals that are parts of one junction."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from pipeline.analysis.discover.grid import CELL, Places

# In cells. Hubs closer than a main street is wide are one junction.
ONE_JUNCTION = 12.0 / CELL
# The least and greatest radius of the ring about an island that counts as one junction.
_SMALLEST_RING, _LARGEST_RING = 6.0 / CELL, 18.0 / CELL
# An arm leaves a ring within this angle of straight outward.
_OUTWARD = np.radians(60)
# Arms of one junction whose bearings differ by less than this are the same.
_SAME_BEARING = np.radians(30)


class Hub(NamedTuple):
    """A junction's rough place, and each arm's worth and a place some way along it, best first.

    Places are in cells, as is `ring`, the radius of a roundabout.
    """

    place: complex
    worths: Floats
    sights: Places
    ring: float = 0.0


def merge_hubs(hubs: list[Hub]) -> list[Hub]:
    """Make one of the hubs of each roundabout, and of each wide or staggered crossing."""
    merged = []
    while hubs:
        places = np.array([hub.place for hub in hubs])
        distances = np.abs(places - places[0])
        chosen = distances < 2 * _LARGEST_RING
        if ring := _ring([hub for hub, is_near in zip(hubs, chosen, strict=True) if is_near]):
            merged.append(ring)
        else:
            chosen = distances < ONE_JUNCTION
            merged.append(_united([hubs[i] for i in np.flatnonzero(chosen)]))
        hubs = [hubs[i] for i in np.flatnonzero(~chosen)]
    return merged


def _ring(hubs: list[Hub]) -> Hub | None:
    """The junction at the middle of these hubs, if each lies on a ring and has one arm outward."""
    places = np.array([hub.place for hub in hubs])
    offsets = places - places.mean()
    if len(hubs) < 3 or abs(offsets).min() < _SMALLEST_RING or abs(offsets).max() > _LARGEST_RING:
        return None
    exits = []
    for hub, offset in zip(hubs, offsets, strict=True):
        outward = np.abs(np.angle((hub.sights - hub.place) / offset)) < _OUTWARD
        if outward.sum() != 1:
            return None
        exits.append(Hub(hub.place, hub.worths[outward], hub.sights[outward]))
    return _united(exits)._replace(ring=float(abs(offsets).mean()))


def _united(hubs: list[Hub]) -> Hub:
    place = sum(hub.place for hub in hubs) / len(hubs)
    worths = np.concatenate([hub.worths for hub in hubs])
    sights = np.concatenate([hub.sights for hub in hubs])
    angles = np.abs(np.angle(np.outer(sights - place, (sights - place).conj())))
    arms: list[int] = []
    for arm in np.argsort(-worths, kind="stable").tolist():
        if (angles[arm, arms] > _SAME_BEARING).all():
            arms.append(arm)
    return Hub(place, worths[arms], sights[arms])
