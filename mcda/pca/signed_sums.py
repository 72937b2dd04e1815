"""Xᵀ sgn(XQ), the one quantity that the fixed-point methods need from the points."""

from functools import partial
from operator import add
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Mask
from mcda.clouds import Block, Cloud, MemoryCloud
from mcda.pca.basis import Basis

# The band aims at this many values, or this share of the points, and is dropped at four times that.
BAND_VALUES = 1 << 20
BAND_SHARE = 1 / 16
# Below this many values a pass costs no more than the step around it.
LEAST_BANDED_VALUES = 1 << 17


class Band(NamedTuple):
    """The points within an angle `width` of changing sign at `anchor`, and the others' sums."""

    anchor: Basis
    width: float
    points: Cloud
    others: Floats


class Gathered(NamedTuple):
    """The signed sums of some blocks, how many rows are in the band, and those, unless too many."""

    sums: Floats
    size: int
    rows: list[Floats]


class SignedSums:
    """The signed sums of a cloud at one basis after another.

    Late in a climb the basis creeps, and only points nearly orthogonal to a component can change
    sign. One pass then keeps that band, and the steps that stay within it read nothing else.
    """

    def __init__(self, cloud: Cloud, center: NDArray[Any]) -> None:
        self._cloud, self._center = cloud, center
        self._is_large = cloud.n_points * cloud.n_features >= LEAST_BANDED_VALUES
        self._rows = min(BAND_SHARE * cloud.n_points, BAND_VALUES / cloud.n_features)
        self._width = self._rows / cloud.n_points / cloud.n_features
        self._band: Band | None = None
        self._last: Basis | None = None

    def at(self, basis: Basis, nudge: Floats) -> NDArray[Any]:
        """The (D, K) sums. A point orthogonal to a component takes its sign from `nudge`."""
        pull = partial(_pull, center=self._center, basis=basis, nudge=nudge)
        last, self._last, band = self._last, basis, self._band
        if band and _distance(basis, band.anchor) < band.width:
            return band.others + band.points.reduce(pull, add)
        can_band = self._is_large and not self._cloud.is_complex
        if not can_band or last is None or _distance(basis, last) > self._width / 2:
            return self._cloud.reduce(pull, add)

        gather = partial(_gather, center=self._center, basis=basis, nudge=nudge, width=self._width)
        sums, size, rows = self._cloud.reduce(gather, partial(_join, limit=4 * self._rows))
        if size <= 4 * self._rows:
            points = MemoryCloud(np.concatenate(rows))
            self._band = Band(basis, 0.99 * self._width, points, sums - points.reduce(pull, add))
        self._width *= min(self._rows / max(size, 1), 4.0)
        return sums


def _distance(first: Basis, second: Basis) -> float:
    return float(np.linalg.norm(first - second, axis=0).max())


def _gather(block: Block, *, center: Floats, basis: Basis, nudge: Floats, width: float) -> Gathered:
    rows = block.points[_in_band(block.points, center, basis.T.copy(), width)]
    return Gathered(_pull(block, center=center, basis=basis, nudge=nudge), len(rows), [rows])


def _join(first: Gathered, second: Gathered, *, limit: float) -> Gathered:
    size = first.size + second.size
    return Gathered(
        first.sums + second.sums, size, first.rows + second.rows if size <= limit else []
    )


def _pull(block: Block, *, center: NDArray[Any], basis: Basis, nudge: Floats) -> NDArray[Any]:
    add_up = _phased_sums if np.iscomplexobj(block.points) else _signed_sums
    return add_up(block.points, center, basis.T.copy(), nudge.T.copy()).T


@numba.njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def _phased_sums(
    points: NDArray[Any], center: NDArray[Any], components: Basis, nudges: Floats
) -> NDArray[Any]:
    """Σ phase(xᴴq) x for each component q of complex points."""
    sums, offset = np.zeros(components.shape, np.complex128), np.empty_like(center)
    for i in range(len(points)):
        for j in range(len(center)):
            offset[j] = points[i, j] - center[j]
        for k in range(len(components)):
            score = 0j
            for j in range(len(center)):
                score += offset[j].conjugate() * components[k, j]
            for j in range(len(center) if score == 0 else 0):
                score += offset[j].conjugate() * nudges[k, j]
            # `abs` is slow, and needed only where the square leaves the range of floats.
            square = score.real**2 + score.imag**2
            size = np.sqrt(square) if 1e-280 < square < 1e280 else abs(score)
            turn = complex(score.real / size, score.imag / size) if size else 1 + 0j
            for j in range(len(center)):
                sums[k, j] += offset[j] * turn
    return sums


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _signed_sums(points: Floats, center: Floats, components: Floats, nudges: Floats) -> Floats:
    """Σ sgn(x·q) x for each component q, on tiles turned so that the loops run along points."""
    n_points, n_features = points.shape
    sums = np.zeros(components.shape)
    tile, signs = np.empty((n_features, 256)), np.empty(256)
    for start in range(0, n_points, 256):
        rows = points[start : start + 256]
        for j in range(n_features):
            for i in range(len(rows)):
                tile[j, i] = rows[i, j] - center[j]
        for k in range(len(components)):
            signs[:] = 0.0
            for j in range(n_features):
                for i in range(len(rows)):
                    signs[i] += tile[j, i] * components[k, j]
            ties = 0
            for i in range(len(rows)):
                ties += signs[i] == 0
            for i in range(len(rows) if ties else 0):
                if signs[i] == 0:
                    for j in range(n_features):
                        signs[i] += tile[j, i] * nudges[k, j]
            for j in range(n_features):
                total = 0.0
                for i in range(len(rows)):
                    total += tile[j, i] if signs[i] >= 0 else -tile[j, i]
                sums[k, j] += total
    return sums


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _in_band(points: Floats, center: Floats, components: Floats, width: float) -> Mask:
    """Which points could change sign if each component moved by up to `width`."""
    near = np.zeros(len(points), np.bool_)
    for i in range(len(points)):
        for k in range(len(components)):
            score = length = 0.0
            for j in range(len(center)):
                offset = points[i, j] - center[j]
                score += offset * components[k, j]
                length += abs(offset)  # no less than the Euclidean length, and cannot overflow
            near[i] |= abs(score) < width * length
    return near
