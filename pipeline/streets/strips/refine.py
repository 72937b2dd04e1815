"""Fit a strip to its two edges."""

import math

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.streets.strips.model import Samples, Sought, Strip, angle_between

_TURNS = np.radians(np.arange(-10.0, 10.1, 1.0))
_SLOPES = np.tan(_TURNS)
# Edges are tried this far apart.
_STEP = 0.25
# And up to this far outside those proposed.
_WIDENING = 3.0
# Log-odds for lying inside a strip, from one observation on its surface and from one off it.
# The surface is common outside strips too, in drives and yards, so it says less.
_ON, _OFF = 0.75, -1.35
# A strip that runs on is fitted this part of the radius further, which steadies its bearing.
_OVERRUN = 0.15
# The usual angle between a street and its continuation; far greater ones are not rare.
_KINK = math.radians(5)
# Midlines less likely than the best by this much, in log-odds, add nothing to the means.
_NEGLIGIBLE = 12.0


def fit_strip(
    samples: Samples,
    center: Floats,
    strip: Strip,
    taken: Mask,
    sought: Sought,
    miss: float,
    ahead: float | None,
) -> Strip:
    """Average bearing, offset and width over all pairs of parallel edges, by their likelihood.

    Sparse samples leave a range of edges equally likely: the mean finds its middle, where the
    maximum would land on either end. The midline is expected within about `miss` of the centre, and
    near the bearing `ahead` if it continues another. Samples `taken` by other strips have no say.
    """
    along, across = samples.about(center, strip)
    span = min(strip.width / 2 + _WIDENING, sought.widest / 2 + 1)
    end = max(strip.length, sought.shortest) + _OVERRUN * sought.radius * sought.run_on
    near = ~taken & (along > sought.hub / 2) & (along < end)
    rows = np.flatnonzero(near & (np.abs(across) < span + along * _SLOPES[-1]))
    odds = samples.votes[rows, strip.reading] @ np.array([_OFF, _ON - _OFF])

    half = int(span / _STEP)
    sums = np.zeros((len(_SLOPES), 2 * half + 2))
    _sum_across(along[rows], across[rows], odds, _SLOPES, sums)
    lefts, rights = -sums[:, : half + 1], sums[:, half:-1]
    best_right = rights.max(axis=1, keepdims=True)
    lefts += best_right
    if ahead is not None:
        kinks = angle_between(strip.bearing + _TURNS, ahead) / _KINK
        lefts -= np.log1p(kinks**2)[:, None]
    lefts -= lefts.max()
    lines = np.flatnonzero(lefts.max(axis=1) > -_NEGLIGIBLE)
    lefts, rights = np.exp(lefts[lines]), np.exp(rights[lines] - best_right[lines])

    # Student's t with four degrees of freedom, as a staggered arm misses by far more than most.
    middles = np.arange(-2 * half, 2 * half + 1) * _STEP / 2 + strip.offset
    priors = (1 + (middles / miss) ** 2 / 4) ** -2.5
    moments = np.zeros((len(lines), 4))
    _weigh_pairs(lefts, rights, priors, min(int(sought.narrowest / _STEP), 2 * half), moments)
    total, shift, square, width = moments.sum(axis=0).tolist()
    return strip._replace(
        bearing=strip.bearing + float(moments[:, 0] @ _TURNS[lines]) / total,
        offset=strip.offset + shift / total,
        offset_error=math.sqrt(max(square / total - (shift / total) ** 2, 0.0)),
        width=width / total,
    )


@numba.njit(nogil=True, cache=True)
def _sum_across(along: Floats, across: Floats, odds: Floats, slopes: Floats, sums: Floats) -> None:
    """For each slope of the midline, the log-odds summed from the left up to each edge."""
    count = sums.shape[1] - 1
    for line in range(len(slopes)):
        for i in range(len(along)):
            place = (across[i] - along[i] * slopes[line]) / _STEP + count // 2 + 0.5
            if 0 <= place < count:
                column = np.uint32(place)
                sums[line, column] += odds[i] * (column + 1 - place)
                sums[line, column + 1] += odds[i] * (place - column)
        for edge in range(1, count):
            sums[line, edge] += sums[line, edge - 1]


@numba.njit(nogil=True, cache=True)
def _weigh_pairs(
    lefts: Floats, rights: Floats, priors: Floats, narrowest: int, moments: Floats
) -> None:
    """For each midline, sum the chance of each pair of edges times 1, middle, middle² and width."""
    half = lefts.shape[1] - 1
    for line in range(len(lefts)):
        total = shift = square = width = 0.0
        for left in range(half + 1):
            for right in range(max(half, left + narrowest), 2 * half + 1):
                chance = lefts[line, left] * rights[line, right - half] * priors[left + right]
                middle = ((left + right) / 2 - half) * _STEP
                total += chance
                shift += chance * middle
                square += chance * middle * middle
                width += chance * (right - left) * _STEP
        moments[line, 0], moments[line, 1] = total, shift
        moments[line, 2], moments[line, 3] = square, width
