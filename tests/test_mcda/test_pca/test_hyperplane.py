import numpy as np
import pytest

from mcda import L1PCAStar
from tests import naive_pca
from tests.degenerate import KINDS


@pytest.mark.parametrize("count", [1, 2, 4])
def test_components_and_projections_match_linear_programming(count):
    rng = np.random.default_rng(count)
    X = rng.standard_t(2, (200, 5)) @ rng.standard_normal((5, 5))
    components, projected = naive_pca.l1pca_star(X)
    model = L1PCAStar(count).fit(X)
    np.testing.assert_allclose(
        np.abs(model.components_ @ components.T), np.eye(count, 5), atol=1e-9
    )
    restored = model.inverse_transform(model.transform(X))
    np.testing.assert_allclose(restored, projected[count] + np.median(X, axis=0), atol=1e-8)


def test_errors_in_one_column_are_undone_exactly():
    clean = np.outer(np.arange(-20.0, 21), [3, 4])
    X = clean.copy()
    X[[3, 37], 0] += [-9, 12]
    model = L1PCAStar(1).fit(X)
    np.testing.assert_allclose(model.components_, [[0.6, 0.8]])
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), clean, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_degenerate_points_give_a_whole_orthonormal_basis(kind):
    for n_points in (1, 2, 3, 20, 60):
        X = KINDS[kind](np.random.default_rng(n_points), n_points, 4)
        model = L1PCAStar(4).fit(X)
        np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-12)
        restored = model.inverse_transform(model.transform(X))
        np.testing.assert_allclose(restored, X, atol=1e-12 * np.abs(X).max())


@pytest.mark.parametrize("seed", range(4))
def test_more_columns_than_points_give_a_tame_projection(seed):
    X = np.random.default_rng(seed).standard_normal((5, 60))
    model = L1PCAStar(5).fit(X)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)
    assert np.abs(model.projection_).max() < 1e3
