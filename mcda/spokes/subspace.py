"""The few dimensions of a very wide cloud in which its directions stand out from the noise.

They are the principal components of the directions, which heavy tails cannot sway.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.center.entries import refuse_infinity
from mcda.clouds import Block, Cloud, MemoryCloud, draw_block
from mcda.norms import lengths
from mcda.threads import thread_map

FEWEST_DIMENSIONS, MOST_DIMENSIONS = 3, 32
BASIS_VALUES = 1 << 24
POWER_STEPS = 4
MOST_ROWS, FEWEST_ROWS, SAMPLE_VALUES, STRIP_VALUES = 1 << 14, 64, 1 << 26, 1 << 20


class Subspace(NamedTuple):
    """`basis` has orthonormal rows."""

    origin: Floats
    basis: Floats

    def project(self, points: Floats) -> Floats:
        """Incomplete rows are scaled up by the share that they lack. Empty rows stay NaN."""
        offsets = points - self.origin
        inside = offsets @ self.basis.T
        if len(odd := np.flatnonzero(~np.isfinite(inside).all(axis=1))):
            known = np.isfinite(offsets[odd])
            with np.errstate(invalid="ignore"):
                inside[odd] = (
                    np.where(known, offsets[odd], 0) @ self.basis.T / known.mean(1)[:, None]
                )
        return inside

    def distances(self, points: Floats) -> Floats:
        """The distance of each point from the subspace, over the entries that it has."""
        return lengths(_known(points - self.origin - self.project(points) @ self.basis))

    def project_block(self, block: Block) -> Floats:
        refuse_infinity(block)
        return self.project(block.points)


def find_subspace(cloud: Cloud, origin: Floats, seed: int) -> Subspace:
    if isinstance(cloud, MemoryCloud):
        rows = cloud.block.take(slice(None, None, -(-cloud.n_points // MOST_ROWS)))
    else:
        size = min(max(SAMPLE_VALUES // cloud.n_features, FEWEST_ROWS), MOST_ROWS)
        rows = draw_block(cloud, size, seed)
    basis = _Strips(rows, origin).components(seed)
    if len(rows.points) < cloud.n_points:
        basis = _orthonormal(cloud.reduce(partial(_pull, Subspace(origin, basis)), np.add))
    return Subspace(origin, basis)


class _Strips:
    """The directions of `rows`, visited a few columns at a time so that they are never copied."""

    def __init__(self, block: Block, origin: Floats) -> None:
        rows, weights = block.points, block.weights
        self.rows, self.origin = rows, origin
        width = max(1, STRIP_VALUES // len(rows))
        self.strips = [slice(start, start + width) for start in range(0, len(origin), width)]
        radii = reduce(np.hypot, self._each(lengths))
        self.count = int(np.count_nonzero(radii))
        self.scales = np.divide(1, radii, where=radii > 0, out=np.zeros(len(rows)))[:, None]
        if weights is not None and weights.any():
            # So weighted, they count for Kish's number of rows, and their squares sum to it.
            weights = weights / weights.max() * (radii > 0)
            unit = weights.sum() / max(weights @ weights, 1e-300)
            self.count = round(unit * weights.sum())
            self.scales *= np.sqrt(unit * weights)[:, None]

    def components(self, seed: int) -> Floats:
        """Power iterations on the Gram matrix, which is small however wide the rows are."""
        n_rows, n_features = self.rows.shape
        scores = np.random.default_rng(seed).standard_normal((n_rows, min(MOST_DIMENSIONS, n_rows)))
        for _ in range(POWER_STEPS):
            probe = np.linalg.qr(scores)[0]
            products = self._each(partial(_gram_product, probe * self.scales))
            scores = self.scales * reduce(np.add, products)
        values, vectors = np.linalg.eigh(probe.T @ scores)
        # Marchenko and Pastur's edge: the largest eigenvalue that the remaining noise would give.
        rank = min(self.count, n_features)
        noise = (1 - values.sum() / max(self.count, 1)) * rank / max(rank - len(values), 1)
        noise = noise if rank > len(values) else np.median(values)
        # One point that is all noise gives 1 by itself.
        edge = max(noise * (1 + np.sqrt(self.count / n_features)) ** 2, 1)
        count = min(int(np.count_nonzero(values > 1.25 * edge)), BASIS_VALUES // n_features)
        count = max(count, FEWEST_DIMENSIONS)
        weights = (scores @ vectors[:, ::-1][:, :count] * self.scales).T
        weights = np.pad(weights, ((0, count - len(weights)), (0, 0)))
        return _orthonormal(np.hstack(list(self._each(partial(np.matmul, weights)))))

    def _each(self, function: Callable[[Floats], Floats]) -> Any:
        def visit(strip: slice) -> Floats:
            return function(_known(self.rows[:, strip] - self.origin[strip]))

        return thread_map(visit, self.strips)


def _gram_product(vectors: Floats, offsets: Floats) -> Floats:
    return offsets @ (offsets.T @ vectors)


def _pull(subspace: Subspace, block: Block) -> Floats:
    offsets = _known(block.points - subspace.origin)
    offsets /= np.maximum(lengths(offsets), 1e-300)[:, None]
    scores = (offsets @ subspace.basis.T).T
    return (scores if block.weights is None else scores * block.weights) @ offsets


def _known(offsets: Floats) -> Floats:
    return offsets if np.isfinite(offsets.sum()) else np.where(np.isfinite(offsets), offsets, 0)


def _orthonormal(rows: Floats) -> Floats:
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)
