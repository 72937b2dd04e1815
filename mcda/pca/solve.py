"""Run the L1-PCA solver that is asked for, or choose one by the size of the problem."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcda.clouds import Cloud, MemoryCloud, is_chunked
from mcda.errors import ParameterError
from mcda.pca.basis import Basis, Solution, polar, rescale
from mcda.pca.bit_flipping import flip_bits
from mcda.pca.coordinate_ascent import ascend
from mcda.pca.exact import ExactProblem
from mcda.pca.fixed_point import iterate, solve_greedily
from mcda.pca.limits import MAX_SECONDS, load_offsets, require_memory, require_time
from mcda.pca.selection import SearchTooLong
from mcda.pca.spectrum import bound_objective, find_spectrum
from mcda.threads import thread_map

EXACT_SOLVERS = ("polynomial", "exhaustive")
STREAMING_SOLVERS = ("auto", "fixed_point", "greedy")
COMPLEX_SOLVERS = ("auto", "fixed_point", "coordinate_ascent")
SOLVERS = (*STREAMING_SOLVERS, *EXACT_SOLVERS, "bit_flipping", "coordinate_ascent")

# `auto` spends about this long on each thing that it tries. Estimates come from sizes, never from
# a clock, so that the answer does not depend on the machine.
CHEAP_SECONDS = 2.0
MAX_STARTS = 24
# Random starts take this many steps, and only the best third go on.
TRIAL_STEPS = 50
# With this many columns a point, it pays to solve in the space that the points span.
WIDE = 2


class Answer(NamedTuple):
    """A solution, the solver that found it, and an objective that no solution can exceed."""

    solution: Solution
    solver: str
    upper_bound: float


def check_solver(solver: str, cloud: Cloud, count: int) -> None:
    """Refuse, before anything is read, a solver that cannot run on this cloud."""
    if cloud.is_complex and solver not in COMPLEX_SOLVERS:
        raise ParameterError(
            f"solver={solver!r} needs real points; use one of {COMPLEX_SOLVERS} for complex ones."
        )
    if solver == "coordinate_ascent" and count > 1:
        raise ParameterError(
            f"solver='coordinate_ascent' finds one component, not {count}; use 'fixed_point'."
        )
    if solver not in STREAMING_SOLVERS:
        require_memory(cloud, f"solver={solver!r}")


class Search:
    """The search for `count` components of a cloud about `center`."""

    def __init__(
        self, cloud: Cloud, center: NDArray[Any], count: int, max_steps: int, seed: int
    ) -> None:
        self.cloud, self.center, self.count, self.max_steps = cloud, center, count, max_steps
        self.spectrum = find_spectrum(cloud, center)
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._span = max(cloud.n_points, count)
        self._work = cloud.n_points * cloud.n_features * count

    def run(self, solver: str, n_starts: int | None, init: str) -> Answer:
        """Solve with `solver`, from `n_starts` starts if it is a local one."""
        if not is_chunked(self.cloud) and self.cloud.n_features > WIDE * self._span:
            return self._run_within_span(solver, n_starts, init)
        if solver == "auto":
            return self._choose(n_starts)
        if solver in EXACT_SOLVERS:
            require_time(
                self._exact.seconds(solver),
                f"solver={solver!r} for {self.count} component(s) of {self.cloud.n_points:,} "
                f"points of rank {self.spectrum.rank}",
                "use solver='auto', which gives a local optimum and a bound on the best",
            )
            return self._solve_exactly(solver, 2 * MAX_SECONDS)
        if solver == "greedy":
            return self._bounded(self._greedy(init), solver)
        starts = self._starts(n_starts or 1)
        if solver == "bit_flipping":
            require_time(
                sum(self._flipping_seconds()) * len(starts),
                f"solver='bit_flipping' on {self.cloud.n_points:,} points",
                "use solver='auto' or 'fixed_point'",
            )
            starts[0] = self._leading_axis_repeated()
        climb = {
            "bit_flipping": self._flip,
            "coordinate_ascent": self._ascend,
            "fixed_point": self._iterate,
        }[solver]
        return self._bounded(self._climb(climb, starts)[0], solver)

    def _run_within_span(self, solver: str, n_starts: int | None, init: str) -> Answer:
        axes = self.spectrum.leading(self._span)
        cloud = MemoryCloud(load_offsets(self.cloud, self.center) @ axes.conj())
        origin = np.zeros(self._span, self.center.dtype)
        search = Search(cloud, origin, self.count, self.max_steps, self._seed)
        answer = search.run(solver, n_starts, init)
        return answer._replace(
            solution=answer.solution._replace(basis=axes @ answer.solution.basis)
        )

    def _choose(self, n_starts: int | None) -> Answer:
        loadable = not is_chunked(self.cloud) and self._work <= 1 << 25
        if loadable and not self.cloud.is_complex:
            solver = min(EXACT_SOLVERS, key=self._exact.seconds)
            if self._exact.seconds(solver) <= CHEAP_SECONDS:
                with suppress(SearchTooLong):
                    return self._solve_exactly(solver, 2 * CHEAP_SECONDS)

        solutions = self._climb_from_many(n_starts)
        flips, opening = self._flipping_seconds()
        if self.cloud.is_complex or not loadable or flips > CHEAP_SECONDS:
            return self._bounded(solutions[0], "fixed_point")
        starts = [solution.basis for solution in solutions[: int(CHEAP_SECONDS / flips)]]
        if flips + opening <= CHEAP_SECONDS:
            starts.append(self._leading_axis_repeated())  # so as never to do worse than published
        return self._bounded(self._climb(self._flip, starts)[0], "bit_flipping")

    def _climb_from_many(self, n_starts: int | None) -> list[Solution]:
        """Fixed points from the leading axes, Kwak's answers and random starts, best first."""
        if n_starts is None:
            seconds = TRIAL_STEPS * self._work * (1e-8 if self.cloud.is_complex else 1e-9)
            affordable = int(np.clip(CHEAP_SECONDS / seconds, 1, MAX_STARTS))
            n_starts = 1 if is_chunked(self.cloud) else affordable
        leading, *random = self._starts(n_starts)
        starts = [leading]
        if self.count > 1 and not self.cloud.is_complex:
            starts.append(self._greedy("pca").basis)
        if n_starts > 1 and not self.cloud.is_complex:
            starts.append(self._greedy("longest").basis)
        trial = partial(iterate, self.cloud, self.center, max_steps=TRIAL_STEPS)
        starts += [solution.basis for solution in self._climb(trial, random)[: 1 + n_starts // 3]]
        return self._climb(self._iterate, starts)

    def _solve_exactly(self, solver: str, patience: float) -> Answer:
        known = self.spectrum.leading(self.count)
        if self.count > 1:
            known = self._climb(self._iterate, self._starts(4))[0].basis
        # Iterating from the optimum restores the digits that rounding to a grid took.
        solution = self._iterate(self._exact.solve(solver, known, patience))
        return Answer(solution._replace(converged=True), solver, solution.objective)

    def _bounded(self, solution: Solution, solver: str) -> Answer:
        bound = bound_objective(self.cloud, self.center, self.spectrum, self.count)
        is_reached = bound <= solution.objective * (1 + 1e-12)
        return Answer(solution, solver, solution.objective if is_reached else bound)

    def _starts(self, n_starts: int) -> list[Basis]:
        """The leading axes, then random bases."""
        shape = (n_starts - 1, self.cloud.n_features, self.count)
        draws: NDArray[Any] = self._random.standard_normal(shape)
        if self.cloud.is_complex:
            draws = draws + 1j * self._random.standard_normal(shape)
        return [self.spectrum.leading(self.count), *(polar(draw)[0] for draw in draws)]

    def _leading_axis_repeated(self) -> Basis:
        return np.tile(self.spectrum.leading(1), self.count)

    def _climb(self, climb: Callable[[Basis], Solution], starts: list[Basis]) -> list[Solution]:
        """The solution from each start, best first."""
        # A large cloud spreads each pass over the cores itself.
        apply = map if is_chunked(self.cloud) or self._work > 1 << 21 else thread_map
        return sorted(apply(climb, starts), key=lambda solution: -solution.objective)

    def _iterate(self, start: Basis) -> Solution:
        return iterate(self.cloud, self.center, start, self.max_steps)

    def _greedy(self, init: str) -> Solution:
        return solve_greedily(
            self.cloud, self.center, self.spectrum, self.count, self.max_steps, init
        )

    def _flip(self, start: Basis) -> Solution:
        return self._on_loaded(partial(flip_bits, directions=start))

    def _ascend(self, start: Basis) -> Solution:
        return self._on_loaded(partial(ascend, start=start, max_sweeps=self.max_steps))

    def _on_loaded(self, solver: Callable[[NDArray[Any]], Solution]) -> Solution:
        points, unit = self._loaded
        solution = solver(points)
        return solution._replace(sums=solution.sums * unit)

    def _flipping_seconds(self) -> tuple[float, float]:
        """Roughly what one run's flips cost, and what the published start adds to that."""
        # Measured: a third of the bits flip, or a tenth for one component, at a pass each.
        bits, count = self.cloud.n_points * self.count, self.count
        flips = bits / (3 if count > 1 else 10)
        # Until the sums have full rank the bounds are loose, and every flip's norm is taken.
        loose = bits * count**2 * 5e-9 * (10 + self.cloud.n_features)
        flip = 5e-5 + 3e-9 * bits + 2e-10 * self._work + loose * (count > self.spectrum.rank)
        return flips * flip, 3 * (count - 1) * loose

    @cached_property
    def _loaded(self) -> tuple[NDArray[Any], float]:
        return rescale(load_offsets(self.cloud, self.center))

    @cached_property
    def _exact(self) -> ExactProblem:
        return ExactProblem(self._loaded[0], self.spectrum, self.count)
