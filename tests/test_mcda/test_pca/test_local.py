import dask.array as da
import numpy as np
import pytest
import zarr
from sklearn.exceptions import ConvergenceWarning

from mcda import L1PCA
from mcda.clouds import MemoryCloud
from mcda.errors import DataError
from mcda.pca.fixed_point import iterate
from mcda.threads import limit_threads
from tests import naive_pca
from tests.degenerate import KINDS

LOCAL_SOLVERS = ["bit_flipping", "greedy", "fixed_point", "coordinate_ascent"]


def stretched(n_points, n_features, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_t(3, (n_points, n_features)) @ rng.standard_normal((n_features,) * 2)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_bit_flipping_takes_the_published_path(count):
    for seed in range(4):
        X = stretched(50, 5, seed)
        found = L1PCA(count, "bit_flipping", None).fit(X).objective_
        assert found == pytest.approx(naive_pca.bit_flipping(X, count), rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", LOCAL_SOLVERS)
def test_local_answers_and_their_bounds_enclose_the_optimum(solver, kind):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = KINDS[kind](rng, rng.integers(1, 8), 3)
        count = 1 if solver == "coordinate_ascent" else rng.integers(1, 4)
        model = L1PCA(count, solver, None, n_init=2).fit(X)
        best = L1PCA(count, "exhaustive", None).fit(X).objective_
        assert model.objective_ * (1 - 1e-11) <= best <= model.upper_bound_ * (1 + 1e-11)
        assert model.objective_ == pytest.approx(np.abs(model.transform(X)).sum(), 1e-11, 0)
        products = model.components_ @ model.components_.T
        np.testing.assert_allclose(products, np.eye(count), atol=1e-12)


@pytest.mark.parametrize("solver", LOCAL_SOLVERS)
def test_points_orthogonal_to_the_start_do_not_hold_it(solver):
    cross = np.array([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    assert L1PCA(1, solver, None).fit(cross).objective_ == pytest.approx(np.hypot(4, 2))


@pytest.mark.parametrize("solver", ["bit_flipping", "fixed_point"])
def test_restarts_find_more(solver):
    X = np.random.default_rng(3).standard_normal((60, 8))
    once, often = (L1PCA(2, solver, n_init=n_init).fit(X) for n_init in (1, 20))
    assert often.objective_ > once.objective_ * 1.0001


def test_auto_is_at_least_as_good_as_each_local_solver():
    for seed in range(5):
        X = stretched(150, 9, seed)
        model = L1PCA(3).fit(X)
        assert not model.certified_
        for solver in LOCAL_SOLVERS[:3]:
            assert model.objective_ >= L1PCA(3, solver).fit(X).objective_ * (1 - 1e-12)


def test_a_bound_that_is_met_certifies_a_local_answer():
    line = np.outer(np.arange(-5.0, 9), [1, 2, 2])
    assert L1PCA(1, "fixed_point", None).fit(line).certified_


def test_a_creeping_climb_takes_the_plain_steps_in_few_passes():
    class Counting(MemoryCloud):
        passes = 0

        def reduce(self, kernel, merge):
            self.passes += 1
            return super().reduce(kernel, merge)

    X = np.random.default_rng(0).standard_normal((100_000, 3))
    cloud, basis = Counting(X), np.eye(3, 2)
    solution = iterate(cloud, np.zeros(3), basis, 10_000)
    for _ in range(solution.n_steps):
        left, _, right = np.linalg.svd(X.T @ np.sign(X @ basis), full_matrices=False)
        basis = left @ right
    np.testing.assert_allclose(solution.basis, basis, atol=1e-12)
    assert cloud.passes < solution.n_steps / 3


@pytest.mark.parametrize("solver", ["fixed_point", "greedy"])
def test_chunked_arrays_give_the_answer_in_memory(solver, tmp_path):
    X = stretched(60_000, 3) + 1e5
    expected = L1PCA(2, solver).fit(X)
    stored = zarr.create_array(tmp_path / "points.zarr", data=X, chunks=(7000, 2))
    for chunked in (stored, da.from_array(X, chunks=((25_000, 0, 35_000), 3))):
        model = L1PCA(2, solver).fit(chunked)
        np.testing.assert_allclose(model.components_, expected.components_, atol=1e-7)
        assert model.upper_bound_ == pytest.approx(expected.upper_bound_, rel=1e-7)


def test_threads_do_not_change_the_bits():
    X = stretched(400, 6)
    with limit_threads(1):
        alone = L1PCA(2).fit(X)
    with limit_threads(3):
        np.testing.assert_array_equal(L1PCA(2).fit(X).components_, alone.components_)


def test_an_unfinished_climb_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        L1PCA(2, "fixed_point", max_iter=2).fit(stretched(500, 5))


@pytest.mark.parametrize(
    ("solver", "count"), [("auto", 1), ("auto", 2), ("fixed_point", 2), ("coordinate_ascent", 1)]
)
def test_complex_components_are_stationary_and_span_the_signal(solver, count):
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((count, 8)).view(complex)
    X = rng.standard_normal((80, 2 * count)).view(complex) @ mixing + (3 - 2j)
    model = L1PCA(count, solver).fit(X)
    scores = model.transform(X)
    np.testing.assert_allclose(model.inverse_transform(scores), X, atol=1e-6)
    assert model.objective_ == pytest.approx(np.abs(scores).sum())
    assert model.objective_ <= model.upper_bound_
    pull = (X - model.center_).T @ np.sign(scores.conj())
    assert np.linalg.norm(pull, "nuc") == pytest.approx(model.objective_, rel=1e-12)


def test_complex_dask_arrays_give_the_answer_in_memory():
    X = stretched(300, 6).view(complex)
    expected = L1PCA(1, "fixed_point").fit(X)
    model = L1PCA(1).fit(da.from_array(X, chunks=(110, 3)))
    np.testing.assert_allclose(model.components_, expected.components_, atol=1e-6)


@pytest.mark.parametrize(
    ("solver", "kind"),
    [*((solver, float) for solver in ("auto", *LOCAL_SOLVERS[:3])), ("fixed_point", complex)],
)
def test_many_columns_give_the_answer_of_the_points_span(solver, kind):
    X = stretched(9, 6).view(kind)
    turn = np.linalg.qr(stretched(80, 6, seed=1).view(kind))[0].T
    expected, model = L1PCA(2, solver, None).fit(X), L1PCA(2, solver, None).fit(X @ turn)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-10)
    assert np.abs(model.transform(X @ turn)).sum() == pytest.approx(model.objective_, rel=1e-10)


def test_sums_that_would_overflow_are_refused():
    with pytest.raises(DataError, match="overflow"):
        L1PCA().fit(2e307 * np.random.default_rng(0).standard_normal((100, 3)))
