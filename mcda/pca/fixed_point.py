"""Local L1-PCA a pass at a time, for clouds of any size: Nie's fixed point and Kwak's method."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.clouds import Block, Cloud
from mcda.pca.basis import Basis, Solution, extend, polar
from mcda.pca.signed_sums import SignedSums
from mcda.pca.spectrum import Spectrum


def iterate(
    cloud: Cloud, center: NDArray[Any], basis: Basis, max_steps: int, taken: Basis | None = None
) -> Solution:
    """Repeat Q ← polar(Xᵀ sgn(XQ)) until nothing is gained, staying orthogonal to `taken`.

    With signs replaced by phases, this is the first method of Tsagkarakis et al. for complex data.
    """
    # A point orthogonal to a component can hold it at a saddle. Such a point takes the sign that
    # a vanishing nudge would give it, and the search ends when neither way of nudging gains.
    nudge = np.random.default_rng(0).standard_normal(basis.shape)
    signed_sums, reached, stalls = SignedSums(cloud, center), -1.0, 0
    for step in range(1, max_steps + 1):
        pull = signed_sums.at(basis, nudge)
        solution = Solution(basis, (basis.conj() * pull).real.sum(axis=0), step)
        if taken is None:
            basis, value = polar(pull)
        else:
            basis = extend(taken, pull)
            value = np.vdot(basis, pull).real
        stalls = stalls + 1 if value <= reached else 0
        if stalls == 2:
            return solution
        reached, nudge = max(value, reached), -nudge
    return solution._replace(converged=False)


def solve_greedily(
    cloud: Cloud,
    center: NDArray[Any],
    spectrum: Spectrum,
    count: int,
    max_steps: int,
    init: str = "pca",
) -> Solution:
    """Kwak's method: one component after another, each in the space that the others leave.

    Each starts from that space's leading axis ("pca") or from its longest point ("longest").
    """
    taken = np.empty((cloud.n_features, 0))
    parts = []
    for _ in range(count):
        if init == "longest":
            start = cloud.reduce(partial(_longest, center=center, taken=taken), _longer)[1]
        else:
            left = _deflate((spectrum.axes * spectrum.values).T, taken)
            start = np.linalg.svd(left, full_matrices=False)[2][0]
        parts.append(iterate(cloud, center, extend(taken, start[:, None]), max_steps, taken))
        taken = np.hstack([taken, parts[-1].basis])
    return Solution(
        taken,
        np.concatenate([part.sums for part in parts]),
        max(part.n_steps for part in parts),
        all(part.converged for part in parts),
    )


def _deflate(points: Floats, taken: Basis) -> Floats:
    return points - points @ taken @ taken.T


def _longest(block: Block, *, center: Floats, taken: Basis) -> tuple[float, Floats]:
    if not len(block.points):
        return -1.0, center
    left = _deflate(block.points - center, taken)
    lengths = np.hypot.reduce(left, axis=1, initial=0.0)
    return lengths.max(), left[lengths.argmax()].copy()


def _longer(first: tuple[float, Floats], second: tuple[float, Floats]) -> tuple[float, Floats]:
    return second if second[0] > first[0] else first
