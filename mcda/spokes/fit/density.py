"""The density of points under a mixture, by which models can be compared.

A mixture gives the law of the direction at each radius. This adds the law of the radius.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from mcda.arrays import Floats
from mcda.norms import lengths
from mcda.spokes.fit.measure import quantiles
from mcda.spokes.fit.mixture import Mixture

KERNELS, QUANTILE_POINTS = 32, 4096
# Kernels have Student's tails with this many degrees of freedom, so no outlier decides a score.
FREEDOM = 3
NARROWEST = 0.01


class RadialLaw(NamedTuple):
    """The log radius as an even mixture of kernels, which are wide where the points are few."""

    middles: Floats
    widths: Floats

    def log_density(self, logs: Floats) -> Floats:
        scores = (logs[:, None] - self.middles) / self.widths
        peak = gammaln((FREEDOM + 1) / 2) - gammaln(FREEDOM / 2) - np.log(FREEDOM * np.pi) / 2
        kernels = -(FREEDOM + 1) / 2 * np.log1p(scores**2 / FREEDOM) - np.log(self.widths)
        return peak + logsumexp(kernels, axis=1) - np.log(len(self.middles))


def fit_radial_law(radii: Floats, weights: Floats | None) -> RadialLaw:
    rows = np.flatnonzero(radii > 0)[:: len(radii) // QUANTILE_POINTS + 1]
    if not len(rows):
        return RadialLaw(np.zeros(1), np.ones(1))
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    middles = quantiles(np.log(radii[rows]), weights, (np.arange(KERNELS) + 0.5) / KERNELS)
    return RadialLaw(middles, np.maximum(np.gradient(middles), NARROWEST))


def log_density(mixture: Mixture, law: RadialLaw, points: Floats) -> Floats:
    """The log density of complete points, in all their dimensions, even if the spokes are flat."""
    offsets, n = points - mixture.center, points.shape[1]
    # The centre itself has no direction, and is taken to be as likely as the nearest points.
    radii = np.where((radii := lengths(offsets)) == 0, np.exp(law.middles[0]), radii)
    angular = angular_log_density(mixture, offsets / radii[:, None], radii, n)
    sphere = np.log(2) + n / 2 * np.log(np.pi) - gammaln(n / 2)
    return angular - sphere + law.log_density(np.log(radii)) - n * np.log(radii)


def angular_log_density(mixture: Mixture, directions: Floats, radii: Floats, n: int) -> Floats:
    """The log density of each direction at its radius, over an even one in `n` dimensions."""
    bands = np.searchsorted(mixture.floors[1:] * mixture.unit, radii)
    cosines = mixture.directions @ directions.T
    with np.errstate(divide="ignore"):
        gains = np.log(mixture.gains(n)).T.take(bands, axis=1)
    sharpness = mixture.sharpness.T.take(bands, axis=1)
    falls = (n / 2 + mixture.taper) * np.log(1 - sharpness * np.minimum(cosines**2, 1))
    gains[:-1] -= np.where(cosines > 0, falls, np.inf)
    top = gains.max(axis=0)
    return top + np.log(np.exp(gains - top).sum(axis=0))
