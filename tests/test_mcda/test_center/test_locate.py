import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mcda.center import coordinate, coordinate_median, locate_center
from mcda.clouds import as_cloud
from mcda.errors import DataError, ParameterError

SKEWED = np.random.default_rng(0).exponential(size=(400, 3)) * [1, 2, 5]


@pytest.mark.parametrize("size", [1, 2, 5, 3000, 3001])
@pytest.mark.parametrize("sample", [3, 1 << 21])
def test_coordinate_median_is_exact(monkeypatch, size, sample):
    monkeypatch.setattr(coordinate, "SAMPLE_VALUES", sample)
    rng = np.random.default_rng(size)
    normal = rng.standard_normal(size)
    holes = np.where(np.arange(size) % 3 == 1, np.nan, normal)
    X = np.column_stack([1 / normal, normal.round(), 0 * normal, 1e300 * normal, holes])
    for points in (X, da.from_array(X, (700, -1))):
        assert_array_equal(coordinate_median(as_cloud(points)), np.nanmedian(X, axis=0))


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: da.from_array(X, (70, -1))])
def test_coordinate_median_names_bad_values(wrap):
    X = SKEWED.copy()
    X[:, 2] = np.nan
    with pytest.raises(DataError, match="Column 2 "):
        coordinate_median(as_cloud(wrap(X)))
    X[123, 0] = np.inf
    with pytest.raises(DataError, match="Row 123 "):
        coordinate_median(as_cloud(wrap(X)))


@pytest.mark.parametrize(
    ("p", "powered"),
    [(1, False), (1.5, False), (3, False), (np.inf, False), (1.2, True), (6, True)],
)
def test_center_minimises_the_chosen_distance(p, powered):
    def total(center):
        return np.sum(np.linalg.norm(SKEWED - center, p, axis=1) ** (p if powered else 1))

    center = locate_center(as_cloud(SKEWED), "geometric", p, powered)
    nudges = 1e-3 * np.random.default_rng(1).standard_normal((100, 3))
    assert total(center) <= min(total(center + nudge) for nudge in nudges) + 1e-9
    for scale in (1e-100, 1e100):
        chunked = as_cloud(da.from_array(scale * SKEWED, (150, -1)))
        scaled = locate_center(chunked, "geometric", p, powered) / scale
        assert total(scaled) == pytest.approx(total(center), rel=1e-7)


def test_squared_distances_give_the_mean_of_what_is_known():
    X = np.where(SKEWED > 8, np.nan, SKEWED)
    assert_allclose(locate_center(as_cloud(X), "geometric", 2, True), np.nanmean(X, 0), atol=1e-6)


@pytest.mark.parametrize(
    "norm", [lambda v: np.linalg.norm(v, 3, axis=-1), lambda v: np.sum(np.abs(v) ** 3) ** (1 / 3)]
)
def test_a_norm_function_matches_its_lp_norm_despite_a_far_outlier(norm):
    near, far = (as_cloud(np.vstack([SKEWED, np.full(3, reach)])) for reach in (1e7, 1e30))
    expected = locate_center(near, "geometric", 3)
    assert_allclose(locate_center(far, "geometric", norm), expected, atol=1e-5)


def test_a_point_is_taken_as_given():
    assert_array_equal(locate_center(as_cloud(SKEWED), (1, 2, 3)), [1.0, 2.0, 3.0])
    assert_array_equal(locate_center(as_cloud(SKEWED), None), np.zeros(3))


@pytest.mark.parametrize(
    "arguments",
    [["mean"], [(1, 2)], [(1, 2, np.nan)], [(1, 2, 1j)], ["geometric", 0.5], ["geometric", np.sum]],
)
def test_bad_choices_are_refused(arguments):
    with pytest.raises(ParameterError):
        locate_center(as_cloud(SKEWED), *arguments)
