"""Judge a strip: occupied from the centre outward, and emptier on both flanks.

The evidence adds up as log-odds. Its weights are based on a logistic regression on
candidate arms in real and generated towns; see docs/streets.md.
"""

import math
from operator import mul
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.streets.strips.model import (
    FLANK,
    MAX_SHIFT,
    Samples,
    Sought,
    Strip,
    Votes,
    angle_between,
)

Value = float | Floats

# A strip is tallied at this many stations to the radius, and a fifth as many beyond it.
_STATIONS = 40
_LEFT, _INSIDE, _RIGHT, _CORE = range(4)
_FLANKS = slice(_LEFT, _RIGHT + 1, 2)
# Parts of its length: the inner one may be a junction's mouth, and the outer one tells a drive.
_INNER_PART, _OUTER_PART = 0.4, 0.3
# The core is the middle of the strip, clear of parked cars, and includes the hub.
_CORE_PART = 0.7
# Evidence levels off at this many standard errors: what limits it then is not sampling.
_CERTAIN = 4.0
# A break of more metres than this is a hedge, a house or a canal.
_BARRIER = 2.5
# With fewer observations to the metre than this, one stray is not taken for a long break.
_FEW_A_METRE = 0.2
# A street is taken to go on where it is hidden, as if this much were seen at each station.
_PERSISTENCE = 0.05
# Strips narrower than this are more often paths and furrows than streets.
_LANE = 4.0
# Open spaces wider than this are more often yards and car parks than streets.
_USUAL_WIDTH = 10.0
# Two strips are opposite if they bend by less than this.
_OPPOSITE = math.radians(20)


class Evidence(NamedTuple):
    """What speaks for a strip or against it, as one value or one for each reading.

    Fills and contrasts are shares of observations, and lengths are metres.
    """

    fill: Value  # Of its core.
    fill_beyond: Value  # The same, past the radius.
    steady_contrast: Value  # With its flanks, in the worse of its middle and its outer part.
    far_contrast: Value  # With its flanks, from its outer part onward.
    significance: Value  # Of the contrast with the fuller flank, in standard errors.
    gap: Value  # The worst break in it, up to `_BARRIER`.
    barrier: Value  # The rest of that break.
    doubt: Value  # Of the reading.
    too_wide: Value
    too_narrow: Value
    miss: Value  # Between its midline and the centre.
    stray: Value  # How much further from the rough centre it passes than a centre may lie.


_BASE_ODDS = -4.0
_WEIGHTS = Evidence(
    fill=1.8,
    fill_beyond=1.7,
    steady_contrast=2.7,
    far_contrast=4.0,
    significance=0.77,
    gap=-0.55,
    barrier=-1.5,
    doubt=-3.4,
    too_wide=-0.15,
    too_narrow=-1.4,
    miss=-0.4,
    stray=-1.3,
)
# With less significance than this a strip may be the edge of a field. Its odds are then at most
# these, so that it passes only as the continuation of a sure one.
_TWO_SIDED, _ONE_SIDED_ODDS = 1.2, -0.5
# A wing is at least this many widths long, with this contrast; a part of a block is not.
_WING_LENGTH, _WING_CONTRAST = 1.25, 0.35
# What a strip gains from one opposite, of which it lacks half if there is none; and what it
# loses for standing alone. Streets pass through, and dead ends are rare.
_THROUGH, _ALONE = 1.5, 3.5


def judge_strip(
    samples: Samples, center: Floats, strip: Strip, taken: Mask, sought: Sought
) -> Strip:
    """Give a strip its length, and its odds under the reading that shows it best."""
    sums = _tally(samples, center, strip, taken, sought)
    length = _length(sums[:, _CORE, strip.reading, :_STATIONS], sought)
    strip = strip._replace(length=length)
    evidence = _weigh(sums, center, strip, samples.doubts, sought)
    odds = np.asarray(_BASE_ODDS + sum(map(mul, _WEIGHTS, evidence)))
    odds = np.where(evidence.significance < _TWO_SIDED, np.minimum(odds, _ONE_SIDED_ODDS), odds)
    if not sought.run_on:
        stands_out = evidence.steady_contrast > _WING_CONTRAST
        is_wing = stands_out & (length >= max(_WING_LENGTH * strip.width, sought.shortest))
        odds = np.where(is_wing, odds, np.minimum(odds, _BASE_ODDS))
    return strip._replace(reading=int(odds.argmax()), odds=float(odds.max()))


def in_context(strips: list[Strip], sought: Sought) -> list[Strip]:
    """Correct each strip's odds for the company it keeps."""
    if not sought.run_on:
        # The outer corner of two wings is clear of both, but shorter than they are wide.
        widest = max((strip.width for strip in strips if strip.odds > 0), default=0.0)
        return [s if s.length >= widest else s._replace(odds=_BASE_ODDS) for s in strips]
    judged = []
    for strip in strips:
        others = [other for other in strips if other is not strip]
        ahead = strip.bearing + math.pi
        opposite = [other for other in others if angle_between(other.bearing, ahead) < _OPPOSITE]
        support = _THROUGH * (_surest(opposite) - 0.5) - _ALONE * (1 - _surest(others))
        judged.append(strip._replace(odds=strip.odds + support))
    return judged


def follow(samples: Samples, center: Floats, strip: Strip, sought: Sought) -> Strip:
    """Measure a strip's length again, out to a greater radius."""
    nothing = np.zeros(len(samples.x), bool)
    sums = _tally(samples, center, strip, nothing, sought)
    length = _length(sums[:, _CORE, strip.reading, :_STATIONS], sought)
    return strip._replace(length=max(length, strip.length))


def _weigh(sums: Floats, center: Floats, strip: Strip, doubts: Floats, sought: Sought) -> Evidence:
    """Gather the evidence for a strip from its tally, under each reading."""
    end = round(max(strip.length, sought.shortest) / sought.radius * _STATIONS)
    last = _STATIONS if sought.run_on else end
    inner, outer = round(_INNER_PART * last), round((1 - _OUTER_PART) * last)
    running = np.cumsum(sums, axis=3)
    stops = np.array([end, outer, last, sums.shape[3], sums.shape[3] if sought.run_on else last])
    starts = np.array([1, inner, outer, _STATIONS, outer])
    seen, on = (running[..., stops - 1] - running[..., starts - 1]).transpose(0, 3, 1, 2)
    # Half an observation each way keeps a lane without any from deciding.
    fills = (on + 0.5) / (seen + 1)
    whole, _, _, beyond, _ = fills
    _, middle_contrast, outer_contrast, _, far_contrast = (
        fills[:, _INSIDE] - (fills[:, _LEFT] + fills[:, _RIGHT]) / 2
    )
    inside, beside = seen[0, _INSIDE], seen[0, _FLANKS]
    errors = 0.5 * np.sqrt(1 / (inside + 1e-9) + 1 / (beside + 1e-9))
    significance = ((whole[_INSIDE] - whole[_FLANKS]) / errors).min(axis=0)
    gap = _worst_gap(running[:, _CORE, :, :end], end * sought.radius / _STATIONS)
    return Evidence(
        fill=whole[_CORE],
        fill_beyond=beyond[_CORE] if sought.run_on else 0.5,
        steady_contrast=np.minimum(middle_contrast, outer_contrast),
        far_contrast=far_contrast,
        significance=np.minimum(significance, _CERTAIN),
        gap=np.minimum(gap, _BARRIER),
        barrier=np.maximum(gap - _BARRIER, 0),
        doubt=doubts,
        too_wide=max(strip.width - _USUAL_WIDTH, 0) * sought.run_on,
        too_narrow=max(_LANE - strip.width, 0) * sought.run_on,
        miss=abs(strip.offset),
        stray=max(abs(strip.offset_of(center) + strip.offset) - MAX_SHIFT, 0),
    )


def _worst_gap(running: Floats, length: float) -> Floats:
    """The most that observations off the surface gain in any stretch, as metres of bare core."""
    lead = 2 * running[1] - running[0]
    drop = (np.maximum.accumulate(np.maximum(lead, 0), axis=1) - lead).max(axis=1)
    return drop / (running[0, :, -1] / length + _FEW_A_METRE)


def _surest(strips: list[Strip]) -> float:
    return max((strip.confidence for strip in strips), default=0.0)


def _length(core: Floats, sought: Sought) -> float:
    """Where observations on the surface lead those off it by most."""
    lead = np.cumsum(2 * core[1] - core[0] + _PERSISTENCE * sought.run_on)
    return (int(lead.argmax()) + 1) * sought.radius / _STATIONS


def _tally(samples: Samples, center: Floats, strip: Strip, taken: Mask, sought: Sought) -> Floats:
    """Sum the votes by kind (all, on the surface), lane, reading and station."""
    along, across = samples.about(center, strip)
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
