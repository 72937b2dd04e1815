"""Visit points with a fitted mixture: their shares in the spokes, and the sums over a cloud."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.center.entries import refuse_infinity
from mcda.clouds import Block, Cloud
from mcda.spokes.detect.clutter import Clump, clump_labels
from mcda.spokes.fit.missing import Incomplete
from mcda.spokes.fit.mixture import Mixture, Sums, weigh_complete


class Tally(NamedTuple):
    """The sums for the spokes, each clump's count, and `count_gaps`."""

    sums: Sums
    clutter: Indices
    gaps: Indices

    def plus(self, other: "Tally") -> "Tally":
        return Tally(
            self.sums.plus(other.sums), self.clutter + other.clutter, self.gaps + other.gaps
        )


def tally(
    mixture: Mixture,
    block: Block,
    clumps: Sequence[Clump] = (),
    cores: Floats | None = None,
    shares: Floats | None = None,
) -> Tally:
    """Sum over one block. See `weigh_complete` for `cores` and `shares`."""
    points, count = block.points, len(mixture.ratios)
    is_clutter, clutter = np.zeros(len(points), bool), np.zeros(0, np.int64)
    if clumps:
        labels = clump_labels(points, clumps)
        is_clutter = labels >= 0
        clutter = np.bincount(labels[is_clutter], minlength=len(clumps))
    cores = np.ones((2, count)) if cores is None else cores
    shares = np.empty((count, 0)) if shares is None else shares
    sums, n_odd = weigh_complete(mixture, points, is_clutter, cores, shares)
    if not n_odd:
        return Tally(sums, clutter, np.zeros(2, np.int64))
    gaps = count_gaps(block)
    rows = np.isnan(points).any(axis=1) & ~is_clutter
    incomplete = Incomplete(mixture, points[rows])
    if shares.size:
        shares[:, rows] = incomplete.shares[:, :-1].T
    return Tally(sums.plus(incomplete.sums()), clutter, gaps)


def count_gaps(block: Block) -> Indices:
    """Count the rows with some, and with all, of their values missing. Refuse infinity."""
    refuse_infinity(block)
    absent = np.isnan(block.points)
    n_empty = np.count_nonzero(absent.all(axis=1))
    return np.array([np.count_nonzero(absent.any(axis=1)) - n_empty, n_empty])


def count_cloud_gaps(cloud: Cloud) -> Indices:
    return cloud.reduce(count_gaps, add)


def shares_of(mixture: Mixture, points: Floats, clumps: Sequence[Clump] = ()) -> Floats:
    """The (k, N) shares of points in the spokes. The rest of a point is background or clutter."""
    shares = np.zeros((len(mixture.ratios), len(points)))
    tally(mixture, Block(points, 0), clumps, shares=shares)
    return shares
