"""Visit points with the fitted mixtures: their shares in the spokes, and the sums over a cloud."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.center.entries import refuse_infinity
from mcda.clouds import Block, Cloud
from mcda.spokes.detect.clutter import Clump, clump_labels
from mcda.spokes.fit.missing import Incomplete
from mcda.spokes.fit.mixture import Mixture, Sums, weigh


class Model(NamedTuple):
    """Everything that a worker needs to tally a block.

    Attributes
    ----------
    mixture : Mixture
        Tapered, in bands of radius.
    ellipses : Mixture
        The same spokes whatever the radius, for the incomplete rows, whose radius is unknown.
    cores : (2, k) array
        The least cosine in each spoke's core, and its median radius in the mixture's unit.
    """

    mixture: Mixture
    ellipses: Mixture
    clumps: Sequence[Clump] = ()
    cores: Floats | None = None

    def about(self, center: Floats) -> Model:
        mixture, ellipses = (replace(each, center=center) for each in self[:2])
        return self._replace(mixture=mixture, ellipses=ellipses)


class Tally(NamedTuple):
    """The sums of the complete and of the incomplete rows, each clump's count, and `count_gaps`."""

    sums: Sums
    incomplete: Sums
    clutter: Indices
    gaps: Indices

    def plus(self, other: Tally) -> Tally:
        return Tally(
            self.sums.plus(other.sums),
            self.incomplete.plus(other.incomplete),
            self.clutter + other.clutter,
            self.gaps + other.gaps,
        )


def tally(model: Model, block: Block, shares: Floats | None = None) -> Tally:
    """Sum over one block. If `shares` (k, N) is given, it receives the points' in the spokes."""
    points = block.points
    skip, clutter = np.zeros(len(points), bool), np.zeros(len(model.clumps), np.int64)
    if block.weights is not None:
        skip = block.weights == 0
    if model.clumps:
        labels = clump_labels(points, model.clumps)
        clutter = np.bincount(labels[(labels >= 0) & ~skip], minlength=len(model.clumps))
        skip |= labels >= 0
    sums, n_odd = weigh(model.mixture, block, skip, model.cores, shares)
    if not n_odd:
        return Tally(sums, Sums.zeros(model.ellipses), clutter, np.zeros(2, np.int64))
    gaps = count_gaps(block)
    rows = np.isnan(points).any(axis=1) & ~skip
    incomplete = Incomplete(model.ellipses, points[rows])
    if shares is not None:
        shares[:, rows] = incomplete.shares[:, :-1].T
    return Tally(sums, incomplete.sums(block.take(rows).weights), clutter, gaps)


def count_gaps(block: Block) -> Indices:
    """Count the rows with some, and with all, of their values missing. Refuse infinity."""
    refuse_infinity(block)
    absent = np.isnan(block.points)
    n_empty = np.count_nonzero(absent.all(axis=1))
    return np.array([np.count_nonzero(absent.any(axis=1)) - n_empty, n_empty])


def count_cloud_gaps(cloud: Cloud) -> Indices:
    return cloud.reduce(count_gaps, add)


def shares_of(model: Model, points: Floats) -> Floats:
    """The (k, N) shares of points in the spokes. The rest of a point is background or clutter."""
    shares = np.zeros((len(model.mixture.directions), len(points)))
    tally(model, Block(points), shares)
    return shares
