"""Assign points to the spokes that were found, and complete the rows that lack values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices, Mask
from mcda.spokes.detect.clutter import clump_labels
from mcda.spokes.fit.density import RadialLaw, log_density
from mcda.spokes.fit.missing import Incomplete, completed
from mcda.spokes.fit.tally import Model, shares_of
from mcda.spokes.subspace import Subspace

PRODUCTS_AT_ONCE, DENSITIES_AT_ONCE = 1 << 20, 1 << 15


class LikeliestSpoke(NamedTuple):
    """The default method's rule. `order` lists the spokes as they are reported.

    The mixture's come first, then those whose (r, N) probabilities `rare` gives. These hold too few
    of the points to matter to the density.
    """

    model: Model
    order: Indices
    law: RadialLaw
    subspace: Subspace | None = None
    rare: Callable[[Floats], Floats] | None = None

    def label(self, points: Floats) -> Indices:
        """Give each point's spoke, or -1 if it is clutter or is likelier to be background."""
        shares = self._shares(points)
        return np.vstack([1 - shares.sum(axis=0), shares]).argmax(axis=0) - 1

    def probabilities(self, points: Floats) -> Floats:
        """Give each point's probability of being in each spoke and, last, in none."""
        shares = self._shares(points)
        return np.column_stack([shares.T, np.maximum(1 - shares.sum(axis=0), 0)])

    def log_density(self, points: Floats) -> Floats:
        """Give each point's log density, within the subspace if there is one; NaN for empty rows.

        Missing entries are drawn from the model.
        """
        inside = self._inside(points)
        filled = completed(self.model.ellipses, inside, seed=0)
        parts = np.array_split(filled, 1 + len(filled) // DENSITIES_AT_ONCE)
        logs = np.concatenate([log_density(self.model.mixture, self.law, part) for part in parts])
        return np.where(np.isnan(inside).all(axis=1), np.nan, logs)

    def is_clutter(self, points: Floats) -> Mask:
        return clump_labels(self._inside(points), self.model.clumps) >= 0

    def complete(self, points: Floats) -> Floats:
        """Put missing entries at their expected values."""
        if not (rows := np.isnan(points).any(axis=1)).any():
            return points
        points = points.copy()
        if self.subspace is None:
            points[rows] = Incomplete(self.model.ellipses, points[rows]).expected()
        else:
            origin, basis = self.subspace
            guesses = origin + np.nan_to_num(self._inside(points[rows])) @ basis
            points[rows] = np.where(np.isnan(points[rows]), guesses, points[rows])
        return points

    def _shares(self, points: Floats) -> Floats:
        shares = shares_of(self.model, inside := self._inside(points))
        if self.rare:
            rare = self.rare(inside)
            shares = np.vstack([shares * (1 - rare.sum(axis=0)), rare])
        return shares[self.order]

    def _inside(self, points: Floats) -> Floats:
        points = np.ascontiguousarray(points, np.float64)
        return points if self.subspace is None else self.subspace.project(points)


class NearestSpoke(NamedTuple):
    """The rule for the published methods, which have no model of the points."""

    center: Floats
    directions: Floats

    def label(self, points: Floats) -> Indices:
        """Give the spoke at the least angle from each point, or -1 if none is within 90°."""
        axes = np.vstack([np.zeros(len(self.center)), self.directions]).T
        parts = np.array_split(points, 1 + len(points) * axes.shape[1] // PRODUCTS_AT_ONCE)
        labels = [((self.complete(part) - self.center) @ axes).argmax(axis=1) for part in parts]
        return np.concatenate(labels) - 1

    def probabilities(self, points: Floats) -> Floats:
        """Certainty for the spoke that `label` gives, or in the last column for none."""
        return np.eye(len(self.directions) + 1)[self.label(points)]

    def is_clutter(self, points: Floats) -> Mask:
        return np.zeros(len(points), bool)

    def complete(self, points: Floats) -> Floats:
        return np.where(np.isnan(points), self.center, points)


Classifier = LikeliestSpoke | NearestSpoke
