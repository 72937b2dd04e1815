import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mcda import ProjectionPursuitPCA
from mcda.pca.scales import SCALES
from tests import naive_pca
from tests.degenerate import KINDS
from tests.reference_pca import axis_gap


def samples():
    rng = np.random.default_rng(0)
    for count in [*range(2, 12), 50, 51]:
        for _ in range(10):
            yield rng.standard_cauchy(count) + rng.choice([0, 0.5, 30, 1e5])
            yield rng.integers(-2, 3, count).astype(float)
            yield rng.standard_normal(count) + rng.choice([-9, 9], count)


def test_qn_is_the_order_statistic_of_all_gaps():
    for values in samples():
        half = len(values) // 2 + 1
        gaps = np.sort(pdist(values[:, None], "cityblock"))
        assert SCALES["qn"].statistic(values) == gaps[half * (half - 1) // 2 - 1]


@pytest.mark.parametrize("name", ["mad", "qn"])
def test_a_screen_never_rules_out_a_statistic_that_reaches_the_floor(name):
    scale = SCALES[name]
    for values in samples():
        floors = scale.statistic(values) * np.array([0, 0.1, 0.9, 1])
        assert scale.screen(np.tile(values, (4, 1)), floors).all()


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize("shift", [0, 5])
def test_the_widest_of_all_candidates_is_found(name, shift):
    X = np.random.default_rng(0).standard_t(2, (700, 4)) + shift
    candidates = X / np.linalg.norm(X, axis=1, keepdims=True)
    widths = [SCALES[name].statistic(X @ candidate) for candidate in candidates]
    model = ProjectionPursuitPCA(1, name, update=False, center=None).fit(X)
    assert abs(model.components_[0] @ candidates[np.argmax(widths)]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SCALES)
def test_degenerate_points_give_a_whole_orthonormal_basis(name, kind):
    for n_points in (1, 2, 3, 20):
        X = KINDS[kind](np.random.default_rng(n_points), n_points, 4)
        model = ProjectionPursuitPCA(4, name).fit(X)
        np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-12)
        assert (np.diff(model.scales_) <= 0).all() and np.isfinite(model.scales_).all()


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize(("shape", "count"), [((40, 3), 3), ((9, 3), 2), ((15, 20), 3)])
def test_agrees_with_pcapp(name, shape, count):
    if not naive_pca.has_pcapp():
        pytest.skip("R's pcaPP is not installed")
    X = np.random.default_rng(1).standard_normal(shape)
    expected = naive_pca.pcaproj(X, count, name)
    model = ProjectionPursuitPCA(count, name, center=expected.center).fit(X)
    np.testing.assert_allclose(model.scales_, expected.scales, rtol=1e-9)
    assert axis_gap(model.components_, expected.components) < 1e-9


@pytest.mark.parametrize("name", ["mad", "qn"])
def test_a_majority_at_the_centre_has_no_scale(name):
    X = np.random.default_rng(0).standard_normal((600, 3))
    X[100:] = 0
    np.testing.assert_array_equal(ProjectionPursuitPCA(2, name).fit(X).scales_, 0)


@pytest.mark.parametrize("name", ["mad", "qn"])
@pytest.mark.parametrize("placeholder", [-3.4e38, 1e200, -1.7e308])
def test_outliers_may_lie_anywhere(name, placeholder):
    X = np.random.default_rng(0).standard_normal((500, 3)) * [10, 2, 1]
    # Spread out, since Qn counts the gaps between outliers, which rounding would close.
    spread = np.linspace(0.5, 1, 20)
    X[:20, 2] = np.copysign(1e12, placeholder) * spread
    expected = ProjectionPursuitPCA(2, name).fit(X)
    X[:20, 2] = placeholder * spread
    model = ProjectionPursuitPCA(2, name).fit(X)
    assert model.components_[0, 0] > 0.99
    np.testing.assert_allclose(model.scales_, expected.scales_, rtol=1e-6)


def test_flat_points_give_the_answer_of_their_plane():
    rng = np.random.default_rng(0)
    X, plane = rng.standard_t(3, (400, 2)) * [3, 1], np.linalg.qr(rng.standard_normal((5, 2)))[0].T
    expected, model = ProjectionPursuitPCA().fit(X), ProjectionPursuitPCA().fit(X @ plane)
    assert axis_gap(model.components_, expected.components_ @ plane) < 1e-6


def test_the_ceiling_of_the_mad_holds_for_any_values_within_the_slacks():
    rng, scale = np.random.default_rng(0), SCALES["mad"]
    for values in samples():
        slacks = rng.exponential(0.3, len(values))
        moved = (values + slacks * rng.choice([-1, 1], len(values)) for _ in range(10))
        assert max(map(scale.statistic, moved)) <= scale.ceiling(values, slacks) + 1e-9


@pytest.mark.parametrize("n", [2, 3])
def test_ruling_out_bundles_changes_nothing(n, monkeypatch):
    X = np.random.default_rng(n).standard_t(3, (6000, n)) * [3, 1, 2][:n]
    components = ProjectionPursuitPCA(1, update=False).fit(X).components_
    monkeypatch.setitem(SCALES, "mad", SCALES["mad"]._replace(ceiling=None))
    assert np.array_equal(ProjectionPursuitPCA(1, update=False).fit(X).components_, components)
