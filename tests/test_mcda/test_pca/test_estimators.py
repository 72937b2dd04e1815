import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.base import clone
from sklearn.utils import estimator_checks

from mcda import L1PCA, L1PCAStar, ProjectionPursuitPCA
from mcda.errors import DataError, ParameterError

DEFAULTS = [L1PCA(), ProjectionPursuitPCA(), L1PCAStar()]
X = np.random.default_rng(0).standard_t(3, (61, 3)) * [5, 2, 1]


def exemptions(estimator):
    return {"check_complex_data": "takes complex data"} if isinstance(estimator, L1PCA) else {}


@estimator_checks.parametrize_with_checks(
    [*DEFAULTS, L1PCA(2, "bit_flipping", "coordinate")], expected_failed_checks=exemptions
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", DEFAULTS)
def test_column_names_are_kept_and_checked(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
    model = clone(estimator).set_output(transform="pandas")
    assert (
        model.fit_transform(pd.DataFrame(X, columns=list("xyz"))).columns[0] == name.lower() + "0"
    )


@pytest.mark.parametrize("estimator", DEFAULTS)
@pytest.mark.parametrize("unit", [1e-200, 3.0, 1e200])
def test_units_place_and_order_do_not_matter(estimator, unit):
    expected = clone(estimator).fit(X).components_
    moved = clone(estimator).fit((X[::-1] + np.array([1e3, -40, 7])) * unit)
    np.testing.assert_allclose(moved.components_, expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [L1PCA(2), ProjectionPursuitPCA()])
def test_components_turn_with_the_points(estimator):
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((3, 3)))[0]
    expected = clone(estimator).fit(X).components_ @ turn
    turned = clone(estimator).fit(X @ turn).components_
    np.testing.assert_allclose(np.abs(turned @ expected.T), np.eye(2), atol=1e-6)


@pytest.mark.parametrize("estimator", DEFAULTS)
def test_chunked_points_are_transformed_lazily(estimator):
    model = clone(estimator).fit(X)
    scores = model.transform(X)
    for chunked in (
        da.from_array(X, chunks=(25, 2)),
        zarr.create_array({}, data=X, chunks=(25, 3)),
    ):
        lazy = model.inverse_transform(model.transform(chunked))
        assert isinstance(lazy, da.Array)
        np.testing.assert_allclose(lazy.compute(), model.inverse_transform(scores))


@pytest.mark.parametrize(
    "estimator",
    [
        *DEFAULTS[1:],
        *(L1PCA(1, s) for s in ("exhaustive", "polynomial", "bit_flipping", "coordinate_ascent")),
    ],
)
def test_methods_that_need_memory_say_so_without_reading(estimator):
    unreadable = da.map_blocks(lambda: 1 / 0, chunks=((10**8,), (3,)), meta=X[:0])
    with pytest.raises(ParameterError, match=r"chunked array \(100,000,000 points\)"):
        estimator.fit(unreadable)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("center", ["geometric", None])
def test_values_that_are_not_finite_are_refused_in_chunks_too(bad, center):
    spoiled = X.copy()
    spoiled[40, 1] = bad
    with pytest.raises(DataError, match=r"NaN|inf"):
        L1PCA(center=center).fit(da.from_array(spoiled, chunks=(25, 3)))


@pytest.mark.parametrize(
    ("estimator", "points", "message"),
    [
        (L1PCA(4), X, "at most 3"),
        (L1PCA(0), X, "n_components=0"),
        (L1PCA(1.5), X, "whole number"),
        (L1PCA(solver="exact"), X, "'polynomial'"),
        (L1PCA(n_init=0), X, "n_init=0"),
        (L1PCA(center=[0, 0]), X, "3 finite numbers"),
        (L1PCA(2, "coordinate_ascent"), X, "one component"),
        (L1PCA(1, "polynomial"), X * 1j, "needs real points"),
        (ProjectionPursuitPCA(scale="iqr"), X, "'qn'"),
        (ProjectionPursuitPCA(), np.broadcast_to(1.0, (10**7, 3)), "10,000,000 points would take"),
        (L1PCAStar(), np.broadcast_to(1.0, (10**4, 500)), "500 dimensions would take"),
    ],
)
def test_bad_requests_name_the_remedy(estimator, points, message):
    with pytest.raises(ParameterError, match=message):
        estimator.fit(points)


def test_scores_of_the_wrong_width_are_refused():
    with pytest.raises(DataError, match="3 columns; give 1"):
        L1PCA().fit(X).inverse_transform(X)
