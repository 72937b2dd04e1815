"""Each step of the published methods, against the paper's transcription."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mcda.datasets import make_paper, make_star
from mcda.errors import DataError, ParameterError
from mcda.spokes.published.paper import (
    PaperSettings,
    orthogonal_direction,
    paper_spokes,
    radius_in_directions,
)
from mcda.spokes.published.quadratic import quadratic_spokes
from mcda.spokes.steps.climb import climb
from mcda.spokes.steps.merge import prominent_summits
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.polar import to_polar
from mcda.spokes.steps.radius import median_radius
from tests import naive


def cloud(n, size=400):
    return make_paper(n, 4 if n > 2 else 1, "student", 0.1, size, seed=n).points


def angles(found, truth):
    """From each true direction to the nearest that was found."""
    return np.arccos(np.minimum((truth @ found.T).max(axis=1), 1))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_polar_form(p, scale):
    theta, radii = naive.polar(cloud(4), p)
    polar = to_polar(np.vstack([np.zeros(4), scale * cloud(4)]), p)
    assert_allclose(polar.directions, theta)
    assert_allclose(polar.radii, scale * radii)
    assert_array_equal(polar.rows, np.arange(1, 401))


@pytest.mark.parametrize(("n", "k", "levels"), [(2, 9, 1), (3, 10, 2), (10, 15, 3)])
def test_median_radius_and_climb(n, k, levels):
    theta, radii = naive.polar(cloud(n))
    near, graph = naive.neighborhoods(theta, k), neighbor_graph(theta, k)
    heights = naive.median_radius(near, radii, levels)
    assert_array_equal(median_radius(graph, radii, levels), heights)
    assert_array_equal(climb(graph, heights), [naive.climb(near, heights, m) for m in range(400)])


@pytest.mark.parametrize("n", [2, 3, 10])
def test_prominence(n):
    theta, heights = naive.polar(cloud(n))
    graph = neighbor_graph(theta, 8)
    summits, prominences = prominent_summits(graph, heights)
    assert len(summits) > 5
    assert_allclose(prominences, [naive.prominence(graph, heights, top) for top in summits])


@pytest.mark.parametrize("n", [2, 3, 10])
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"size": 8}),
        ({"n_neighbors": 0.05, "levels": 1}, {"size": 20, "levels": 1}),
        ({"n_neighbors": 15, "levels": 3}, {"size": 15, "levels": 3}),
        ({"neighbor_angle": 0.4}, {"angle": 0.4}),
        ({"radius_norm": 1, "angle_norm": 3}, {"size": 8, "radius_norm": 1, "angle_norm": 3}),
        ({"radius_norm": lambda v: max(abs(v))}, {"size": 8, "radius_norm": np.inf}),
    ],
)
def test_steps_one_to_six(n, given, ours, theirs):
    starts = np.vstack([np.eye(n), -np.eye(n)]) if given else None
    directions, radii = paper_spokes(
        cloud(n), PaperSettings(starts=starts if given else "all", **ours)
    )
    expected, expected_radii = naive.spokes(cloud(n), starts=starts, **theirs)
    assert_allclose(np.unique(radii), np.unique(expected_radii))
    assert (np.diff(radii) <= 0).all()
    assert max(angles(directions, expected).max(), angles(expected, directions).max()) < 1e-7


@pytest.mark.parametrize("find", [paper_spokes, quadratic_spokes])
@pytest.mark.parametrize("starts", ["all", "random", "orthogonal"])
def test_restarts_find_both_ends_of_an_axis(find, starts):
    data = make_paper(2, n_points=4000)
    directions, radii = find(data.points, PaperSettings(0.1, starts=starts, radius_norm=2))
    assert angles(directions[radii > 0.85 * data.radii[0]], data.directions).max() < 0.04
    assert_allclose(radii[:2], data.radii, rtol=0.15)


def test_restart_directions_are_orthogonal():
    rng = np.random.default_rng(0)
    found = list(rng.standard_normal((3, 5)))
    assert_allclose(found @ orthogonal_direction(found, 5, rng), 0, atol=1e-12)


def test_median_radius_in_any_direction():
    X = make_paper(3, n_points=1500).points
    theta, radii = naive.polar(X)
    first_level = naive.median_radius(naive.neighborhoods(theta, 30), radii, 1)
    asked = np.array([[2.0, 2, 2], [1, -1, 0]])
    expected = [
        np.median(first_level[naive.neighborhood(theta, q, 30)]) for q in naive.polar(asked)[0]
    ]
    assert_allclose(radius_in_directions(X, asked, PaperSettings()), expected)
    narrow = radius_in_directions(X, asked, PaperSettings(neighbor_angle=0.03))
    assert_array_equal(np.isnan(narrow), [False, True])


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("window", [{"n_neighbors": 41}, {"neighbor_angle": 0.1}])
def test_quadratic_method_recovers_a_parabola_through_outliers(scale, window):
    arc = np.linspace(0, 8, 800, endpoint=False)
    x = np.where(arc <= 4, 1 - arc / 2, arc / 2 - 3)
    diamond = np.column_stack([x, (1 - np.abs(x)) * np.where(arc <= 4, 1, -1)])
    radii = 20 - ((arc - 7.9 + 4) % 8 - 4) ** 2
    radii[::9] *= 50
    found = quadratic_spokes(scale * radii[:, None] * diamond, PaperSettings(**window))
    assert_allclose(found[0][0], np.array([0.95, -0.05]) / np.hypot(0.95, 0.05))
    assert_allclose(found[1], [20 * scale])


def test_quadratic_method_finds_a_stars_arms():
    star = make_star(4, 2, "tube", background=0.2, backdrop="blob")
    directions, _ = quadratic_spokes(star.points - star.center, PaperSettings(0.05))
    assert angles(directions[:4], star.directions).max() < 0.03
    with pytest.raises(DataError, match="2 dimensions, not 3"):
        quadratic_spokes(cloud(3), PaperSettings())


@pytest.mark.parametrize("find", [paper_spokes, quadratic_spokes])
def test_degenerate_clouds(find):
    assert find(np.zeros((5, 2)), PaperSettings())[0].shape == (0, 2)
    directions, radii = find(np.tile([0.0, 3.0], (50, 1)), PaperSettings())
    assert_allclose(directions, [[0, 1]], atol=1e-12)
    assert_allclose(radii, [3])


@pytest.mark.parametrize(
    "settings",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 1.5},
        {"neighbor_angle": 30},
        {"levels": 0},
        {"starts": "some"},
        {"starts": [[0, 0, 0]]},
        {"starts": [1, 0]},
        {"angle_norm": 0.5},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ParameterError, match=next(iter(settings))):
        paper_spokes(cloud(3), PaperSettings(**settings))


@pytest.mark.parametrize("find", [paper_spokes, quadratic_spokes])
@pytest.mark.parametrize("line", [[1.0, 0], [0, 1.0], [0.6, 0.8]])
def test_both_ends_of_an_exact_line_are_found(find, line):
    X = np.random.default_rng(0).standard_normal((300, 1)) * line
    assert angles(find(X, PaperSettings())[0], np.array([line, np.negative(line)])).max() < 1e-6
