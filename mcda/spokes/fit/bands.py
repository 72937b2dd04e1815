"""Combine the directions that the bands of radius give for a spoke.

On real data they disagree by more than sampling explains. As in a random-effects meta-analysis,
each band is then taken to have an error of its own, in proportion to the spoke's width there.
That shifts the weight to the sharp bands, and widens the standard error.
"""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.fit.mixture import SCATTER, SLACK, Mixture, Sums

# A band with fewer of a spoke's points has no usable variance.
FEWEST_POINTS = 10
# Neighbouring bands err alike, so about this many count as one.
ALIKE = 2.0


class Combined(NamedTuple):
    """For each spoke, the Newton step of its direction, and the variance that disagreement adds.

    `trust` (bands, k) is the factor on each band's weight.
    """

    steps: Floats
    excess: Floats
    trust: Floats


def newton_terms(mixture: Mixture, sums: Sums) -> tuple[Floats, Floats]:
    """By band and spoke, the slope of the log likelihood and its curvature."""
    along, across = sums.moments(mixture)
    slopes = mixture.sharpness[..., None] * (sums.pulls - along[..., None] * mixture.directions)
    # No direction curves by more than `along`, so a flat spoke cannot overshoot without end.
    curvatures = np.maximum(along - across - sums.totals[:, SLACK], 0.55 * along)
    return slopes, mixture.sharpness * curvatures


def combine_bands(mixture: Mixture, sums: Sums, shows: Floats, copies: float = 1) -> Combined:
    """`shows` is 1 for the bands in which a spoke stands out, and otherwise 0.

    The sums hold `copies` of each point.
    """
    slopes, curvatures = newton_terms(mixture, sums)
    scatter = copies * mixture.sharpness**2 * sums.totals[:, SCATTER]
    offsets = slopes / curvatures[..., None]
    variances = np.maximum(scatter / curvatures / curvatures, 1e-24)
    widths = (mixture.dimension - 1) / mixture.ratios**2

    # DerSimonian and Laird's estimate, less what chance often gives.
    is_used = shows * (sums.counts[:, :-2] >= FEWEST_POINTS)
    weights = is_used / variances
    total = weights.sum(axis=0) + 1e-300
    strays = offsets - np.einsum("bk,bkj->kj", weights / total, offsets)
    freedom = np.maximum(is_used.sum(axis=0) - 1, 0)
    chance = freedom + np.sqrt(2 * freedom / (mixture.dimension - 1))
    surplus = np.einsum("bk,bkj,bkj->k", weights, strays, strays) - chance
    scale = (weights * (1 - weights / total) * widths).sum(axis=0)
    relative = np.maximum(surplus, 0) * (freedom > 0) / (scale + 1e-9)

    trust = shows / (1 + relative * widths / variances)
    parts = trust / ((trust * curvatures).sum(axis=0) + 1e-300)
    return Combined(
        np.einsum("bk,bkj->kj", parts, slopes),
        ALIKE * relative * ((parts * curvatures) ** 2 * widths).sum(axis=0),
        trust,
    )
