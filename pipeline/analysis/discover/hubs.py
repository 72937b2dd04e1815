"""Propose junctions: the places from which enough separate ways lead away."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mcda.arrays import Floats, Indices, Mask
from pipeline.analysis.discover.grid import CELL, Places
from pipeline.analysis.discover.merging import ONE_JUNCTION, Hub, merge_hubs
from pipeline.analysis.discover.ways import HEADINGS, Ways

# The worth of a way that counts as an arm: see `Quarry`.
_ARM = 0.47
# Two arms set out at least this many headings, or 45°, apart.
_APART = 4
_MOST_ARMS = 6
# Arms are followed for this many steps, and their bearings are taken at this one, 20 m out.
_FOLLOWED, _SIGHTED = 13, 4
# In cells. Ways this close are in one street.
_SAME_STREET = 7.5 / CELL
# Further than this from a junction, no cell sees it as its own.
_SHADOW = 45.0 / CELL
# A hub's place is a mean over the cells about it; one counts 1/e for this much less worth.
_TEMPERATURE = 0.3


class _Stars(NamedTuple):
    """Cells and their arms, best first. `paths[star, arm]` is all NaN where there is no arm."""

    places: Places
    worths: Floats
    paths: Places


def find_hubs(ways: Ways, fewest_arms: int) -> list[Hub]:
    """The junctions, best first."""
    stars = _stars(ways, fewest_arms)
    merits = stars.worths.sum(axis=1) - _ARM * (stars.worths > 0).sum(axis=1)
    free = np.ones(len(merits), bool)
    hubs = []
    for best in np.argsort(-merits, kind="stable").tolist():
        if not free[best]:
            continue
        distances = np.abs(stars.places - stars.places[best])
        near = np.flatnonzero(distances < 0.75 * ONE_JUNCTION)
        weights = np.exp((merits[near] - merits[best]) / _TEMPERATURE)
        place = complex(np.average(stars.places[near], weights=weights))
        arms = stars.worths[best] > 0
        hubs.append(Hub(place, stars.worths[best, arms], _sights(stars.paths[best, arms])))
        free &= distances >= ONE_JUNCTION
        shaded = np.flatnonzero(free & (distances < _SHADOW))
        free[shaded] = _has_own_street(stars.paths[shaded], stars.paths[best])
    return [hub for hub in merge_hubs(hubs) if len(hub.worths) >= fewest_arms]


def _stars(ways: Ways, fewest_arms: int) -> _Stars:
    cells, headings, worths = _peaks(ways, fewest_arms)
    paths = np.full((*worths.shape, _FOLLOWED), np.nan, complex)
    stars, arms = np.nonzero(worths)
    paths[stars, arms] = ways.walk(cells[stars], headings[stars, arms], _FOLLOWED)
    # A way that swerves back into a better one is no arm.
    for better, worse in combinations(range(_MOST_ARMS), 2):
        both = np.flatnonzero(worths[:, worse])
        gaps = np.abs(paths[both, better, _SIGHTED - 1 :] - paths[both, worse, _SIGHTED - 1 :])
        rejoins = both[(gaps < _SAME_STREET).any(axis=1)]
        worths[rejoins, worse], paths[rejoins, worse] = 0, np.nan
    kept = (worths > 0).sum(axis=1) >= fewest_arms
    return _Stars(ways.places(cells[kept]), worths[kept], paths[kept])


def _peaks(ways: Ways, fewest_arms: int) -> tuple[Indices, Indices, Floats]:
    """The cells whose profiles have enough peaks, and those peaks' headings and worths."""
    cells = np.flatnonzero((ways.profile > _ARM).sum(axis=0, dtype=np.uint8) >= fewest_arms)
    # The tilt breaks ties between neighbouring headings.
    profiles = ways.profile[:, cells].T + 1e-9 * np.arange(HEADINGS)
    highest = ndimage.maximum_filter1d(profiles, 2 * _APART - 1, mode="wrap")
    profiles *= (profiles == highest) & (profiles > _ARM)
    enough = (profiles > 0).sum(axis=1) >= fewest_arms
    cells, profiles = cells[enough], profiles[enough]
    headings = np.argsort(-profiles, axis=1, kind="stable")[:, :_MOST_ARMS]
    worths = np.take_along_axis(profiles, headings, axis=1)
    bend = np.abs((headings[:, 0] - headings[:, 1]) % HEADINGS - HEADINGS // 2)
    is_site = (worths[:, 2] > 0) | (bend > _APART)
    return cells[is_site], headings[is_site], worths[is_site]


def _has_own_street(paths: Places, taken: Places) -> Mask:
    """Which stars have an arm that does not join one of the paths `taken` and go its way."""
    steps = np.diff(taken, axis=1)
    known = ~np.isnan(steps)
    stars, arms = np.nonzero(~np.isnan(paths[:, :, 0]))
    own = paths[stars, arms]
    joins = np.zeros(len(own), bool)
    for step in range(_SIGHTED - 2, _FOLLOWED, 3):
        beside = np.abs(own[:, step, None] - taken[:, 1:][known]) < _SAME_STREET
        turns = (own[:, step, None] - own[:, step - 1, None]) * steps[known].conj()
        joins |= (beside & (turns.real > np.abs(turns.imag))).any(axis=1)
    return np.bincount(stars[~joins], minlength=len(paths)) > 0


def _sights(paths: Places) -> Places:
    lengths = (~np.isnan(paths[:, :_SIGHTED])).sum(axis=1)
    return paths[np.arange(len(paths)), lengths - 1]
