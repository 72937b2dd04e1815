"""Fit rays that share a vertex, by expectation and maximisation.

A ray's points scatter about it by Student's law, with a variance a² + b²t² at a distance t along
it, so tubes and cones both fit. The shares of the rays and the background vary with the radius.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mcda.arrays import Floats, Indices
from mcda.norms import lengths
from mcda.spokes.detect.verify import Peak

FREEDOM = 6.0
BANDS = 8
# The vertex is not moved along a line that the rays fix a hundred times worse than another.
LEAST_GRIP = 0.01
# A background with less than this share of the points may be only the tails of the rays.
LEAST_BODY = 0.1
# The fit's covariance takes each point's ray as known. This much more, divided by the number of
# sideways directions, makes the 95% angle cover generated stars (benchmarks/spoke_accuracy.py).
HIDDEN_DOUBT = 2.5
# As shares of the median radius.
THINNEST, TOLERANCE = 1e-4, 1e-4


class Vertex(NamedTuple):
    """`covariance` is that of `point`. `is_fixed` is false if the rays all lie on one line.

    `fit` is the mean log density of the points, less Schwarz's charge for each ray.
    """

    point: Floats
    covariance: Floats
    is_fixed: bool
    fit: float = -np.inf


def fit_rays(
    points: Floats, start: Floats, peaks: list[Peak], dimension: int, steps: int, moves: bool = True
) -> Vertex:
    """Fit rays to the `peaks` that complete `points` have about `start`, which `moves` or not."""
    if not peaks:
        radii = lengths(points - start)
        unit = np.median(radii)
        radii = np.hypot(radii / unit, THINNEST)
        fit = -(dimension - 1) * np.log(radii).mean() - _entropy(radii) - dimension * np.log(unit)
        return Vertex(start, np.zeros((len(start), len(start))), False, fit)
    rays = _Rays(points - start, peaks, dimension)
    for _ in range(steps):
        before = rays.fit
        if rays.step(moves) < TOLERANCE and abs(rays.fit - before) * len(points) < 0.5:
            break
    charge = len(peaks) * (dimension + BANDS) * np.log(len(points)) / (2 * len(points))
    fit = rays.fit - dimension * np.log(rays.unit) - charge
    # Flat rays scatter less in most of the directions that their weights were applied to.
    doubt = (1 + HIDDEN_DOUBT / rays.lateral) * np.sqrt(rays.lateral / (len(start) - 1))
    covariance = doubt * rays.unit**2 * rays.covariance
    return Vertex(start + rays.unit * rays.vertex, covariance, rays.is_fixed, fit)


class _Rays:
    """Tables have a row for each ray and a column for each point."""

    def __init__(self, centered: Floats, peaks: list[Peak], dimension: int) -> None:
        self.unit = float(np.median([peak.proposal.radius for peak in peaks]))
        self.points = np.clip(centered / self.unit, -1e30, 1e30)
        self.vertex = np.zeros(centered.shape[1])
        self.lateral, self.fit = dimension - 1, -np.inf
        self.directions = np.array([peak.proposal.direction for peak in peaks])
        widths = np.clip([peak.half_width for peak in peaks], 0.02, 0.2)
        self.variances = 0.3 * np.column_stack([widths, widths]) ** 2
        self.weights = np.full((len(peaks) + 1, BANDS), 1.0)

    def step(self, moves: bool) -> float:
        """Refit everything once, and give the distance that the vertex moved."""
        offsets = self.points - self.vertex
        squares = np.einsum("ij,ij->i", offsets, offsets) + THINNEST**2
        along = self.directions @ offsets.T
        astray = np.maximum(squares - along**2, 0)
        precisions = 1 / (self.variances[:, :1] + self.variances[:, 1:] * along**2)
        trust = (FREEDOM + self.lateral) / (FREEDOM + astray * precisions)
        shares = self._shares(squares, along, precisions, trust)
        self._fit_widths(along**2, trust * astray / self.lateral, shares * precisions**2)
        background = 1 - shares.sum(axis=0)
        # Rays on one line cannot tell where on it they start, but a body that they leave can.
        nearness = background / np.sqrt(squares) * (background.mean() > LEAST_BODY)
        slide = nearness @ offsets / (nearness.sum() + 1e-30)
        return self._fit_lines(offsets, along, shares * trust * precisions, slide, moves)

    def _shares(self, squares: Floats, along: Floats, precisions: Floats, trust: Floats) -> Floats:
        d, power = self.lateral, (FREEDOM + self.lateral) / 2
        # Densities are relative to an even one over the sphere through the point.
        sphere = np.log(2) + (d + 1) / 2 * np.log(np.pi) - gammaln((d + 1) / 2)
        student = gammaln(power) - gammaln(FREEDOM / 2) - d / 2 * np.log(FREEDOM * np.pi)
        logs = d / 2 * np.log(precisions * squares) + power * np.log(trust * FREEDOM / (2 * power))
        densities = np.exp(np.minimum(logs + sphere + student, 600)) * (along > 0)
        bands = _bands(squares)
        shares = np.vstack([densities, np.ones(len(squares))]) * self.weights[:, bands]
        totals = shares.sum(axis=0)
        shares /= totals
        given_radii = np.log(totals / self.weights.sum(axis=0)[bands]) - d / 2 * np.log(squares)
        self.fit = given_radii.mean() - _entropy(np.sqrt(squares))
        self.weights = np.array([np.bincount(bands, row, BANDS) for row in shares]) + 0.1
        return shares[:-1]

    def _fit_widths(self, reaches: Floats, observed: Floats, weights: Floats) -> None:
        """Regress the squared distances from each ray on 1 and t², with neither term negative."""
        far = weights * reaches
        w, x, xx = weights.sum(axis=1) + 1e-30, far.sum(axis=1) + 1e-30, _dots(far, reaches)
        y, xy = _dots(weights, observed), _dots(far, observed)
        slope = np.clip((w * xy - x * y) / (w * xx - x * x + 1e-30), 0, xy / (xx + 1e-30))
        # A cone keeps a blunt tip, or the few points beside the vertex would hold it in place.
        base = np.maximum((y - slope * x) / w, 0.01 * slope + THINNEST**2)
        self.variances = np.column_stack([base, slope])

    def _fit_lines(
        self, offsets: Floats, along: Floats, weights: Floats, slide: Floats, moves: bool
    ) -> float:
        """Each ray pulls the vertex towards its own best line, as firmly as that line is known."""
        far = weights * along
        w, t, tt = weights.sum(axis=1), far.sum(axis=1), _dots(far, along) + 1e-30
        sums, moments = weights @ offsets, far @ offsets
        grips = np.maximum(w - t * t / tt, 0)
        pulls = sums - (t / tt)[:, None] * moments
        stiffness = (
            grips.sum() * np.eye(len(self.vertex)) - (self.directions.T * grips) @ self.directions
        )
        self.covariance, rank = _inverse(stiffness)
        self.is_fixed = rank == len(self.vertex)
        move = moves * (slide + self.covariance @ (pulls.sum(axis=0) - stiffness @ slide))
        self.vertex = self.vertex + move
        aims = moments - np.outer(t, move) + 1e-20 * self.directions
        self.directions = aims / np.linalg.norm(aims, axis=1, keepdims=True)
        return float(np.linalg.norm(move))


def _entropy(values: Floats) -> float:
    """Vasicek's estimate, from the spacing of the values."""
    values, span = np.sort(values), math.isqrt(len(values))
    return np.log((values[span:] - values[:-span] + THINNEST) * len(values) / span).mean()


def _bands(squares: Floats) -> Indices:
    return np.searchsorted(np.sort(squares)[np.arange(1, BANDS) * len(squares) // BANDS], squares)


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->i", left, right)


def _inverse(stiffness: Floats) -> tuple[Floats, int]:
    values, vectors = np.linalg.eigh(stiffness)
    firm = values > max(LEAST_GRIP * values[-1], 1e-30)
    return (vectors[:, firm] / values[firm]) @ vectors[:, firm].T, int(firm.sum())
