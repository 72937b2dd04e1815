"""Orthonormal bases: (D, K) arrays, real or complex, with one component a column."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Basis = NDArray[Any]


class Solution(NamedTuple):
    """A basis, the sum of absolute scores along each component, and the steps that it took."""

    basis: Basis
    sums: NDArray[np.float64]
    n_steps: int
    converged: bool = True

    @property
    def objective(self) -> float:
        return float(self.sums.sum())


def polar(matrix: NDArray[Any]) -> tuple[Basis, float]:
    """The basis nearest to `matrix`, and the sum of its singular values."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right, float(values.sum())


def triangle(rows: NDArray[Any]) -> NDArray[Any]:
    """At most D rows with the same singular values and axes as the (N, D) `rows`."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def extend(basis: Basis, vectors: NDArray[Any]) -> Basis:
    """New components: the parts of `vectors` outside `basis`, or others where those vanish."""
    full, factor = np.linalg.qr(np.hstack([basis, vectors]))
    return (full * phase(factor.diagonal()))[:, basis.shape[1] :]


def phase(values: NDArray[Any]) -> NDArray[Any]:
    """The sign of real values and z/|z| of complex ones, with 1 for zero."""
    return np.where(values == 0, 1, np.sign(values))


def orient(components: NDArray[Any]) -> NDArray[Any]:
    """Turn each row so that its entry of largest magnitude is real and positive."""
    largest = components[np.arange(len(components)), np.abs(components).argmax(axis=1)]
    return components * phase(largest).conj()[:, None]


def rescale(points: NDArray[Any], exponent: int = 0) -> tuple[NDArray[Any], float]:
    """Divide by a power of two, which is exact, so that the largest value is near 2^`exponent`."""
    unit = 2.0 ** max(int(np.frexp(np.abs(points).max())[1]) - 1 - exponent, -1000)
    return np.ascontiguousarray(points / unit), unit
