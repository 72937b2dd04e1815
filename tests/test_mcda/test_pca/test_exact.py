from itertools import product
from math import comb

import numpy as np
import pytest

from mcda import L1PCA
from mcda.clouds import MemoryCloud
from mcda.errors import ParameterError
from mcda.pca.basis import rescale
from mcda.pca.exact import ExactProblem
from mcda.pca.polynomial import cell_sums
from mcda.pca.selection import SearchTooLong, snap
from mcda.pca.spectrum import find_spectrum
from tests.degenerate import KINDS, draw_exact_problem
from tests.naive_pca import brute_force


def exact_objective(X, count, solver, patience=60):
    """The exact search alone, with no local method to make up for a pattern that it misses."""
    spectrum = find_spectrum(MemoryCloud(X), np.zeros(X.shape[1]))
    problem = ExactProblem(rescale(X)[0], spectrum, count)
    basis = problem.solve(solver, np.eye(X.shape[1], count), patience)
    np.testing.assert_allclose(basis.T @ basis, np.eye(count), atol=1e-12)
    return np.abs(X @ basis).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_polynomial_equals_exhaustive(kind):
    for seed in range(60):
        X, count = draw_exact_problem(kind, seed)
        expected = exact_objective(X, count, "exhaustive")
        assert exact_objective(X, count, "polynomial") == pytest.approx(expected, 1e-11, 0), seed
        if len(X) * count <= 12:
            assert brute_force(X, count) == pytest.approx(expected, 1e-11, 0), seed


@pytest.mark.parametrize("rank", [2, 3, 4, 5])
def test_general_position_has_the_published_number_of_cells(rank):
    points = snap(np.random.default_rng(rank).standard_normal((12, rank)))
    cells = {tuple(row) for row in np.abs(cell_sums(points, points, longest_only=False))}
    assert len(cells) == sum(comb(11, free) for free in range(rank))


def test_a_large_lattice_is_solved_through_its_few_directions():
    cube = np.array(list(product((-1.0, 0.0, 1.0), repeat=3)))
    model = L1PCA(2, "polynomial", None).fit(np.tile(cube, (2000, 1)))
    assert model.objective_ == pytest.approx(2000 * exact_objective(cube[:13], 2, "exhaustive") * 2)


@pytest.mark.parametrize(("shape", "count"), [((20_000, 2), 1), ((300, 3), 1), ((60, 3), 2)])
def test_no_direction_beats_the_optimum(shape, count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape).round(1)
    exact = L1PCA(count, "polynomial", None).fit(X)
    local = L1PCA(count, "fixed_point", None, n_init=100).fit(X)
    assert exact.certified_ and exact.upper_bound_ == exact.objective_
    assert local.objective_ * (1 - 1e-12) <= exact.objective_ <= local.upper_bound_


@pytest.mark.parametrize(
    ("solver", "shape", "count"),
    [
        ("exhaustive", (60, 3), 1),
        ("exhaustive", (25, 8), 3),
        ("exhaustive", (5000, 3), 1),
        ("polynomial", (2000, 8), 1),
        ("polynomial", (500, 4), 3),
        ("polynomial", (300, 100), 2),
    ],
)
def test_hopeless_requests_are_refused(solver, shape, count):
    X = np.random.default_rng(0).standard_normal(shape)
    with pytest.raises(ParameterError, match=f"{shape[0]:,} points of rank {shape[1]}.*'auto'"):
        L1PCA(count, solver).fit(X)


def test_a_search_that_outruns_its_estimate_is_not_passed_off_as_exact():
    X = np.random.default_rng(0).standard_normal((30, 3))
    with pytest.raises(SearchTooLong):
        exact_objective(X, 2, "polynomial", patience=1e-5)
