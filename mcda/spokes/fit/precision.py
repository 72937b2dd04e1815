"""Standard errors of the directions, and the pooling of opposite spokes that share a line.

A direction's error is a weighted sum of the points' sideways components. The weights hold for any
shape of spoke, and include each point's pull on the centre.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from mcda.arrays import Floats
from mcda.spokes.fit.measure import Members
from mcda.spokes.fit.mixture import Mixture

# Two spokes on one line are pooled, unless they are this improbably far from opposite.
BEND_LEVEL = 1e-5
NEARLY_OPPOSITE = -0.9


class CenterDoubt(NamedTuple):
    """The centre errs as a median of the points does, or by a known `covariance`, or not at all."""

    is_median: bool = False
    covariance: Floats | None = None


class Errors:
    """Variances are of the whole angle, and are scaled by `thinning` to the whole cloud."""

    def __init__(self, mixture: Mixture, members: Members, doubt: CenterDoubt, thinning: float):
        self._mixture, self._members = mixture, members
        self._doubt, self._thinning = doubt, thinning
        self._nearness = mixture.unit / members.polar.radii

    def pooled(self, directions: Floats, slips: Floats) -> tuple[Floats, Floats, dict[int, int]]:
        """Give the pooled directions, their standard errors, and each pooled spoke's partner.

        `slips` are further errors of the directions, as vectors.
        """
        directions, errors = directions.copy(), np.empty(len(directions))
        partners: dict[int, int] = {}
        cosines = directions @ directions.T
        for spoke, other in enumerate(cosines.argmin(axis=1).tolist() if len(cosines) else []):
            if spoke in partners:
                continue
            own = self._influence(spoke)
            variance = _square(own)
            errors[spoke] = np.sqrt(variance + _square(slips[spoke]))
            is_pair = cosines[other].argmin() == spoke and cosines[spoke, other] < NEARLY_OPPOSITE
            if not is_pair or other < spoke:
                continue
            opposite = self._influence(other)
            bend = _square(directions[spoke] + directions[other])
            expected = _square(own + opposite) + _square(slips[spoke] + slips[other])
            widest = 2 * (1 / self._mixture.ratios[[spoke, other]]).sum()
            if bend <= min(expected * self.coverage_factor(BEND_LEVEL) ** 2, widest**2):
                part = 1 - variance / (variance + _square(opposite) + 1e-300)
                line = part * directions[spoke] - (1 - part) * directions[other]
                directions[[spoke, other]] = np.outer([1, -1], line / np.linalg.norm(line))
                pooled = _square(part * own - (1 - part) * opposite)
                errors[[spoke, other]] = np.sqrt(
                    pooled + _square(part * slips[spoke] - (1 - part) * slips[other])
                )
                partners |= {spoke: other, other: spoke}
        return directions, errors, partners

    def coverage_factor(self, level: float) -> float:
        """The multiple of a standard error that the angle exceeds with probability `level`."""
        freedom = self._mixture.dimension - 1
        return np.sqrt(chdtri(freedom, level) / freedom)

    def _influence(self, spoke: int) -> Floats:
        """Each point's part in the direction's error, and last, that of the centre's own error."""
        dimension, sharpness = self._mixture.dimension, 1 - self._mixture.ratios[spoke] ** -2
        cosines, shares = self._members.cosines[spoke], self._members.shares[spoke]
        squares = cosines * cosines
        sideways = (1 - squares) / (dimension - 1)
        tau = dimension / (1 - sharpness * squares)
        weights = shares * tau
        slack = sideways * squares * tau * (sharpness * (2 / dimension + 1 - shares))
        curvature = max(weights @ (squares - sideways - slack), 0.1 * (weights @ squares), 1e-300)
        weights *= cosines
        drag = (weights * self._nearness) @ (1 - 2 * sideways - slack)
        if self._doubt.is_median:
            weights -= drag / max(self._nearness @ (1 - sideways), 1e-300)
        weights *= np.sqrt(self._thinning * np.maximum(1 - squares, 0))
        sideways_error = 0.0
        if (covariance := self._doubt.covariance) is not None:
            direction = self._mixture.directions[spoke]
            sideways_error = np.sqrt(
                max(covariance.trace() - direction @ covariance @ direction, 0)
            )
        return np.append(weights, drag * sideways_error / self._mixture.unit) / curvature


def _square(vector: Floats) -> float:
    return float(vector @ vector)
