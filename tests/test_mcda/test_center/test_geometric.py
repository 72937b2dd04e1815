import json
import tracemalloc
from operator import add

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from mcda import geometric_median
from mcda.center import MedianSearch, descent, find_median, locate_center, sample_median
from mcda.center.pull import measure_pull
from mcda.clouds import Block, Reduction, as_cloud, draw_sample, reduce_together
from mcda.datasets import make_paper
from mcda.errors import DataError
from mcda.threads import limit_threads
from tests import naive


def error(X, center):
    """How far `center` is from the median, in median distances, by extended precision."""
    X = X.astype(np.longdouble)
    distances = np.sqrt(((X - center) ** 2).sum(axis=1))
    typical = np.median(distances)
    offsets = X - X[distances.argmin()]
    spans = np.sqrt((offsets**2).sum(axis=1))
    force = (offsets[spans > 0] / spans[spans > 0, None]).sum(axis=0)
    if np.sqrt(force @ force) <= np.sum(spans == 0):
        return distances.min() and distances.min() / typical
    units, weights = (X - center) / distances[:, None], typical / distances
    hessian = weights.sum() * np.eye(X.shape[1]) - (units.T * weights) @ units
    return np.linalg.norm(np.linalg.solve(hessian.astype(float), units.sum(axis=0).astype(float)))


def rows(X):
    return np.arange(len(X))[:, None]


SHAPES = {
    "gaussian": lambda X, rng: X,
    "cauchy": lambda X, rng: X / rng.standard_normal((len(X), 1)),
    "two clusters": lambda X, rng: X + 1000 * (rows(X) % 2),
    "thin": lambda X, rng: X[:, :1] + 1e-3 * X,
    "repeated point": lambda X, rng: np.where(rows(X) < rng.uniform(0.1, 0.6) * len(X), 0.3, X),
    "far outliers": lambda X, rng: np.where(rows(X) % 5, X, 1e200 * X),
    "two scales": lambda X, rng: np.where(rows(X) % 2, X, 1e-6 * X),
    "map coordinates": lambda X, rng: 10 * X + 6e6,
    "tiny": lambda X, rng: 1e-250 * X,
    "huge": lambda X, rng: 1e300 * X,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [2, 3, 20])
def test_is_within_tolerance(shape, n):
    rng = np.random.default_rng(n)
    for size in (3, 4, 5, 8, 21, 100, 1001) * 3:
        X = SHAPES[shape](rng.standard_normal((size, n)), rng)
        assert error(X, geometric_median(X)) < 1e-7


def test_agrees_with_plain_weiszfeld():
    X = make_paper(5, 4, "student", 0.1, n_points=300).points
    assert_allclose(geometric_median(X), naive.central_point(X), atol=1e-7)


@pytest.mark.parametrize("name", ["median_at_point", "median_offset", "median_two_clusters"])
def test_agrees_with_reference(shared, name):
    X = np.loadtxt(shared / "reference" / f"{name}.csv", delimiter=",", skiprows=1)
    known = json.loads((shared / "reference" / f"{name}.json").read_text())["geometric_median"]
    typical = np.median(np.linalg.norm(X - known["median"], axis=1))
    assert np.linalg.norm(geometric_median(X) - known["median"]) < 1e-7 * typical


@pytest.mark.parametrize("n", [1, 2, 3, 40])
@pytest.mark.parametrize("size", [1, 2, 7, 1000, 1001])
def test_points_on_a_line_give_the_ordinary_median(n, size):
    rng = np.random.default_rng(size)
    X = rng.exponential(size=(size, 1)) * rng.standard_normal(n) + 5
    assert_allclose(geometric_median(X), np.median(X, axis=0), atol=1e-9)
    assert_array_equal(geometric_median(np.tile(X[0], (size, 1))), X[0])


@pytest.mark.parametrize("n", [3, 30, 200])
def test_motion_order_chunks_and_threads_change_nothing(n):
    rng = np.random.default_rng(n)
    X = make_paper(n, 4, "student", 0.1, n_points=1_200_000 // n).points
    center = geometric_median(X)
    rotation = np.linalg.qr(rng.standard_normal((n, n)))[0]
    moved = geometric_median(3 * rng.permutation(X) @ rotation + 7)
    assert_allclose(moved, 3 * center @ rotation + 7, atol=1e-6)
    assert_allclose(geometric_median(da.from_array(X, (len(X) // 7, -1))), center, atol=1e-7)
    with limit_threads(1):
        assert_array_equal(geometric_median(np.asfortranarray(X)), center)


def test_complex_points_are_pairs_of_reals():
    X = np.random.default_rng(0).exponential(size=(200, 6))
    expected = geometric_median(X).view(complex)
    assert_allclose(geometric_median(np.asfortranarray(X.view(complex))), expected, atol=1e-7)
    assert_allclose(geometric_median(da.from_array(X.view(complex), 64)), expected, atol=1e-7)


@pytest.mark.parametrize("n", [2, 3, 10, 30])
def test_incomplete_rows_are_used_and_counted(n):
    rng = np.random.default_rng(n)
    X = rng.exponential(size=(300, n))
    X[rng.random(X.shape) < 0.25] = np.nan
    X[5] = np.nan
    search = find_median(as_cloud(X))
    missing = np.isnan(X).sum(axis=1)
    assert search.n_empty == np.sum(missing == n)
    assert search.n_incomplete == np.sum((missing > 0) & (missing < n))

    def total(center):
        return np.sqrt(np.nansum((X - center) ** 2, axis=1)).sum()

    nudges = 1e-5 * np.vstack([np.eye(n), -np.eye(n), rng.standard_normal((50, n))])
    assert total(search.center) < min(total(search.center + nudge) for nudge in nudges)
    assert_allclose(geometric_median(da.from_array(X, (70, -1))), search.center, atol=1e-6)


@pytest.mark.parametrize("n", [2, 3, 7])
def test_the_loops_for_few_and_for_many_dimensions_sum_alike(n):
    rng = np.random.default_rng(n)
    X, center, axis = rng.standard_normal((5000, n)), np.full(n, 0.1), np.eye(n)[0]
    X[1000:3000][rng.random((2000, n)) < 0.3] = np.nan
    X[[5, 1500]], X[2500, 0], X[4000, 0] = center, 1e200, -1e200
    few, many = (measure_pull(center, 1e-3, a, 2.0, None, Block(X, 0)) for a in (None, axis))
    for name in ("totals", "force", "weights", "nearest"):
        assert_allclose(getattr(few, name), getattr(many, name), rtol=1e-10)
    assert_allclose(few.moments[:, 0], many.moments, rtol=1e-10)


def test_no_row_need_be_complete():
    X = np.array([[1, np.nan], [2, np.nan], [9, np.nan], [np.nan, 4]])
    assert_allclose(geometric_median(X), [2, 4], atol=1e-7)


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: da.from_array(X, (9000, -1))])
@pytest.mark.parametrize("n", [3, 20])
def test_bad_values_are_named(wrap, n):
    X = np.random.default_rng(0).standard_normal((50_000, n))
    X[:, 1] = np.nan
    with pytest.raises(DataError, match="Column 1 "):
        geometric_median(wrap(X))
    X[31_234:, 2] = -np.inf
    with pytest.raises(DataError, match="Row 31234 "):
        geometric_median(wrap(X))
    with pytest.raises(DataError, match="Every value is missing"):
        geometric_median(wrap(np.full((4, n), np.nan)))


def is_near(block):
    return np.abs(block.points).max(axis=1) < 100


def test_a_sample_start_needs_two_passes_which_others_can_share():
    X = make_paper(3, 4, clutter=0.1, n_points=1_000_000).points
    cloud = as_cloud(da.from_array(X, (300_000, -1)))
    sample = draw_sample(cloud, 300_000, seed=0)
    search = MedianSearch(cloud, *sample_median(sample[np.abs(sample).max(axis=1) < 100]), is_near)
    for _ in range(2):
        counting = Reduction(lambda block: len(block.points), add)
        pull, count = reduce_together(cloud, [search.reduction(), counting])
        search.advance(pull)
        assert count == len(X)
    assert search.done
    assert error(X[np.abs(X).max(axis=1) < 100], search.center) < 1e-7


def test_many_dimensions_need_little_memory():
    X = np.random.default_rng(0).random((100, 200_000))
    geometric_median(X[:, :50])
    tracemalloc.start()
    center = geometric_median(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    X -= center
    assert np.linalg.norm(1 / np.linalg.norm(X, axis=1) @ X) < 1e-7 * len(X)


@pytest.mark.parametrize("shape", [*SHAPES, "line", "incomplete"])
@pytest.mark.parametrize("n", [2, 3, 20])
def test_whole_weights_are_repeated_rows_at_any_scale(shape, n):
    rng = np.random.default_rng(n)
    others = {
        "line": lambda X, rng: X[:, :1] * np.arange(1, n + 1),
        "incomplete": lambda X, rng: np.where(rng.random(X.shape) < 0.1, np.nan, X),
    }
    for size, scale in ((9, 1), (40, 0.1), (300, 1e-200), (1000, 1e100)):
        X = (SHAPES | others)[shape](rng.standard_normal((size, n)), rng)
        weights = rng.integers(0, 5, size)
        repeated = np.repeat(X, weights, axis=0)
        center = geometric_median(X, scale * weights)
        if shape in SHAPES:
            assert error(repeated, center) < 1e-7
        else:
            assert_allclose(center, geometric_median(repeated), atol=1e-6)


@pytest.mark.parametrize(("norm", "powered"), [(2, False), (1, False), (3, False), (2, True)])
def test_every_centre_takes_weights_on_chunks(norm, powered):
    rng = np.random.default_rng(1)
    X, weights = rng.exponential(size=(50_000, 3)), rng.integers(0, 4, 50_000)
    weights[X[:, 0] > 1] *= 3
    X[weights == 0] = 1e9
    expected = locate_center(as_cloud(np.repeat(X, weights, axis=0)), "geometric", norm, powered)
    for given in (X, da.from_array(X, (17_000, -1))):
        center = locate_center(as_cloud(given, 0.1 * weights), "geometric", norm, powered)
        assert_allclose(center, expected, atol=1e-6)


def test_a_row_with_half_the_weight_is_the_median_and_no_weight_is_an_error():
    X, weights = np.random.default_rng(0).standard_normal((60_000, 3)), np.ones(60_000)
    weights[1] = 60_000
    assert_array_equal(geometric_median(X, weights), X[1])
    with pytest.raises(DataError, match="Every weight is zero"):
        geometric_median(X, 0 * weights)


def test_running_out_of_steps_is_announced(monkeypatch):
    monkeypatch.setattr(descent, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 steps"):
        geometric_median(np.random.default_rng(0).exponential(size=(100, 3)))
