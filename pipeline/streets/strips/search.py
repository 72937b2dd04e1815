"""Find the strips about a rough centre, with the steps of the spoke finder."""

import math
from collections.abc import Sequence
from functools import cache, partial
from operator import attrgetter

import numpy as np

from mcda.arrays import Floats, Graph, Mask
from mcda.spokes.steps.merge import prominent_summits
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.radius import median_radius
from pipeline.streets.strips.center import best_center, recenter
from pipeline.streets.strips.corridors import BEARINGS, Corridors, measure_corridors
from pipeline.streets.strips.model import Samples, Sought, Strip, StripStar, angle_between
from pipeline.streets.strips.refine import fit_strip
from pipeline.streets.strips.verify import in_context, judge_strip

# Two strips of one centre lie at least this far apart.
_APART = math.radians(28)
# A lead's strip is sought this close to it.
_NEAR_LEAD = math.radians(8)
# As parts of the least length: the reach that attracts the centre, and the least that is verified.
_ATTRACTIVE, _WORTH_VERIFYING = 0.26, 0.15
# How far midlines are expected to miss the centre, in each round of fitting them and moving it.
_MISSES = 1.6, 0.9, 0.7
# A centre that moves less than this needs no further round.
_SETTLED = 0.25
# The part of its length at which a strip's midline is surest.
_PIVOT = 0.75
# Log-odds that no company and no second fit can redeem.
_HOPELESS = -4.0
# Between these log-odds a strip is tried again, this much wider.
_UNSURE, _WIDER = (-2.0, 2.0), 4.0


def find_strips(samples: Samples, sought: Sought, leads: Sequence[float] = ()) -> StripStar:
    """Find the strips that meet near the origin, and the point where they do.

    `leads` are the rough bearings of strips known from other evidence, which are always kept.
    """
    corridors = measure_corridors(samples, sought)
    center = best_center(corridors, sought, _ATTRACTIVE * sought.shortest)
    strips: list[Strip] = []
    for number, miss in enumerate(_MISSES):
        profile, proposed = _propose(corridors, center, sought, leads)
        proposed += [_continued(strip, sought) for strip in strips if strip.odds > 0]
        strips = _verify(samples, center, strips, proposed, sought, miss)
        strips = [s for s in strips if s.odds > _HOPELESS or _is_near(s, leads)]
        earlier, (center, strips) = center, recenter(center, strips)
        if not strips or (number and math.dist(center, earlier) < _SETTLED):
            break
    strips = [s for s in in_context(strips, sought) if s.odds > 0 or _is_near(s, leads)]
    center, strips = recenter(center, strips)
    return StripStar(center, sorted(_aimed(strip, sought) for strip in strips), profile)


def _propose(
    corridors: Corridors, center: Floats, sought: Sought, leads: Sequence[float]
) -> tuple[Floats, list[Strip]]:
    """Take the median radius, climb and merge; give the profile and a strip for each summit."""
    radii, graph = corridors.radii(center), _graph()
    profile = median_radius(graph, radii)
    summits, prominences = prominent_summits(graph, profile)
    least = _WORTH_VERIFYING * sought.shortest
    summits = summits[(profile[summits] > least) & (prominences > least / 2)]
    near = list(graph[summits[np.argsort(-profile[summits], kind="stable")]])
    for lead in leads:
        angles = angle_between(BEARINGS, lead)
        near.append(np.argsort(angles, kind="stable")[: np.sum(angles < _NEAR_LEAD)])
    return profile, [corridors.strip(center, rows[radii[rows].argmax()]) for rows in near]


def _verify(
    samples: Samples,
    center: Floats,
    known: list[Strip],
    proposed: list[Strip],
    sought: Sought,
    miss: float,
) -> list[Strip]:
    """Fit and judge each strip, best first, on the samples that no likely other covers."""
    strips = list(known)
    for strip in proposed:
        if not _is_near(strip, [other.bearing for other in strips]):
            strips.append(strip)
    covers: dict[int, Mask] = {i: samples.under(center, strip) for i, strip in enumerate(known)}
    onward = [strip.bearing + math.pi for strip in known if strip.odds > 0]
    judged: list[Strip] = []
    for i, strip in enumerate(strips):
        covers.pop(i, None)
        taken = np.zeros(len(samples.x), bool)
        for cover in covers.values():
            taken |= cover
        ahead = next((bearing for bearing in onward if _is_near(strip, [bearing])), None)
        fit = partial(
            fit_strip, samples, center, taken=taken, sought=sought, miss=miss, ahead=ahead
        )
        judge = partial(judge_strip, samples, center, taken=taken, sought=sought)
        strip = judge(fit(strip))
        if strip.reading and _UNSURE[0] < strip.odds < _UNSURE[1]:
            # It may be only the darker part of a strip, which the broadest reading shows whole.
            whole = strip._replace(reading=0, width=strip.width + _WIDER, length=sought.radius)
            strip = max(strip, judge(fit(whole)), key=attrgetter("odds"))
        if not _is_near(strip, [other.bearing for other in judged if other.odds > _HOPELESS]):
            judged.append(strip)
            if strip.odds > 0:
                covers[i] = samples.under(center, strip)
    return sorted(judged, key=attrgetter("odds"), reverse=True)


def _continued(strip: Strip, sought: Sought) -> Strip:
    """A strip's continuation past the centre, which a yard beside it may hide from the climb."""
    return strip._replace(
        bearing=strip.bearing + math.pi, offset=-strip.offset, length=sought.radius
    )


def _aimed(strip: Strip, sought: Sought) -> Strip:
    """A straight fit to a curved strip misses the centre, so turn it about its outer part.

    A staggered strip misses the centre too, and should not be turned; half-way suits both.
    """
    turn = math.atan2(strip.offset / 2, _PIVOT * max(strip.length, sought.shortest))
    return strip._replace(bearing=(strip.bearing + turn) % math.tau, offset=strip.offset / 2)


def _is_near(strip: Strip, bearings: Sequence[float]) -> bool:
    return any(angle_between(strip.bearing, bearing) < _APART for bearing in bearings)


@cache
def _graph() -> Graph:
    return neighbor_graph(np.column_stack([np.sin(BEARINGS), np.cos(BEARINGS)]), 3)
