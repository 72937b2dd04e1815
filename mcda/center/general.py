"""The point with the least sum of distances in any norm: the paper's equation 1."""

from collections.abc import Callable
from functools import partial
from operator import add

import numpy as np
lazy from scipy.optimize import minimize

from mcda.arrays import Floats
from mcda.center.geometric import find_median
from mcda.clouds import Block, Cloud, without_weightless
from mcda.errors import ParameterError, warn_unconverged
from mcda.norms import Norm, lengths

# A norm function has no gradient to call, so each pass evaluates it 2n times a point.
MAX_FUNCTION_FEATURES = 200
NUDGE = 1e-6
MAX_PASSES = 500


def norm_center(cloud: Cloud, norm: Norm, powered: bool) -> Floats:
    """Minimise the sum of the distances in `norm`, or of their p-th powers if `powered`.

    A missing entry adds nothing to its row's distance.
    """
    if callable(norm) and cloud.n_features > MAX_FUNCTION_FEATURES:
        raise ParameterError(
            f"A norm function for the centre takes at most {MAX_FUNCTION_FEATURES} dimensions,"
            f" not {cloud.n_features}; give p for an ℓp norm."
        )
    median = find_median(cloud)
    start, unit = median.center, median.scale
    if powered:  # The farthest point rules the sum, and its power must stay in range.
        unit = cloud.reduce(partial(_farthest, start), max) or unit
    summed: Callable[..., Floats] = _power_sums if powered else _norm_sums
    measure = partial(summed, start, unit, norm)

    def objective(shift: Floats) -> tuple[float, Floats]:
        sums = cloud.reduce(partial(measure, shift), add)
        sums = sums[:-1] / sums[-1]
        if not powered or not sums[0]:
            return sums[0], sums[1:]
        return np.log(sums[0]), sums[1:] / sums[0]

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxfun": MAX_PASSES, "maxls": 40}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    if found.status == 1:
        warn_unconverged("The centre", f"{found.nfev} passes")
    return start + unit * found.x


def _offsets(start: Floats, unit: float, shift: Floats, block: Block) -> Floats:
    offsets = (start - block.points) / unit + shift
    offsets[np.isnan(offsets)] = 0.0
    return offsets


def _farthest(start: Floats, block: Block) -> float:
    return np.abs(_offsets(start, 1.0, np.zeros(1), without_weightless(block))).max(initial=0.0)


def _power_sums(start: Floats, unit: float, p: float, shift: Floats, block: Block) -> Floats:
    """The sum of the p-th powers, its gradient, and the weight."""
    block = without_weightless(block)
    offsets = _offsets(start, unit, shift, block)
    slopes = np.copysign(np.abs(offsets) ** (p - 1), offsets)
    return _weighted_sums(block, np.einsum("ij,ij->i", slopes, offsets), p * slopes)


def _norm_sums(start: Floats, unit: float, norm: Norm, shift: Floats, block: Block) -> Floats:
    """The rise in the sum of the distances since `start`, its gradient, and the weight."""
    offsets = _offsets(start, unit, shift, block)
    distances = lengths(offsets, norm)
    rises = distances - lengths(_offsets(start, unit, np.zeros(1), block), norm)
    slopes = _gradients(offsets / np.where(distances > 0, distances, 1)[:, None], norm)
    slopes[np.isnan(block.points)] = 0.0
    # Rounding hides a far point's rise, which its slope gives instead.
    rises = np.where(distances > 1e5 * (1 + np.abs(shift).max()), slopes @ shift, rises)
    return _weighted_sums(block, rises, slopes)


def _weighted_sums(block: Block, heights: Floats, slopes: Floats) -> Floats:
    weights = np.ones(len(heights)) if block.weights is None else block.weights
    return np.hstack([(weights * heights).sum(), np.einsum("i,ij", weights, slopes), weights.sum()])


def _gradients(units: Floats, norm: Norm) -> Floats:
    """The gradient of `norm` at each row, which has length 1 or 0."""
    if callable(norm):
        nudges = np.eye(units.shape[1]) * NUDGE * np.abs(units).max(initial=1e-100)
        rises = [lengths(units + nudge, norm) - lengths(units - nudge, norm) for nudge in nudges]
        return np.transpose(rises) / (2 * nudges[0, 0])
    slopes = np.sign(units) * np.abs(units) ** (norm - 1)
    return (
        slopes / np.maximum(np.abs(slopes).sum(1, keepdims=True), 1) if norm == np.inf else slopes
    )
