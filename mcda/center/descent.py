"""Where to measure next: the descent to the geometric median, apart from reading the points.

Weiszfeld's step, the force over Σ 1/d, is safe but slow on long clouds. It is corrected by the
curvature: exactly (Newton) in few dimensions, and from the last few steps (L-BFGS) in many. A
search along the step guards both. On a data point the force is reduced as by Vardi and Zhang.

At most one axis has under half the curvature that Weiszfeld assumes. A small force can hide a large
error along it, so in many dimensions each pass also makes one power iteration towards that axis.
"""

from collections import deque
from collections.abc import Generator

import numpy as np

from mcda.arrays import Floats
from mcda.center.pull import Pull
from mcda.center.sums import COINCIDENT, DISTANCE, INCOMPLETE, MASS, NEAREST, WEIGHT
from mcda.errors import warn_unconverged

REMEMBERED_STEPS = 5
MAX_STEPS = 200
MAX_TRIALS = 60
# Relative sizes below which a sum is rounding error.
ROUNDING = 1e-14
# Incomplete rows crease the objective along whole planes. The creases are rounded, ever less.
BLURS = (1e-3, 1e-5, 1e-7, 1e-9)


class Probe:
    """The sum of distances near `point`, as one pass measured it."""

    def __init__(self, point: Floats, pull: Pull, axis: Floats | None = None) -> None:
        totals = pull.totals.tolist()
        self.axis = axis
        self.point, self.pull, self.height = point, pull, totals[DISTANCE]
        self.coincident, self.incomplete = totals[COINCIDENT], totals[INCOMPLETE]
        self.count = totals[MASS]
        self.clearance = totals[NEAREST]
        self.weight = totals[WEIGHT] + (pull.weights.max() if self.incomplete else 0)
        self.weights = totals[WEIGHT] + (pull.weights if self.incomplete else 0)
        self.strength = _length(pull.force)

    @property
    def is_lowest(self) -> bool:
        return self.strength <= self.coincident + ROUNDING * self.count

    @property
    def reach(self) -> float:
        """Half the harmonic mean of the distances, which is at most their median."""
        return 0.5 * (self.count - self.coincident) / self.weight

    def slope(self, step: Floats) -> float:
        along = -_dot(self.pull.force, step)
        return along + self.coincident * _length(step) if self.coincident else along

    def is_no_higher(self, other: Probe) -> bool:
        return self.height <= other.height * (1 + ROUNDING)

    def curvatures(self) -> tuple[Floats, Floats]:
        """The Hessian's eigenvalues, least first, and its eigenvectors."""
        hessian = -self.pull.moments
        hessian.flat[:: len(hessian) + 1] += self.weights
        return np.linalg.eigh(hessian, "L")


Request = tuple[Floats, float, Floats | None]
"""A point to measure at, the blur of incomplete rows, and the axis if not the whole Hessian."""


def descend(
    start: Floats, unit: float, tolerance: float, newton: bool
) -> Generator[Request, Pull, Floats]:
    """Yield each point to measure at, receive its `Pull`, and return the median."""
    for blur in BLURS:
        descent = _Descent(unit, tolerance, blur, None if newton else np.zeros(len(start)))
        here = yield from descent.measure(start)
        point = yield from descent.run(here)
        if not here.incomplete or (blur < BLURS[0] and descent.is_settled(here, point)):
            break
        start = point
    return point


class _Descent:
    """Steps are in multiples of `unit`; points are in the cloud's coordinates."""

    def __init__(self, unit: float, tolerance: float, blur: float, axis: Floats | None) -> None:
        self.unit, self.tolerance, self.blur, self.axis = unit, tolerance, blur, axis
        self.history: deque[tuple[Floats, Floats, float]] = deque(maxlen=REMEMBERED_STEPS)
        self.softest = 1.0
        self.corner: Probe | None = None

    def measure(self, point: Floats) -> Generator[Request, Pull, Probe]:
        probe = Probe(point, (yield point, self.blur, self.axis), self.axis)
        if self.axis is not None:
            pull = probe.pull
            for axis in (pull.moments, (pull.nearest - point) / self.unit, pull.force):
                if length := _length(axis):
                    self.axis = axis / length
                    break
        return probe

    def is_settled(self, here: Probe, point: Floats) -> bool:
        # The blur's bias shrinks a hundredfold or more at each stage.
        return _length((point - here.point) / self.unit) <= 10 * self.tolerance * here.reach

    def run(self, here: Probe) -> Generator[Request, Pull, Floats]:
        before = 0.0  # The last step's length, if it was taken whole.
        for _ in range(MAX_STEPS):
            if here.is_lowest:
                break
            step, error = self._propose(here, before)
            if error <= self.tolerance * here.reach:
                return here.point + self.unit * step
            there, whole = yield from self._search_along(here, step)
            if there.strength > 0.25 * here.strength or not whole:
                there = yield from self._try_nearest_row(there, _length(step))
            if there.is_lowest:
                return there.point
            if np.all(np.abs(there.point - here.point) <= np.spacing(np.abs(here.point))):
                break
            self._remember(here, there)
            here, before = there, _length(step) if whole and there is not self.corner else 0.0
        else:
            warn_unconverged("The geometric median", f"{MAX_STEPS} steps")
        return here.point

    def _propose(self, here: Probe, before: float) -> tuple[Floats, float]:
        """The next step, and a generous estimate of the error that is left after it."""
        force = here.pull.force
        if here.coincident:
            return force * ((1 - here.coincident / here.strength) / here.weight), np.inf
        if here.axis is not None:
            return self._quasi_newton(here, here.axis)
        values, vectors = here.curvatures()
        values = np.maximum(values, ROUNDING * here.weight)
        step = vectors @ (force @ vectors / values)
        length = _length(step)
        # The last step shows how well the Hessian predicts, but for a row that is very near.
        doubt = 4 * length / before if before else 4.0
        doubt += 4 * min(1.0, length / here.clearance) / (here.clearance * values[0])
        return step, length * min(doubt, 4.0)

    def _quasi_newton(self, here: Probe, axis: Floats) -> tuple[Floats, float]:
        weights = np.maximum(here.weights, ROUNDING * here.weight)
        known, softest = list(self.history), 0.0
        change = weights * axis - here.pull.moments
        if (product := _dot(axis, change)) > ROUNDING * here.weight:
            known.append((axis, change, product))
            softest = min(self.softest, product / _dot(axis, weights * axis))
        step, shares = here.pull.force.copy(), []
        for move, change, product in reversed(known):
            shares.append(_dot(move, step) / product)
            step -= shares[-1] * change
        step /= weights
        for (move, change, product), share in zip(known, reversed(shares), strict=True):
            step += (share - _dot(change, step) / product) * move
        if not softest:
            return step, np.inf
        return step, 2 * max(_length(step), _length(here.pull.force / weights) / softest)

    def _remember(self, here: Probe, there: Probe) -> None:
        if here.axis is None:
            return
        move, change = (there.point - here.point) / self.unit, here.pull.force - there.pull.force
        product = _dot(move, change)
        if here.coincident or there.coincident or product <= 0:
            self.history.clear()
            return
        self.history.append((move, change, product))
        self.softest = min(self.softest, product / _dot(move, move * there.weights))

    def _search_along(
        self, here: Probe, step: Floats
    ) -> Generator[Request, Pull, tuple[Probe, bool]]:
        """Go to where the slope has halved; tell whether that was the whole step.

        Slopes lead the search, as one far outlier drowns every difference in height.
        """
        first = here.slope(step)
        low, low_slope, lowest = 0.0, first, here
        high, high_slope = np.inf, 0.0
        length = _length(step)
        share = min(1.0, 4 * max(here.reach, 1.0) / length)
        for _ in range(MAX_TRIALS):
            there = yield from self.measure(here.point + (self.unit * share) * step)
            slope = there.slope(step)
            flat = abs(slope) <= -0.5 * first and (slope <= 0 or there.is_no_higher(here))
            if flat or there.is_lowest:
                return there, share == 1
            if slope < 0:
                low, low_slope, lowest = share, slope, there
            else:
                high, high_slope = share, slope
            if high == np.inf:
                share *= 4 if slope < 0.75 * first else first / (first - slope)
            elif high - low < 0.1 * low or high * length < ROUNDING * here.reach:
                break
            else:
                crossing = low_slope / (low_slope - high_slope) if low else 0.25
                share = low + (high - low) * min(max(crossing, 0.2), 0.8)
        return lowest, False

    def _try_nearest_row(self, here: Probe, length: float) -> Generator[Request, Pull, Probe]:
        """Progress is slow beside a data point, where the objective has a corner: stand on it."""
        if here.coincident or here.is_lowest or here.clearance > 4 * length:
            return here
        if self.corner is None or not np.array_equal(self.corner.point, here.pull.nearest):
            self.corner = yield from self.measure(here.pull.nearest)
        back = (here.point - self.corner.point) / self.unit
        # Where rounding hides the difference in height, the slopes at both ends decide.
        lower = self.corner.is_no_higher(here) and here.slope(back) > 0
        lower &= here.slope(back) + self.corner.slope(back) >= 0 or self.corner.height < here.height
        return self.corner if lower or self.corner.is_lowest else here


def _dot(left: Floats, right: Floats) -> float:
    # The bits of a long BLAS product depend on the number of its threads.
    return float(left @ right if len(left) < 1000 else np.einsum("i,i", left, right))


def _length(vector: Floats) -> float:
    return _dot(vector, vector) ** 0.5
