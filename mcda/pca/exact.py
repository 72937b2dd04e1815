"""Certified L1-PCA: what each exact solver would cost, and running one."""

from math import comb, exp, lgamma, log

import numpy as np

from mcda.arrays import Floats
from mcda.pca.basis import Basis, polar
from mcda.pca.exhaustive import every_sum, longest_sum
from mcda.pca.polynomial import cell_sums, merge_parallel
from mcda.pca.selection import select, snap
from mcda.pca.spectrum import Spectrum

# Merging takes a sort, which must not delay a refusal.
MAX_MERGED = 200_000
# With several components every candidate is stored, at first repeatedly and then in a tree.
MAX_STORED_VALUES = 1 << 25


class ExactProblem:
    """Centred points without zero rows, in as many coordinates as their rank."""

    def __init__(self, points: Floats, spectrum: Spectrum, count: int) -> None:
        self.count, self.rank = count, spectrum.rank
        self._axes = spectrum.axes[:, : self.rank]
        self._spread = spectrum.values[: self.rank] / (spectrum.values[0] or 1.0)
        self._points = points
        if len(points) <= MAX_MERGED:
            self._points = points[points.any(axis=1)]
        self._lines = self._points
        if 0 < len(self._points) <= MAX_MERGED and (self.rank > 2 or count > 1):
            self._lines = merge_parallel(self._points)

    def seconds(self, solver: str) -> float:
        """Roughly how long `solver` takes on one core; infinite if its candidates would not fit."""
        exhaustive = solver == "exhaustive"
        n_points, rank = len(self._points if exhaustive else self._lines), self.rank
        if rank == 0 or (rank == 1 and not exhaustive):
            return 0.0
        if (n_points if exhaustive else rank) > 64:
            return np.inf
        if exhaustive:
            visited = patterns = 2 ** (n_points - 1)
            seconds = 1e-9 * (1 + rank / 30) * visited
        else:
            patterns = sum(comb(n_points - 1, free) for free in range(rank))
            planes = exp(min(_log_choices(n_points, rank - 2), 100))
            visited = planes * n_points * 2 ** (rank - 2)
            seconds = 2e-9 * planes * n_points * log(n_points) + 5e-10 * rank * visited
        if self.count == 1:
            return seconds
        if max(patterns, visited / 16) * rank > MAX_STORED_VALUES:
            return np.inf
        # Measured: the more dimensions, the fewer of the choices the bounds rule out.
        choices = _log_choices(patterns + self.count - 1, self.count)
        norms = exp(min(min(0.46 + 0.05 * (rank + self.count), 1.0) * choices, 100))
        return seconds + 5e-8 * rank * (visited + 20 * patterns) + norms * self._norm_seconds()

    def solve(self, solver: str, known: Basis, patience: float) -> Basis:
        """The optimal basis. A good `known` one shortens the search, and is returned if optimal.

        The search for several components is given up after about `patience` seconds of work.
        """
        if self.rank == 0:
            return known
        sums = self._every_sum() if solver == "exhaustive" else self._cell_sums()
        if self.count > 1:
            floor = float(np.abs(self._lines @ known).sum())
            chosen = select(sums, self.count, floor, int(patience / self._norm_seconds()))
            if chosen is None:
                return known
            sums = chosen
        return polar(self._axes @ sums.T)[0]

    def _every_sum(self) -> Floats:
        points = snap(self._points @ self._axes)
        return longest_sum(points) if self.count == 1 else every_sum(points)

    def _cell_sums(self) -> Floats:
        points = self._lines @ self._axes
        if self.rank == 1:
            return np.abs(points).sum(axis=0)[None]
        return cell_sums(snap(points), points / self._spread, longest_only=self.count == 1)

    def _norm_seconds(self) -> float:
        return 4e-8 * (1 + self.rank / 10) * (1 if self.count == 2 else 2 * comb(self.count, 2))


def _log_choices(items: int, chosen: int) -> float:
    return sum(log(max(items - k, 1)) for k in range(chosen)) - lgamma(chosen + 1)
