"""Propose junctions: the places from which enough separate ways lead away."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mcda.arrays import Floats, Indices, Mask
from pipeline.streets.discover.grid import CELL, Places, Raster
from pipeline.streets.discover.merging import ONE_JUNCTION, Hub, merge_hubs
from pipeline.streets.discover.rings import Ring
from pipeline.streets.discover.ways import DIRECTIONS, HEADINGS, Ways

# The worth of a way that may be an arm: see `Quarry`. The search decides.
_ARM = 0.43
# Two arms set out at least this many headings, or 56°, apart.
_APART = 5
_MOST_ARMS = 6
# An exit leaves a ring within this many headings of straight outward.
_FLARES = np.arange(-3, 4)[:, None]
# Arms are followed for this many steps, and their bearings are taken at this one, 20 m out.
_FOLLOWED, _SIGHTED = 13, 4
# In cells. Ways this close are in one street.
_SAME_STREET = 7.5 / CELL
# Further than this from a junction, no cell sees it as its own.
_SHADOW = 45.0 / CELL
# A hub's place is a mean over the cells about it; one counts 1/e for this much less worth.
_TEMPERATURE = 1.0


class _Stars(NamedTuple):
    """Cells and their arms, best first. `paths[star, arm]` is all NaN where there is no arm."""

    places: Places
    worths: Floats
    paths: Places


def find_hubs(ways: Ways, fewest_arms: int, rings: list[Ring]) -> list[Hub]:
    """The roundabouts, and then the other junctions, best first."""
    stars = _stars(ways, *_peaks(ways, fewest_arms), fewest_arms)
    merits = stars.worths.sum(axis=1) - _ARM * (stars.worths > 0).sum(axis=1)
    free = np.ones(len(merits), bool)
    roundabouts = [hub for ring in rings if (hub := _roundabout(ways, ring))]
    for hub in roundabouts:
        free &= np.abs(stars.places - hub.place) > hub.ring + ONE_JUNCTION
        # Seen from an exit, the ways round either side of the island are one arm.
        shaded = np.flatnonzero(free & (np.abs(stars.places - hub.place) < hub.ring + _SHADOW))
        gaps = np.fmin.reduce(np.abs(stars.paths[shaded] - hub.place), axis=2)
        enters = gaps < hub.ring + _SAME_STREET
        others = ((stars.worths[shaded] > 0) & ~enters).sum(axis=1)
        free[shaded] = others + enters.any(axis=1) >= fewest_arms
    hubs = []
    for best in np.argsort(-merits, kind="stable").tolist():
        if not free[best]:
            continue
        distances = np.abs(stars.places - stars.places[best])
        near = np.flatnonzero(distances < 0.75 * ONE_JUNCTION)
        weights = np.exp((merits[near] - merits[best]) / _TEMPERATURE)
        place = complex(np.average(stars.places[near], weights=weights))
        arms = stars.worths[best] > 0
        sights = _sights(stars.paths[best, arms])
        hubs.append(Hub(place, stars.worths[best, arms], sights, len(near)))
        free &= distances >= ONE_JUNCTION
        shaded = np.flatnonzero(free & (distances < _SHADOW))
        free[shaded] = _has_own_street(stars.paths[shaded], stars.paths[best])
    return roundabouts + [hub for hub in merge_hubs(hubs) if len(hub.worths) >= fewest_arms]


def _roundabout(ways: Ways, ring: Ring) -> Hub | None:
    """The junction at the middle of a ring, if three ways or more lead outward from it."""
    cells = ways.cells(ring.center + ring.radius * DIRECTIONS)
    options = (np.arange(HEADINGS) + _FLARES) % HEADINGS
    headings = np.choose(ways.profile[options, cells].argmax(axis=0), options)
    worths = _only_peaks(ways.profile[headings, cells][None])
    exits = np.argsort(-worths[0], kind="stable")[None, :_MOST_ARMS]
    star = _stars(ways, cells[exits], headings[exits], worths[0, exits], 3)
    if not (arms := star.worths > 0).any():
        return None
    area = round(np.pi * ring.radius**2)
    return Hub(ring.center, star.worths[arms], _sights(star.paths[arms]), area, ring.radius)


def _stars(ways: Ways, cells: Indices, headings: Indices, worths: Floats, fewest: int) -> _Stars:
    """Follow ways, given as a row for each star, and keep the stars with enough separate ones."""
    paths = np.full((*worths.shape, _FOLLOWED), np.nan, complex)
    stars, arms = np.nonzero(worths)
    paths[stars, arms] = ways.walk(cells[stars, arms], headings[stars, arms], _FOLLOWED)
    # A way that swerves back into a better one is no arm.
    for better, worse in combinations(range(_MOST_ARMS), 2):
        both = np.flatnonzero(worths[:, worse])
        gaps = np.abs(paths[both, better, _SIGHTED - 1 :] - paths[both, worse, _SIGHTED - 1 :])
        rejoins = both[(gaps < _SAME_STREET).any(axis=1)]
        worths[rejoins, worse], paths[rejoins, worse] = 0, np.nan
    kept = (worths > 0).sum(axis=1) >= fewest
    return _Stars(ways.places(cells[kept, 0]), worths[kept], paths[kept])


def _peaks(ways: Ways, fewest_arms: int) -> tuple[Indices, Indices, Floats]:
    """The cells whose profiles have enough peaks, and those peaks' headings and worths."""
    cells = np.flatnonzero((ways.profile > _ARM).sum(axis=0, dtype=np.uint8) >= fewest_arms)
    profiles = _only_peaks(ways.profile[:, cells].T)
    enough = (profiles > 0).sum(axis=1) >= fewest_arms
    cells, profiles = cells[enough], profiles[enough]
    headings = np.argsort(-profiles, axis=1, kind="stable")[:, :_MOST_ARMS]
    worths = np.take_along_axis(profiles, headings, axis=1)
    bend = np.abs((headings[:, 0] - headings[:, 1]) % HEADINGS - HEADINGS // 2)
    is_site = (worths[:, 2] > 0) | (bend > HEADINGS // 8)
    return cells[is_site, None].repeat(_MOST_ARMS, axis=1), headings[is_site], worths[is_site]


def _only_peaks(profiles: Raster) -> Floats:
    """These rows of worths round the compass, with 0 for all but the peaks that count as arms."""
    # The tilt breaks ties between neighbouring headings.
    tilted = profiles + 1e-9 * np.arange(HEADINGS)
    highest = ndimage.maximum_filter1d(tilted, 2 * _APART - 1, mode="wrap")
    return np.where((tilted == highest) & (tilted > _ARM), tilted, 0)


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
