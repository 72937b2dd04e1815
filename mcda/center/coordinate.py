"""The median of each column, which minimises the sum of ℓ1 distances."""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.center.entries import over_reals, refuse_empty_columns, refuse_infinity
from mcda.clouds import Block, Cloud, MemoryCloud, draw_sample
from mcda.threads import thread_map

SAMPLE_VALUES = 1 << 21
SORTED_VALUES = 1 << 19
HISTOGRAM_BINS = 1 << 15
# Sums of weights that differ by less than this share of the total are equal but for rounding.
TIE = 1e-13


class _Histogram(NamedTuple):
    """Each column's bins, with one more at each end for the values outside its bracket."""

    counts: Floats
    least: Floats
    greatest: Floats


def coordinate_median(cloud: Cloud) -> NDArray[Any]:
    """The exact weighted median of each column, leaving out missing values.

    A chunked cloud is read three or four times, in memory that does not grow with its rows.
    """
    return over_reals(_real_median, cloud)


def column_medians(points: Floats) -> Floats:
    """The median of each column's values other than NaN; NaN where there are none."""
    return _middle(_sorted_columns(points))


def _real_median(cloud: Cloud) -> Floats:
    if isinstance(cloud, MemoryCloud) and cloud.block.weights is None:
        medians = _in_memory(cloud)
    else:
        medians = _by_histograms(cloud)
    refuse_empty_columns(~np.isnan(medians))
    return medians


def _in_memory(cloud: MemoryCloud) -> Floats:
    width = max(1, SORTED_VALUES // cloud.n_points)

    def medians(first: int) -> Floats:
        columns = _sorted_columns(cloud.points[:, first : first + width])
        if np.isinf(columns).any():
            refuse_infinity(Block(cloud.points, 0))
        return _middle(columns)

    return np.concatenate(list(thread_map(medians, range(0, cloud.n_features, width))))


def _sorted_columns(points: NDArray[Any]) -> Floats:
    columns = np.array(points.T, np.float64, order="C")
    columns.sort()
    return columns


def _middle(columns: Floats) -> Floats:
    counts = np.count_nonzero(columns == columns, axis=1)
    rows = np.arange(len(columns))
    return _halfway(columns[rows, (counts - 1) // 2], columns[rows, counts // 2])


def _halfway(lower: Floats, upper: Floats) -> Floats:
    return np.where(lower == upper, lower, 0.5 * lower + 0.5 * upper)


def _by_histograms(cloud: Cloud) -> Floats:
    """Narrow each column's bracket to the bin of its middle values, until they are known."""
    low, high = _likely_brackets(cloud)
    bins = max(4, HISTOGRAM_BINS // cloud.n_features)
    columns = np.arange(cloud.n_features)
    medians = np.full(cloud.n_features, np.nan)
    while True:
        counts, least, greatest = cloud.reduce(partial(_histogram, low, high, bins), _merge)
        ranks = counts.cumsum(axis=1)
        totals = ranks[:, -1:]
        refuse_empty_columns(totals[:, 0] > 0)
        first, second = ((ranks > totals * (0.5 + slack)).argmax(1) for slack in (-TIE, TIE))
        low, high = least[columns, second], greatest[columns, first]
        # Middle values in different bins are the greatest of one and the least of the other.
        known = low >= high
        medians[known] = _halfway(high, low)[known]
        if not np.isnan(medians).any():
            return medians


def _likely_brackets(cloud: Cloud) -> tuple[Floats, Floats]:
    """Four standard errors on each side of a sample's medians. A miss only costs a pass."""
    sample = draw_sample(cloud, max(3, SAMPLE_VALUES // cloud.n_features), seed=0)
    columns = _sorted_columns(sample)
    last = np.maximum(np.count_nonzero(columns == columns, axis=1) - 1, 0)
    margin = np.maximum(last / 2 - 2 * np.sqrt(last), 0).astype(np.int64)
    rows = np.arange(len(columns))
    return np.nan_to_num(columns[rows, margin]), np.nan_to_num(columns[rows, last - margin])


def _histogram(low: Floats, high: Floats, bins: int, block: Block) -> _Histogram:
    refuse_infinity(block)
    shape = len(low), bins + 2
    found = _Histogram(np.zeros(shape), np.full(shape, np.inf), np.full(shape, -np.inf))
    weights = np.ones(len(block.points)) if block.weights is None else block.weights
    _fill_bins(block.points, weights, low, high, *found)
    return found


def _merge(left: _Histogram, right: _Histogram) -> _Histogram:
    return _Histogram(
        left.counts + right.counts,
        np.minimum(left.least, right.least),
        np.maximum(left.greatest, right.greatest),
    )


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fill_bins(
    points: Floats,
    weights: Floats,
    low: Floats,
    high: Floats,
    counts: Floats,
    least: Floats,
    greatest: Floats,
) -> None:
    bins = counts.shape[1] - 2
    for row in range(len(points)):
        for column in range(len(low)):
            value = points[row, column]
            if value != value or not weights[row]:
                continue
            slot = bins * (value >= high[column]) + (value > high[column])
            if (low[column] <= value) & (value < high[column]):
                span = 0.5 * high[column] - 0.5 * low[column]
                share = (0.5 * value - 0.5 * low[column]) / span if span > 0 else 0.0
                slot = 1 + min(int(share * bins), bins - 1)
            counts[column, slot] += weights[row]
            least[column, slot] = min(least[column, slot], value)
            greatest[column, slot] = max(greatest[column, slot], value)
