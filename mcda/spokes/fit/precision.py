"""Standard errors of the directions, and the pooling of opposite spokes that share a line.

A direction's error is a weighted sum of the points' sideways components. The weights hold for any
shape of spoke, and include each point's pull on the centre.
"""

from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import chdtri, fdtri

from mcda.arrays import Floats, Indices
from mcda.spokes.fit.measure import Members
from mcda.spokes.fit.mixture import Mixture

# Two spokes on one line are pooled, unless they are this improbably far from opposite. About a
# vertex, spokes are seldom on one line.
BEND_LEVEL, VERTEX_BEND_LEVEL = 1e-5, 0.1
NEARLY_OPPOSITE = -0.9


class Doubt(NamedTuple):
    """What a direction's error depends on, besides the points that are measured.

    The centre errs as a median of those points does, or by a known `covariance`, or not at all.
    Each spoke feels its share `exposure` (k,) of that covariance's error. The points' sampling
    variance is `thinning` times the whole cloud's. `trust` (bands, k) is the factor on each band's
    weight, and `excess` (k,) a further variance.
    """

    is_median: bool
    covariance: Floats | None
    exposure: Floats
    thinning: float
    trust: Floats
    excess: Floats


class Estimate(NamedTuple):
    """A direction, its standard error, and the spoke that it was pooled with, or else itself."""

    direction: Floats
    error: float
    partner: int


class _Error(NamedTuple):
    """Each point's part in an error, and last the centre's; and the variance that those omit."""

    parts: Floats
    excess: float

    @property
    def variance(self) -> float:
        return float(self.parts @ self.parts) + self.excess

    def mixed(self, own: float, other: _Error, theirs: float) -> _Error:
        """That of a weighted sum. The causes of two spokes' excess are often the same."""
        excess = (abs(own) * self.excess**0.5 + abs(theirs) * other.excess**0.5) ** 2
        return _Error(own * self.parts + theirs * other.parts, excess)


def estimate(
    mixture: Mixture, members: Members, doubt: Doubt, directions: Floats, symmetric: bool
) -> list[Estimate]:
    """Give each of the `directions` its error, after pooling those that share a line."""
    bands = np.searchsorted(mixture.floors * mixture.unit, members.polar.radii) - 1
    errors = members.for_each_spoke(partial(_error, mixture, members, doubt, bands))
    found = [Estimate(directions[k], error.variance**0.5, k) for k, error in enumerate(errors)]
    cosines = directions @ directions.T
    level = BEND_LEVEL if doubt.covariance is None else VERTEX_BEND_LEVEL
    for one, other in enumerate(cosines.argmin(axis=1).tolist()):
        if other <= one or cosines[other].argmin() != one or cosines[one, other] > NEARLY_OPPOSITE:
            continue
        expected = np.sum((errors[one].parts + errors[other].parts) ** 2)
        widths = (mixture.weights[:, :-1] / mixture.ratios)[:, [one, other]].sum(axis=0)
        widest = 2 * (widths / mixture.weights[:, [one, other]].sum(axis=0)).sum()
        allowed = expected * coverage_factor(mixture.dimension, level) ** 2
        if symmetric or 2 + 2 * cosines[one, other] <= min(allowed, widest**2):
            variances = errors[one].variance + 1e-300, errors[other].variance + 1e-300
            part = variances[1] / sum(variances)
            line = part * directions[one] - (1 - part) * directions[other]
            line /= np.linalg.norm(line)
            error = errors[one].mixed(part, errors[other], part - 1).variance ** 0.5
            found[one], found[other] = Estimate(line, error, other), Estimate(-line, error, one)
    return found


def coverage_factor(dimension: int, level: float) -> float:
    """The multiple of a standard error that the angle exceeds with probability `level`."""
    return np.sqrt(chdtri(dimension - 1, level) / (dimension - 1))


def _error(mixture: Mixture, members: Members, doubt: Doubt, bands: Indices, spoke: int) -> _Error:
    cosines = members.cosines[spoke]
    weights, parts, drag = _influences(
        (cosines, members.shares[spoke], members.polar.radii, members.weights, bands),
        (mixture.sharpness[:, spoke].copy(), doubt.trust[:, spoke].copy()),
        (mixture.unit, mixture.power, mixture.dimension),
        doubt.is_median,
    )
    direction, excess, shift = mixture.directions[spoke], doubt.excess[spoke], 0.0
    if members.groups is not None:
        pulls = weights[:, None] * (members.polar.directions - np.outer(cosines, direction))
        excess += max(_grouped(pulls, members.groups, mixture.dimension) - parts @ parts, 0)
    if (covariance := doubt.covariance) is not None:
        shift = np.sqrt(max(covariance.trace() - direction @ covariance @ direction, 0))
        shift *= doubt.exposure[spoke]
    return _Error(np.append(np.sqrt(doubt.thinning) * parts, drag * shift / mixture.unit), excess)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _influences(
    points: tuple[Floats, Floats, Floats, Floats, Indices],
    by_band: tuple[Floats, Floats],
    model: tuple[float, int, int],
    is_median: bool,
) -> tuple[Floats, Floats, float]:
    """Each point's weight in a spoke's error, that times its sine, and the centre's weight."""
    (cosines, shares, radii, masses, bands), (sharpness, trust) = points, by_band
    unit, power, dimension = model
    weights, parts = np.empty(len(cosines)), np.empty(len(cosines))
    curvature = along = drag = grip = 0.0
    for i in range(len(cosines)):
        square, nearness = min(cosines[i] * cosines[i], 1.0), unit / radii[i]
        sideways = (1 - square) / (dimension - 1)
        tau = sharpness[bands[i]] * power / (1 - sharpness[bands[i]] * square)
        weight = shares[i] * tau * trust[bands[i]] * masses[i]
        slack = sideways * square * tau * (2 / power + 1 - shares[i])
        curvature += weight * (square - sideways - slack)
        along += weight * square
        weights[i], parts[i] = weight * cosines[i], np.sqrt(1 - square)
        drag += weights[i] * nearness * (1 - 2 * sideways - slack)
        grip += masses[i] * nearness * (1 - sideways)
    curvature = max(curvature, 0.1 * along, 1e-300)
    drag /= curvature
    through_center = drag / max(grip, 1e-300) if is_median else 0.0
    for i in range(len(cosines)):
        weights[i] = weights[i] / curvature - through_center * masses[i]
        parts[i] *= weights[i]
    return weights, parts, drag


def _grouped(pulls: Floats, groups: Indices, dimension: int) -> float:
    """The variance of a sum whose terms depend on each other within groups, widened if few."""
    codes = np.unique(groups, return_inverse=True)[1]
    sums = np.array([np.bincount(codes, column) for column in pulls.T])
    sizes = np.bincount(codes, np.einsum("ij,ij->i", pulls, pulls))
    count = max(sizes.sum() ** 2 / (sizes @ sizes + 1e-300), 2)
    student = fdtri(dimension - 1, (dimension - 1) * (count - 1), 0.95)
    return (sums**2).sum() * count / (count - 1) * student / coverage_factor(dimension, 0.05) ** 2
