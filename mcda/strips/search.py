"""Find the strips about a rough centre, with the steps of the spoke finder."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from mcda.arrays import Floats, Graph
from mcda.spokes.merge import prominent_summits
from mcda.spokes.radius import median_radius
from mcda.strips.corridors import BEARINGS, Corridors, best_center, measure_corridors
from mcda.strips.model import Samples, Shape, Star, Strip, turn
from mcda.strips.refine import fit_strip, footprints, meet
from mcda.strips.verify import confidence, weigh

_APART = np.radians(25)


def find_strips(
    readings: Sequence[Samples], radius: float, shape: Shape, leads: Sequence[float] = ()
) -> Star:
    floor = 0.2 * shape.shortest * radius
    tables = [measure_corridors(samples, radius, shape) for samples in readings]
    centers = [best_center(table, radius, floor) for table in tables]
    best = int(np.argmax([total for _, total in centers]))
    samples, center = readings[best], centers[best][0]
    corridors = tables[best].through(center)
    profile = median_radius(_graph(), corridors.reach)
    strips = _propose(corridors, profile, floor)
    for lead in leads:
        if all(abs(turn(lead, s.bearing)) > _APART for s in strips):
            strips.append(Strip(lead, 0.0, 2 * shape.narrowest, radius))
    for final in (False, True):
        if not strips:
            break
        covered = footprints(samples, center, strips)
        kept: list[Strip] = []
        taken = np.zeros(len(samples.x), bool)
        for i, strip in enumerate(strips):
            others = np.delete(covered, i, 0).sum(0) > 0
            strip = fit_strip(samples, center, strip, others, radius, shape)
            if any(abs(turn(strip.bearing, k.bearing)) < _APART for k in kept):
                continue
            e = weigh(samples, center, strip, taken, radius, shape)
            c = confidence(e, strip, radius, shape)
            if c > (0.5 if final else 0.1) or any(
                abs(turn(b, strip.bearing)) < _APART for b in leads
            ):
                kept.append(
                    strip._replace(length=max(e.length, shape.shortest * radius), confidence=c)
                )
                taken |= footprints(samples, center, [strip])[0]
        strips = kept
        if strips:
            center, strips = meet(center, strips)
    strips = [s._replace(bearing=s.bearing % (2 * np.pi)) for s in strips]
    return Star(center if strips else np.zeros(2), sorted(strips), profile)


def _propose(corridors: Corridors, profile: Floats, floor: float) -> list[Strip]:
    summits, prominences = prominent_summits(_graph(), profile)
    summits = summits[(profile[summits] > floor / 2) & (prominences > floor / 3)]
    strips = []
    for summit in summits[np.argsort(-profile[summits], kind="stable")]:
        near = _graph()[summit]
        top = near[np.argmax(corridors.reach[near])]
        strips.append(Strip(BEARINGS[top], 0.0, corridors.width[top], corridors.length[top]))
    return strips


@cache
def _graph() -> Graph:
    return ((np.arange(len(BEARINGS))[:, None] + [0, -1, 1]) % len(BEARINGS)).astype(np.int32)
