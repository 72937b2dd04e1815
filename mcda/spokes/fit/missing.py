"""Rows with missing entries (NaN), which are used for what they have.

A spoke's angular Gaussian is that of t·direction + noise. Leaving coordinates out gives another
angular Gaussian, so an incomplete row has exact shares in the spokes and an exact expected pull.
"""

import numpy as np
from scipy.special import log_ndtr, softmax

from mcda.arrays import Floats
from mcda.norms import lengths
from mcda.spokes.fit.mixture import MEMBERS, SCATTER, WEIGHT, Mixture, Sums


def completed(mixture: Mixture, points: Floats, seed: int) -> Floats:
    """Give the points with their missing entries drawn from `mixture`."""
    if not np.isnan(points.sum()):
        return points
    rows, points = np.isnan(points).any(axis=1), points.copy()
    points[rows] = Incomplete(mixture, points[rows]).drawn(seed)
    return points


class Incomplete:
    """Rows with missing entries, as a mixture of ellipses sees them. Tables are (N, k)."""

    def __init__(self, mixture: Mixture, points: Floats) -> None:
        self.mixture, self.absent = mixture, np.isnan(points)
        n_features = points.shape[1]
        known = np.where(self.absent, 0, (points - mixture.center) / mixture.unit)
        self.lengths = lengths(known)
        self.units = known / np.maximum(self.lengths, 1e-300)[:, None]
        present = np.maximum(n_features - self.absent.sum(axis=1), 1) / n_features
        self.freedom = (mixture.dimension * present)[:, None]

        excess = mixture.ratios[0] ** 2 - 1
        self.unseen = np.minimum(self.absent @ np.square(mixture.directions).T, 1)
        stretch = 1 + excess * (1 - self.unseen)
        self.seen_along = self.units @ mixture.directions.T
        # Given the row, t has this variance, in units of the noise's, and this mean.
        self.variance = excess / stretch
        self.along = self.variance * self.seen_along
        q = np.maximum(1 - self.along * self.seen_along, 1 / stretch)
        self.tau = self.freedom / q

        ahead = np.log(2) + log_ndtr(self.along * np.sqrt(self.tau / self.variance))
        fits = ahead - 0.5 * (np.log(stretch) + self.freedom * np.log(q))
        with np.errstate(divide="ignore"):
            priors = np.log(mixture.weights)
        self.shares = softmax(priors + np.pad(fits, ((0, 0), (0, 1))), axis=1)
        self.shares[self.lengths == 0] = 0

    def sums(self, weights: Floats | None) -> Sums:
        """The expected values of the sums that complete rows would give."""
        every = self.shares if weights is None else self.shares * weights[:, None]
        shares, directions = every[:, :-1], self.mixture.directions
        weighted = self.tau * (self.seen_along + self.along * self.unseen)
        doubt = self.variance * self.unseen
        pulls = (shares * weighted).T @ self.units
        pulls += ((shares * (weighted * self.along + 1 + doubt)).T @ self.absent) * directions
        totals = Sums.zeros(self.mixture).totals[0]
        traces = self.tau * (1 + self.along**2 * self.unseen) + doubt
        totals[WEIGHT] = (shares * (traces + self.mixture.dimension - self.freedom)).sum(axis=0)
        totals[MEMBERS] = np.bincount(
            self.shares[self.lengths > 0].argmax(axis=1), minlength=len(directions) + 1
        )[:-1]
        # Near enough for the tolerance of a step, which is all that it serves.
        totals[SCATTER] = totals[WEIGHT] * self.mixture.dimension
        counts = np.append(every.sum(axis=0), every[:, -1] @ self.shares[:, -1])
        return Sums(pulls[None], totals[None], counts[None])

    def expected(self) -> Floats:
        """The rows with their missing entries at their expected values."""
        offsets = (self.shares[:, :-1] * self.along) @ self.mixture.directions
        return self._completed(offsets)

    def drawn(self, seed: int) -> Floats:
        """The rows with their missing entries drawn from the mixture."""
        rng = np.random.default_rng(seed)
        count, n_features = self.mixture.directions.shape
        draws = rng.random((len(self.units), 1))
        chosen = (np.arange(len(draws)), (self.shares.cumsum(axis=1)[:, :-1] < draws).sum(axis=1))
        tau = np.hstack([self.tau, self.freedom])[chosen]
        along, variance = (np.pad(v, ((0, 0), (0, 1)))[chosen] for v in (self.along, self.variance))
        noise = np.sqrt(self.mixture.dimension / n_features / tau)
        along += noise * np.sqrt(variance) * rng.standard_normal(len(along))
        axes = np.vstack([self.mixture.directions, np.zeros(n_features)])[
            np.minimum(chosen[1], count)
        ]
        offsets = np.abs(along)[:, None] * axes + noise[:, None] * rng.standard_normal(axes.shape)
        return self._completed(offsets)

    def _completed(self, offsets: Floats) -> Floats:
        units = np.where(self.absent, offsets, self.units)
        return self.mixture.center + self.mixture.unit * self.lengths[:, None] * units
