"""`MCDA` as a scikit-learn estimator: its conventions, options and errors."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from mcda import MCDA
from mcda.datasets import make_paper, make_star
from mcda.errors import DataError, ParameterError
from mcda.spokes import sampling
from tests.clouds import angles_to

DATA = make_paper(3, n_points=2000, seed=4)


@parametrize_with_checks([MCDA(), MCDA(method="paper")])
def test_scikit_learn(estimator, check):
    check(estimator)


def test_frames_pipelines_clones_and_pickles():
    frame = pd.DataFrame(DATA.points, columns=list("xyz"))
    pipeline = make_pipeline(FunctionTransformer(), MCDA()).set_output(transform="pandas")
    along = clone(pipeline).fit_transform(frame)
    model = pickle.loads(pickle.dumps(MCDA().fit(frame)))
    assert list(along.columns) == ["mcda0", "mcda1"]
    np.testing.assert_allclose(along, (DATA.points - model.center_) @ model.directions_.T)
    np.testing.assert_array_equal(model.predict(frame), MCDA().fit_predict(DATA.points))


def test_the_points_are_neither_changed_nor_kept():
    points = DATA.points.copy()
    points[::7, 1] = np.nan
    for given in (points, DATA.points.copy()):
        before = given.copy()
        model = MCDA().fit(given)
        radius = model.median_radius([1, 1, 1])
        np.testing.assert_array_equal(given, before)
        given[:] = 0
        assert model.median_radius([1, 1, 1]) == radius


def test_median_radius_in_any_direction():
    model = MCDA().fit(make_paper(3, clutter=0.1).points)
    along, across = model.median_radius([[1, 1, 1], [1, -1, 0]])
    assert along == pytest.approx(DATA.radii[0], rel=0.15)
    assert across < along / 5


def test_norms_reach_the_center_and_the_radii():
    plain = MCDA().fit(DATA.points)
    model = MCDA(center_norm=1, radius_norm=1, angle_norm=np.inf, levels=1).fit(DATA.points)
    np.testing.assert_array_equal(model.center_, np.median(DATA.points, axis=0))
    np.testing.assert_allclose(model.radii_, np.sqrt(3) * plain.radii_, rtol=0.1)
    mean = MCDA(center_power=True).fit(DATA.points).center_
    np.testing.assert_allclose(mean, DATA.points.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("method", ["paper", "quadratic"])
def test_published_methods_with_a_vertex_and_missing_entries(method):
    star = make_star(3, 2, n_points=3000, background=0, seed=5)
    star.points[::10, 0] = np.nan
    model = MCDA("vertex", method, starts=star.directions, radius_norm=2).fit(star.points)
    assert angles_to(star.directions, model.directions_).max() < 0.05
    assert model.n_incomplete_ == 300
    np.testing.assert_array_equal(np.bincount(model.predict(star.points) + 1)[1:], model.counts_)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "best"},
        {"center": "middle"},
        {"center": [0, 0]},
        {"n_neighbors": 0},
        {"neighbors": "fast"},
        {"significance": 1},
        {"shard_size": 2},
        {"random_state": -1},
        {"starts": "random"},
        {"radius_norm": 0.5},
    ],
)
def test_a_wrong_parameter_is_named(options):
    with pytest.raises(ParameterError, match=next(iter(options))):
        MCDA(**options).fit(DATA.points)


@pytest.mark.parametrize(
    "options", [{}, {"center": [0, 0, 0]}, {"center": "vertex"}, {"method": "paper"}]
)
@pytest.mark.parametrize("sample", [500, 5000])
def test_an_infinite_row_is_named(options, sample, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", sample)
    points = DATA.points.copy()
    points[1234, 1] = -np.inf
    for X in (points, da.from_array(points, (300, 3))):
        with pytest.raises(DataError, match="Row 1234"):
            MCDA(**options).fit(X)


def test_an_empty_column_is_named():
    with pytest.raises(DataError, match="Column 1"):
        MCDA().fit(DATA.points * [1, np.nan, 1])


def test_the_summary_has_a_spoke_a_row_under_the_columns_own_names():
    model = MCDA().fit(pd.DataFrame(DATA.points, columns=["east", "north", "width"]))
    table = model.summary()
    np.testing.assert_array_equal(table[["east", "north", "width"]], model.directions_)
    np.testing.assert_array_equal(table["spoke_width"], model.widths_)
    np.testing.assert_array_equal(table["count"], model.counts_)
    np.testing.assert_array_equal(table["confidence_angle"], model.confidence_angles_)
    empty = MCDA().fit(np.random.default_rng(0).normal(size=(300, 2))).summary()
    assert empty.empty and list(empty.columns[:3]) == ["x0", "x1", "radius"]


@pytest.mark.parametrize("n_features", [2, 3, 8])
def test_the_plot_draws_every_spoke_to_its_radius(n_features):
    data = make_star(5, n_features, n_points=3000, seed=1)
    data.points[::50, 0] = np.nan
    model = MCDA("vertex").fit(data.points)
    for X in (data.points, da.from_array(data.points, 1000), None):
        figure = model.plot(X)
        drawn = {
            int(text.get_text()): np.hypot(*np.ptp(line.get_xydata(), axis=0))
            for panel in figure.axes
            for text, line in zip(panel.texts, panel.lines, strict=False)
        }
        np.testing.assert_allclose([drawn[k] for k in range(5)], model.radii_, rtol=0.02)
        assert sum(len(dots.get_offsets()) for dots in figure.axes[0].collections) == 3000
        pyplot.close(figure)
    figure, ax = pyplot.subplots()
    assert model.plot(ax=ax) is figure and ax.collections
    pyplot.close(figure)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_probabilities_sum_to_one_and_agree_with_the_labels(method):
    model = MCDA(method=method).fit(DATA.points)
    found, count = model.predict_proba(DATA.points), len(model.directions_)
    assert found.shape == (2000, count + 1) and found.min() >= 0
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(found.argmax(axis=1), model.predict(DATA.points) % (count + 1))
    np.testing.assert_allclose(model.predict_proba(da.from_array(DATA.points, 300)), found)


def test_the_score_prefers_the_true_centre_and_takes_weights():
    points = make_star(3, 2, n_points=3000, seed=1).points
    search = GridSearchCV(MCDA(), {"center": ["coordinate", (1e3, 0), "vertex"]}, cv=2).fit(points)
    assert search.best_params_ == {"center": "vertex"}
    model, weights = search.best_estimator_, np.arange(3000) % 3
    weighted = model.score(da.from_array(points, 700), sample_weight=weights)
    assert weighted == pytest.approx(model.score(np.repeat(points, weights, axis=0)))
    assert not hasattr(MCDA(method="paper"), "score")


@pytest.mark.parametrize("n_features", [3, 300])
def test_rows_of_no_weight_are_absent_from_any_container(n_features):
    rng = np.random.default_rng(0)
    arms = np.eye(n_features)[np.arange(1800) % 3] * rng.uniform(0, 60, (1800, 1))
    points = arms + rng.normal(0, 0.3, arms.shape)
    weights, groups = 1e6 * (np.arange(1800) % 3 > 0), np.arange(1800) // 2
    model = MCDA().fit(points, sample_weight=weights, groups=groups)
    assert angles_to(np.eye(n_features)[1:3], model.directions_).max() < 0.02
    assert len(model.directions_) == 2 and model.counts_.sum() <= 1200
    stored = [
        zarr.create_array({}, data=each, chunks=(500, *each.shape[1:]))
        for each in (points, weights / 1e9, groups)
    ]
    again = MCDA().fit(stored[0], None, *stored[1:])
    np.testing.assert_allclose(again.directions_, model.directions_, atol=1e-4)
    np.testing.assert_allclose(again.standard_errors_, model.standard_errors_, rtol=0.01)
