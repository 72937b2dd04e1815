"""The geometric median: the point with the least sum of Euclidean distances to the others."""

from functools import partial
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.center.coordinate import column_medians, coordinate_median
from mcda.center.descent import ROUNDING, Probe, descend
from mcda.center.entries import (
    infinite_row_error,
    no_weight_error,
    over_reals,
    refuse_empty_columns,
)
from mcda.center.pull import Pull, RowFilter, add_pulls, measure_pull
from mcda.center.sums import COINCIDENT, EMPTY, HEAVIEST, INCOMPLETE, INFINITE_ROW, WEIGHT
from mcda.clouds import (
    Block,
    Cloud,
    MemoryCloud,
    Reduction,
    as_cloud,
    draw_block,
    without_weightless,
)
from mcda.clouds.sample import by_weight
from mcda.errors import ParameterError

TOLERANCE = 1e-7
# The Hessian costs n²/2 products a point. It is worth more where a pass must read the points.
NEWTON_FEATURES_IN_MEMORY, NEWTON_FEATURES_CHUNKED = 16, 128
SAMPLE_VALUES = 1 << 21
# Evenly spaced rows are the quickest to gather. A prime rarely falls in step with their order,
# and a poor sample only costs a pass.
SAMPLE_STRIDE = 37
GUESS_ROWS = 255
LEAST_SAMPLED_VALUES = 1 << 17


def geometric_median(X: Any, sample_weight: Any = None, *, tol: float = TOLERANCE) -> NDArray[Any]:
    """Find the point with the least sum of Euclidean distances to the rows of `X`.

    Parameters
    ----------
    X : (N, n) NumPy, Dask or Zarr array, or DataFrame
        Real or complex. NaN marks a missing entry: a row's distance is taken over the entries
        that it has. Chunked input is never loaded whole.
    sample_weight : (N,) array of any of those kinds, optional
        Each row's distance counts this many times.
    tol : float
        The error allowed, as a share of the median distance from the result.

    Returns
    -------
    (n,) array

    Raises
    ------
    DataError
        If `X` is empty, holds an infinity, or has a column with no values.

    Warns
    -----
    ConvergenceWarning
        If the steps run out first.
    """
    if not 0 < tol < 1:
        raise ParameterError(f"tol={tol!r} is out of range; give a number between 0 and 1.")
    return over_reals(lambda cloud: find_median(cloud, tol).center, as_cloud(X, sample_weight))


class MedianSearch:
    """The search for a real cloud's geometric median, one pass at a time.

    Parameters
    ----------
    start, scale
        A first guess and the rough distance of the points from it, as `sample_median` gives.
    keep
        Gives the mask of a block's rows that count; it must pickle.

    Attributes
    ----------
    center : (n,) array
        Where the next pass measures; the median once `done`.
    n_incomplete, n_empty : int
        The kept rows with some, and with all, of their entries missing.
    """

    def __init__(
        self,
        cloud: Cloud,
        start: Floats,
        scale: float,
        keep: RowFilter | None = None,
        tol: float = TOLERANCE,
    ) -> None:
        in_memory = isinstance(cloud, MemoryCloud)
        limit = NEWTON_FEATURES_IN_MEMORY if in_memory else NEWTON_FEATURES_CHUNKED
        self._cloud, self._keep = cloud, keep
        self.scale = float(np.clip(scale or 1.0, 1e-307, 1e307))
        self._descent = descend(
            np.array(start, np.float64), self.scale, tol, cloud.n_features <= limit
        )
        self.center, self._blur, self._axis = next(self._descent)
        self.done = False
        self.passes = self.n_incomplete = self.n_empty = 0

    def finish(self) -> Floats:
        """Make the remaining passes, and give the median."""
        while not self.done:
            self.advance(self._cloud.reduce(*self.reduction()))
        return self.center

    def reduction(self) -> Reduction:
        """The next pass, which other jobs may share."""
        kernel = partial(measure_pull, self.center, self._blur, self._axis, self.scale, self._keep)
        return Reduction(kernel, add_pulls)

    def advance(self, pull: Pull) -> None:
        """Move on from the result of that pass."""
        self.passes += 1
        pull = pull.normalized()
        if self.passes == 1:
            self._inspect(pull)
            probe = Probe(self.center, pull, self._axis)
            if self._keep is None and _is_on_one_line(self._cloud, probe, self.scale):
                # Every point between the two middle ones is a median: take the usual one.
                self.center, self.done = coordinate_median(self._cloud), True
                return
        try:
            self.center, self._blur, self._axis = self._descent.send(pull)
        except StopIteration as finished:
            self.center, self.done = finished.value.copy(), True

    def _inspect(self, pull: Pull) -> None:
        if pull.totals[INFINITE_ROW] < np.inf:
            raise infinite_row_error(int(pull.totals[INFINITE_ROW]))
        self.n_incomplete, self.n_empty = int(pull.totals[INCOMPLETE]), int(pull.totals[EMPTY])
        if not pull.totals[HEAVIEST]:
            raise no_weight_error()
        if not pull.totals[WEIGHT] and not pull.totals[COINCIDENT]:
            refuse_empty_columns(pull.weights > 0)


def find_median(cloud: Cloud, tol: float = TOLERANCE) -> MedianSearch:
    """Run a real cloud's search to its end, from the median of a sample."""
    rows = max(3, SAMPLE_VALUES // cloud.n_features)
    if not isinstance(cloud, MemoryCloud):
        sample = draw_block(cloud, rows, seed=0)
        start = sample_median(sample.points, tol, sample.weights)
    elif cloud.n_points * cloud.n_features > LEAST_SAMPLED_VALUES and cloud.n_points > 4096:
        stride = SAMPLE_STRIDE * -(-cloud.n_points // (SAMPLE_STRIDE * rows))
        sample = cloud.block.take(slice(None, None, stride))
        weights = None if sample.weights is None else sample.weights.copy()
        start = sample_median(np.array(sample.points, np.float64, order="C"), 1e-3, weights)
    else:
        start = _guess(cloud.points, cloud.block.weights)
    search = MedianSearch(cloud, *start, tol=tol)
    search.finish()
    return search


def sample_median(
    sample: Floats, tol: float = TOLERANCE, weights: Floats | None = None
) -> tuple[Floats, float]:
    """Give the median of a sample and its scale, to start a search of the whole cloud.

    Infinities and empty columns are passed over: the search reports them by their true place.
    """
    if weights is not None and not weights.any():
        weights = None
    if not np.isfinite(sample).all():
        sample = np.where(np.isinf(sample), np.nan, sample)
        counted = sample if weights is None else sample[weights > 0]
        sample[:, np.isnan(counted).all(axis=0)] = 0.0
    search = find_median(MemoryCloud(sample, 0, weights), tol)
    return search.center, search.scale


def _guess(points: NDArray[Any], weights: Floats | None) -> tuple[Floats, float]:
    """The column medians of a few rows, and the rough distance of those rows from them."""
    rows = min(GUESS_ROWS, max(3, SAMPLE_VALUES // points.shape[1]))
    chosen = slice(None, None, -(-len(points) // rows))
    few = np.array(points[chosen if weights is None else by_weight(weights, rows)], np.float64)
    few[np.isinf(few)] = np.nan
    start = column_medians(few)
    if (unseen := np.isnan(start)).any():
        known = np.asarray(points[:, unseen], np.float64)
        start[unseen] = np.nan_to_num(column_medians(known), posinf=0, neginf=0)
    few *= 0.5
    few -= 0.5 * start
    spans = np.sort(np.fmax.reduce(np.abs(few, out=few), axis=1))
    spans = spans[spans > 0]
    return start, 2 * float(spans[(len(spans) - 1) // 2] if len(spans) else np.abs(start).max())


def _is_on_one_line(cloud: Cloud, probe: Probe, unit: float) -> bool:
    """Whether the points lie on a line through the probe, where the descent has no curvature."""
    # On a line of unweighted rows, the force is the difference of two counts.
    whole = abs(probe.strength - round(probe.strength)) <= 100 * ROUNDING * probe.count
    if probe.count == cloud.n_points and not whole:
        return False
    if probe.incomplete or probe.strength < probe.coincident - 100 * ROUNDING * probe.count:
        return False
    if probe.clearance == np.inf:
        return False
    if probe.axis is None and probe.curvatures()[0][0] > 100 * ROUNDING * probe.weight:
        return False
    axis = (probe.pull.nearest - probe.point) / unit / probe.clearance
    return cloud.reduce(partial(_lies_along, probe.point, axis), and_)


def _lies_along(point: Floats, axis: Floats, block: Block) -> bool:
    if len(block.points) > 8 and not _lies_along(point, axis, block.take(slice(8))):
        return False
    offsets = 0.5 * without_weightless(block).points - 0.5 * point
    along = np.einsum("ij,j", offsets, axis)
    offsets -= np.outer(along, axis)
    return not np.any(np.abs(offsets).max(axis=1) > 1e-9 * np.abs(along))
