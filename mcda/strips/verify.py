"""Judge a strip: occupied from the centre outward, and emptier on both flanks.

The evidence adds up as log-odds. Its weights are those of a logistic regression, rounded, on
candidate arms in real and generated towns; see docs/streets.md.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.frame import frame
from mcda.strips.model import FLANK, MAX_SHIFT, Samples, Sought, Strip, Votes, angle_between

# A strip is tallied at this many stations to the radius, and a fifth as many beyond it.
_STATIONS = 40
_LEFT, _INSIDE, _RIGHT, _CORE = range(4)
# The core is the middle of the strip, clear of parked cars, and includes the hub.
_CORE_PART = 0.7
# Evidence levels off at this many standard errors: what limits it then is not sampling.
_CERTAIN = 4.0
# Open spaces wider than this are more often yards and car parks than streets.
_USUAL_WIDTH = 10.0
# Two strips are opposite if they bend by less than this.
_OPPOSITE = math.radians(20)


class Evidence(NamedTuple):
    """What speaks for a strip or against it. Fills and contrasts are shares of observations."""

    fill: Floats
    outer_fill: Floats  # Over its last third.
    fill_beyond: Floats  # Past the radius.
    best_contrast: Floats  # With the emptier flank.
    steady_contrast: Floats  # With both flanks, in the worse of its middle and last thirds.
    significance: Floats  # Of the contrast with the fuller flank, in standard errors.
    one_sided: Floats  # How far that significance falls short of 1: the edge of a field.
    gap: Floats  # The worst break in it, in metres.
    doubt: Floats  # Of the reading.
    excess_width: Floats  # In metres.
    miss: Floats  # By how many metres its midline misses the centre.
    stray: Floats  # By how many metres it lies further from the rough centre than a centre may.


_WEIGHTS = np.array([2.7, 1.3, 3.7, 3.2, 3.0, 1.0, -2.0, -0.5, -4.2, -0.33, -0.75, -1.1])
_BASE_ODDS = -8.1
# What a strip gains from one opposite, of which it lacks half if there is none; and what it
# loses for standing alone. Streets pass through, and dead ends are rare.
_THROUGH, _ALONE = 2.2, 2.9


def judge_strip(
    samples: Samples, center: Floats, strip: Strip, taken: Mask, sought: Sought
) -> Strip:
    """Give a strip its length, and its odds under the reading that shows it best."""
    sums = _tally(samples, center, strip, taken, sought)
    length = _length(sums[:, _CORE, strip.reading, :_STATIONS], sought)
    strip = strip._replace(length=max(length, sought.shortest))
    odds = _BASE_ODDS + _WEIGHTS @ weigh(sums, center, strip, samples.doubts, sought)
    if not sought.run_on and length < max(strip.width, sought.shortest):
        odds = np.minimum(odds, _BASE_ODDS)  # A blob, not a wing.
    return strip._replace(reading=int(odds.argmax()), odds=float(odds.max()))


def in_context(strips: list[Strip], sought: Sought) -> list[Strip]:
    """Correct each strip's odds for the company it keeps."""
    if not sought.run_on:
        return strips
    judged = []
    for strip in strips:
        others = [other for other in strips if other is not strip]
        ahead = strip.bearing + math.pi
        opposite = [other for other in others if angle_between(other.bearing, ahead) < _OPPOSITE]
        support = _THROUGH * (_surest(opposite) - 0.5) - _ALONE * (1 - _surest(others))
        judged.append(strip._replace(odds=strip.odds + support))
    return judged


def follow(samples: Samples, center: Floats, strip: Strip, sought: Sought) -> Strip:
    """Measure a strip's length again, straight on, out to a greater radius."""
    nothing = np.zeros(len(samples.x), bool)
    sums = _tally(samples, center, strip._replace(bend=0.0), nothing, sought)
    length = _length(sums[:, _CORE, strip.reading, :_STATIONS], sought)
    return strip._replace(length=max(length, strip.length))


def weigh(sums: Floats, center: Floats, strip: Strip, doubts: Floats, sought: Sought) -> Evidence:
    """Gather the evidence for a strip from its tally, under each reading."""
    end = round(strip.length / sought.radius * _STATIONS)
    last = _STATIONS if sought.run_on else end
    middle, outer = round(0.4 * last), round(0.7 * last)
    running = np.cumsum(sums, axis=3)
    seen, on = (
        running[..., [end - 1, outer - 1, last - 1, -1]]
        - running[..., [0, middle - 1, outer - 1, _STATIONS - 1]]
    ).transpose(0, 3, 1, 2)
    whole, second, third, beyond = (on + 0.5) / (seen + 1)

    flanks = slice(_LEFT, _RIGHT + 1, 2)
    contrasts = whole[_INSIDE] - whole[flanks]
    inside, beside = seen[0, _INSIDE], seen[0, flanks]
    significance = (2 * contrasts * np.sqrt(inside * beside / (inside + beside + 1e-9))).min(axis=0)
    steady = np.minimum(
        *(part[_INSIDE] - (part[_LEFT] + part[_RIGHT]) / 2 for part in (second, third))
    )

    lead = 2 * running[1, _CORE, :, :end] - running[0, _CORE, :, :end]
    drop = (np.maximum.accumulate(np.maximum(lead, 0), axis=1) - lead).max(axis=1)
    gap = drop / (seen[0, _CORE] / strip.length + 0.2)

    ones = np.ones(len(doubts))
    return Evidence(
        fill=whole[_INSIDE],
        outer_fill=third[_CORE],
        fill_beyond=beyond[_CORE] if sought.run_on else ones / 2,
        best_contrast=contrasts.max(axis=0),
        steady_contrast=steady,
        significance=np.minimum(significance, _CERTAIN),
        one_sided=np.maximum(1 - significance, 0),
        gap=gap,
        doubt=doubts,
        excess_width=ones * max(strip.width - _USUAL_WIDTH, 0) * sought.run_on,
        miss=ones * abs(strip.offset),
        stray=ones * max(abs(strip.offset_of(center) + strip.offset) - MAX_SHIFT, 0),
    )


def _surest(strips: list[Strip]) -> float:
    return max((strip.confidence for strip in strips), default=0.0)


def _length(core: Floats, sought: Sought) -> float:
    """Where observations on the surface lead those off it by most; the furthest on a tie."""
    lead = np.cumsum(2 * core[1] - core[0] + 0.05 * sought.run_on)
    return (int(lead.argmax()) + 1) * sought.radius / _STATIONS


def _tally(samples: Samples, center: Floats, strip: Strip, taken: Mask, sought: Sought) -> Floats:
    """Sum the votes by kind (all, on the surface), lane, reading and station."""
    along, across = frame(samples, center, strip, sought)
    sums = np.zeros((2, 4, len(samples.doubts), _STATIONS + _STATIONS // 5))
    core = max(_CORE_PART * strip.width, sought.narrowest) / 2
    stations = along * (_STATIONS / sought.radius)
    _add_votes(stations, across, samples.votes, taken, strip.width / 2, core, sums)
    return sums


@numba.njit(nogil=True, cache=True)
def _add_votes(
    stations: Floats,
    across: Floats,
    votes: Votes,
    taken: Mask,
    half: float,
    core: float,
    sums: Floats,
) -> None:
    for i in range(len(stations)):
        if 0 <= stations[i] < sums.shape[3] and abs(across[i]) < half + FLANK:
            station = int(stations[i])
            lane = _LEFT if across[i] < -half else _RIGHT if across[i] > half else _INSIDE
            for reading in range(votes.shape[1]):
                for kind in range(2):
                    if not taken[i]:
                        sums[kind, lane, reading, station] += votes[i, reading, kind]
                    if abs(across[i]) < core:
                        sums[kind, _CORE, reading, station] += votes[i, reading, kind]
