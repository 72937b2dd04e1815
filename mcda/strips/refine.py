"""Fit a strip to its two edges."""

import math

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.frame import frame
from mcda.strips.model import FLANK, Samples, Sought, Strip

_SLOPES = np.tan(np.radians(np.arange(-10.0, 10.1, 1.0)))
# Bends as parts of the radius, and their log-odds: most strips are nearly straight.
_BENDS = np.array([-0.064, -0.032, 0.0, 0.032, 0.064])
_BEND_ODDS = -0.5 * (_BENDS / 0.018) ** 2
# Edges are tried this far apart.
_STEP = 0.25
# Log-odds for lying inside a strip, from one observation on its surface and from one off it.
# The surface is common outside strips too, in drives and yards, so it says less.
_ON, _OFF = 0.9, -1.5
# Lines less likely than the best by this much, in log-odds, add nothing to the means.
_NEGLIGIBLE = 12.0


def fit_strip(
    samples: Samples, center: Floats, strip: Strip, taken: Mask, sought: Sought, miss: float
) -> Strip:
    """Average bearing, offset, bend and width over all pairs of parallel edges, by likelihood.

    Sparse samples leave a range of edges equally likely: the mean finds its middle, where the
    maximum would land on either end. The midline is expected within about `miss` of the centre.
    Samples `taken` by other strips have no say.
    """
    along, across = frame(samples, center, strip._replace(bend=0.0), sought)
    span = min(strip.width / 2 + FLANK, sought.widest / 2 + 1)
    near = ~taken & (along > sought.hub / 2) & (along < strip.length)
    rows = np.flatnonzero(near & (np.abs(across) < span + along * _SLOPES[-1]))
    along, across = along[rows], across[rows]
    odds = samples.votes[rows, strip.reading] @ np.array([_OFF, _ON - _OFF])
    bow = 4 * sought.radius * (along / sought.chord) * (1 - along / sought.chord)

    half = int(span / _STEP)
    sums = np.zeros((len(_SLOPES), len(_BENDS), 2 * half + 2))
    tops = np.zeros(sums.shape[:2])
    _sum_across(along, across, bow, odds, _SLOPES, _BENDS, sums, tops)
    # Student's t with four degrees of freedom, as a staggered arm misses by far more than most.
    middles = np.arange(-2 * half, 2 * half + 1) * _STEP / 2 + strip.offset
    priors = (1 + (middles / miss) ** 2 / 4) ** -2.5
    slopes, bends = np.nonzero(tops >= tops.max() - _NEGLIGIBLE)
    edges = sums[slopes, bends, :-1] - sums[slopes, bends, half, None]
    lefts = np.exp(_BEND_ODDS[bends, None] - edges[:, : half + 1] - tops.max() / 2)
    rights = np.exp(edges[:, half:] - tops.max() / 2)
    moments = np.zeros((len(edges), 4))
    _weigh_pairs(lefts, rights, priors, min(int(sought.narrowest / _STEP), 2 * half), moments)

    chances = moments[:, 0] / moments[:, 0].sum()
    total, shift, square, width = moments.sum(axis=0).tolist()
    return strip._replace(
        bearing=strip.bearing + math.atan(chances @ _SLOPES[slopes]),
        offset=strip.offset + shift / total,
        offset_error=math.sqrt(max(square / total - (shift / total) ** 2, 0.0)),
        bend=float(chances @ _BENDS[bends]) * sought.radius,
        width=width / total,
    )


@numba.njit(nogil=True, cache=True)
def _sum_across(
    along: Floats,
    across: Floats,
    bow: Floats,
    odds: Floats,
    slopes: Floats,
    bends: Floats,
    sums: Floats,
    tops: Floats,
) -> None:
    """For each midline, the log-odds summed from the left, and those of its best pair of edges."""
    count = sums.shape[2] - 1
    half = count // 2
    for slope in range(len(slopes)):
        for bend in range(len(bends)):
            run = sums[slope, bend]
            for i in range(len(along)):
                right = across[i] - along[i] * slopes[slope] - bow[i] * bends[bend]
                place = right / _STEP + half + 0.5
                if 0 <= place < count:
                    column = int(place)
                    run[column] += odds[i] * (column + 1 - place)
                    run[column + 1] += odds[i] * (place - column)
            lowest = run[0]
            for column in range(1, count):
                run[column] += run[column - 1]
                if column <= half:
                    lowest = min(lowest, run[column])
                if column >= half:
                    tops[slope, bend] = max(tops[slope, bend], run[column] - lowest)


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
