"""Fit rays that share a vertex, by expectation and maximisation.

A ray's points scatter about it by Student's law, with a variance a² + b²t² at a distance t along
it, so tubes and cones both fit. The shares of the rays and the background vary with the radius.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import gammaln

from mcda.arrays import Floats, Indices
from mcda.norms import lengths
from mcda.spokes.detect.verdict import Peak

FREEDOM = 6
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
        radii = np.sort(np.hypot(radii / unit, THINNEST))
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
        self.weights = np.full((len(peaks) + 1, BANDS), 1 / (len(peaks) + 1))
        # Densities are relative to an even one over the sphere through the point.
        d = self.lateral
        sphere = np.log(2) + (d + 1) / 2 * np.log(np.pi) - gammaln((d + 1) / 2)
        student = gammaln((FREEDOM + d) / 2) - gammaln(FREEDOM / 2)
        self.gain = np.exp((sphere + student) / d) / np.sqrt(FREEDOM * np.pi)

    def step(self, moves: bool) -> float:
        """Refit everything once, and give the distance that the vertex moved."""
        offsets = self.points - self.vertex
        squares = np.einsum("ij,ij->i", offsets, offsets) + THINNEST**2
        along, radii = self.directions @ offsets.T, np.sqrt(squares)
        ordered = np.sort(radii)
        bands = ordered[np.arange(1, BANDS) * len(radii) // BANDS].searchsorted(radii)
        rays = (along, squares, self.variances, self.lateral)
        shares, totals = _densities(rays, bands, self.weights, self.gain)
        self.fit = (np.log(totals).sum() - self.lateral * np.log(radii).sum()) / len(radii)
        self.fit -= _entropy(ordered)
        shares /= totals
        counts, widths, weights, lines = _sums(rays, bands, shares)
        self.weights = counts / counts.sum(axis=0)
        self._fit_widths(*widths)
        # Rays on one line cannot tell where on it they start, but a body that they leave can.
        nearness = shares[-1] / radii * (shares[-1].sum() > LEAST_BODY * len(radii))
        slide = nearness @ offsets / (nearness.sum() + 1e-30)
        return self._fit_lines(lines, weights @ offsets, slide, moves)

    def _fit_widths(self, w: Floats, x: Floats, xx: Floats, y: Floats, xy: Floats) -> None:
        """Regress the squared distances from each ray on 1 and t², with neither term negative."""
        slope = np.minimum(np.maximum((w * xy - x * y) / (w * xx - x * x + 1e-30), 0), xy / xx)
        self.variances[:, 1] = slope
        # A cone keeps a blunt tip, or the few points beside the vertex would hold it in place.
        self.variances[:, 0] = np.maximum((y - slope * x) / w, 0.01 * slope + THINNEST**2)

    def _fit_lines(self, lines: Floats, offsets: Floats, slide: Floats, moves: bool) -> float:
        """Each ray pulls the vertex towards its own best line, as firmly as that line is known."""
        (w, t, tt), (sums, moments) = lines, offsets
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


_kernel = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_kernel
def _densities(
    rays: tuple[Floats, Floats, Floats, int], bands: Indices, weights: Floats, gain: float
) -> tuple[Floats, Floats]:
    """The weighted densities of the rays and, last, of the background; and their totals."""
    along, squares, variances, lateral = rays
    count, size = along.shape
    densities, totals, bases = np.ones((count + 1, size)), np.zeros(size), np.empty(size)
    for k in range(count):
        base, slope, row = variances[k, 0], variances[k, 1], densities[k]
        for i in range(size):
            reach = along[k, i] ** 2
            variance = base + slope * reach
            nearness = FREEDOM / (FREEDOM * variance + max(squares[i] - reach, 0.0))
            row[i] = (variance * nearness) ** (FREEDOM // 2)
            bases[i] = gain * np.sqrt(squares[i] * nearness) * (along[k, i] > 0)
        # Raising by squares takes vector instructions, as a general power does not.
        power = lateral
        while power:
            for i in range(size):
                row[i] *= bases[i] if power & 1 else 1.0
                bases[i] *= bases[i]
            power >>= 1
    for k in range(count + 1):
        for i in range(size):
            densities[k, i] = min(densities[k, i], 1e260) * weights[k, bands[i]]
            totals[i] += densities[k, i]
    return densities, totals


@_kernel
def _sums(
    rays: tuple[Floats, Floats, Floats, int], bands: Indices, shares: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """What the next step needs of the points, given their `shares`.

    That is the count in each band; the sums of the regression for the widths; each point's weight
    in a line, and that times t; and those weights' sums with 1, t and t².
    """
    along, squares, variances, lateral = rays
    count, size = along.shape
    counts, weights = np.full((count + 1, BANDS), 0.1), np.empty((2, count, size))
    widths, lines = np.empty((5, count)), np.empty((3, count))
    for k in range(count + 1):
        for i in range(size):
            counts[k, bands[i]] += shares[k, i]
    for k in range(count):
        base, slope = variances[k, 0], variances[k, 1]
        w = x = xx = total = t = tt = 1e-30
        y = xy = 0.0
        for i in range(size):
            reach = along[k, i] ** 2
            variance, astray = base + slope * reach, max(squares[i] - reach, 0.0)
            trust = (FREEDOM + lateral) / (FREEDOM * variance + astray)
            own, observed = shares[k, i] / variance**2, trust * variance * astray
            w, x, xx = w + own, x + own * reach, xx + own * reach * reach
            y, xy = y + own * observed, xy + own * observed * reach
            weights[0, k, i] = own = shares[k, i] * trust
            weights[1, k, i] = far = own * along[k, i]
            total, t, tt = total + own, t + far, tt + own * reach
        for row, value in enumerate((w, x, xx, y / lateral, xy / lateral)):
            widths[row, k] = value
        lines[0, k], lines[1, k], lines[2, k] = total, t, tt
    return counts, widths, weights, lines


def _entropy(ordered: Floats) -> float:
    """Vasicek's estimate, from the spacing of sorted values."""
    span = math.isqrt(len(ordered))
    return np.log((ordered[span:] - ordered[:-span] + THINNEST) * len(ordered) / span).mean()


def _inverse(stiffness: Floats) -> tuple[Floats, int]:
    values, vectors = np.linalg.eigh(stiffness)
    firm = values > max(LEAST_GRIP * values[-1], 1e-30)
    return (vectors[:, firm] / values[firm]) @ vectors[:, firm].T, int(firm.sum())
