"""What the default method finds, with no hint."""

import laspy
import numpy as np
import pytest

from mcda import MCDA, geometric_median
from mcda.datasets import BACKGROUND, CLUTTER, make_paper, make_star
from tests.clouds import NOISES, angles_to, isotropic, rare_spoke, unit, wide_spokes


def gaussian(rng, count, *deviations):
    return rng.standard_normal((count, len(deviations))) * deviations


def plus(half_width):
    cells = grid(121, 2) - 60
    return cells[np.abs(cells).min(axis=1) <= half_width]


def grid(side, n_features):
    axes = np.meshgrid(*[np.arange(side)] * n_features)
    return np.stack(axes, axis=-1).reshape(-1, n_features)


@pytest.mark.parametrize("clutter", [0, 0.1])
@pytest.mark.parametrize("tails", ["gaussian", "student"])
@pytest.mark.parametrize("axes", [1, 4])
@pytest.mark.parametrize(("n", "tolerance"), [(3, 0.007), (10, 0.008), (50, 0.013)])
def test_the_papers_clouds(n, tolerance, axes, tails, clutter):
    data = make_paper(n, axes, tails, clutter, seed=n + axes)
    model = MCDA().fit(data.points)
    assert len(model.directions_) == 2 * axes
    assert angles_to(data.directions, model.directions_).max() < tolerance
    assert np.all(np.diff(model.radii_) <= 0)
    found = (data.directions @ model.directions_.T).argmax(axis=1)
    np.testing.assert_allclose(model.elliptical_radii_[found], data.radii, rtol=0.1)
    assert model.p_values_.max() < 1e-4
    assert model.clutter_counts_.sum() / len(data.points) == pytest.approx(clutter, abs=0.01)

    labels = model.predict(data.points)
    assert np.mean(labels[data.labels == CLUTTER] == -1) > 0.99 if clutter else True
    true = data.labels >= 0
    assert np.mean(labels[true] == found[data.labels[true]]) > 0.8
    np.testing.assert_array_equal(np.bincount(labels + 1)[1:], model.counts_)


def test_clutter_is_placed_and_does_not_drag_the_center():
    data = make_paper(10, 4, clutter=0.1, seed=1)
    model = MCDA().fit(data.points)
    clean = MCDA().fit(data.points[data.labels != CLUTTER])
    np.testing.assert_allclose(model.center_, clean.center_, atol=1e-6)
    clutter = unit(data.points[data.labels == CLUTTER])
    assert angles_to(model.clutter_directions_, clutter).max() < 0.2


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("n", [2, 3, 20])
def test_noise_has_no_spokes(kind, n):
    for seed, size in enumerate([200, 200, 200, 1000, 20_000]):
        model = MCDA().fit(isotropic(kind, n, seed, size))
        assert model.directions_.shape == (0, n)
    assert (model.predict(isotropic(kind, n, 9, 10)) == -1).all()


SHAPES = {
    "square": (0, lambda rng: rng.random((30_000, 2))),
    "flat tile": (0, lambda rng: rng.random((20_000, 3)) * [1, 1, 0.02]),
    "cube": (0, lambda rng: rng.random((20_000, 3))),
    "disc in ten dimensions": (0, lambda rng: gaussian(rng, 10_000, 1, 1, *[0.1] * 8)),
    "sphere": (0, lambda rng: unit(gaussian(rng, 3000, 1, 1, 1))),
    "integer grid": (0, lambda rng: grid(rng.integers(5, 150), 2)),
    "rounded noise": (0, lambda rng: np.round(gaussian(rng, 20_000, 3, 3, 3))),
    "repeated noise": (0, lambda rng: np.repeat(gaussian(rng, 200, 1, 1, 1), 30, axis=0)),
    "one point": (0, lambda rng: np.ones((1, 3))),
    "two points": (0, lambda rng: np.eye(2)),
    "constant": (0, lambda rng: np.full((100, 3), 7.0)),
    "two blobs": (0, lambda rng: gaussian(rng, 2000, 1, 1) + np.resize([0, 0, 30, 0], (2000, 2))),
    "mild ellipse": (2, lambda rng: gaussian(rng, 8000, 2, 1, 1)),
    "ellipse with a saddle": (2, lambda rng: gaussian(rng, 8000, 10, 5, 1)),
    "few points": (2, lambda rng: gaussian(rng, 150, 10, 1, 1)),
    "exact line": (2, lambda rng: gaussian(rng, 500, 1) * [1, 2, 3]),
    "integer line": (2, lambda rng: np.arange(rng.integers(60, 200))[:, None] * [1, 2]),
    "rounded ellipse": (2, lambda rng: np.round(gaussian(rng, 8000, 30, 3, 3))),
    "plus on a grid": (4, lambda rng: plus(rng.integers(3, 9))),
    "mild ellipse, heavy tails": (
        2,
        lambda rng: isotropic("cauchy", 3, rng.integers(99), 8000) * [2, 1, 1],
    ),
    "huge outlier": (2, lambda rng: np.vstack([gaussian(rng, 900, 9, 1), [1e300, -1e300]])),
    "most at the centre": (2, lambda rng: np.pad(gaussian(rng, 900, 9, 1), ((0, 2000), (0, 0)))),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.filterwarnings("error")
def test_awkward_shapes(shape):
    count, draw = SHAPES[shape]
    for seed in range(3):
        assert len(MCDA().fit(draw(np.random.default_rng(seed))).radii_) == count


@pytest.mark.parametrize("n", [2, 10, 50])
def test_the_body_behind_a_one_sided_spoke_is_no_spoke(n):
    rng = np.random.default_rng(n)
    direction = unit(rng.standard_normal((1, n)))
    arm = rng.uniform(0, 6 * np.sqrt(n), (1500, 1)) * direction + gaussian(rng, 1500, *[0.3] * n)
    model = MCDA().fit(np.vstack([arm, gaussian(rng, 3500, *[1] * n)]))
    assert angles_to(model.directions_, direction) == pytest.approx([0], abs=0.02)


def test_the_start_of_an_arm_that_drags_the_median_is_no_spoke():
    rng = np.random.default_rng(0)
    cone = rng.uniform(0, 5, (10_000, 1)) * (gaussian(rng, 10_000, 0, 0.03, 0.03) + np.eye(3)[0])
    model = MCDA().fit(np.vstack([cone, gaussian(rng, 90_000, 1, 1, 1)]))
    assert angles_to(model.directions_, np.eye(3)[:1]) == pytest.approx([0], abs=0.01)


@pytest.mark.parametrize("row", [[-9999, -9999, -9999], [-9999, 0, 0], [0.5, 0.1, 0]])
def test_a_placeholder_row_is_clutter(row):
    points = make_paper(3, n_points=4000).points
    clean, model = MCDA().fit(points), MCDA().fit(np.vstack([points, np.tile(row, (1000, 1))]))
    assert model.clutter_counts_.tolist() == [1000]
    np.testing.assert_allclose(model.directions_, clean.directions_, atol=1e-6)
    np.testing.assert_allclose(model.radii_, clean.radii_, rtol=1e-6)


def test_a_remote_streak_is_clutter():
    rng = np.random.default_rng(0)
    streak = rng.uniform(100, 200, (400, 1)) * [0, 1, 0] + gaussian(rng, 400, 1, 1, 1)
    model = MCDA().fit(np.vstack([gaussian(rng, 4000, 1, 0.1, 0.1), streak]))
    assert (len(model.radii_), model.clutter_counts_.tolist()) == (2, [400])


def test_a_wall_across_a_gap_is_no_spoke():
    rng = np.random.default_rng(0)
    street, wall = rng.uniform(-1, 1, (2, 3000, 2)) * [20, 1]
    model = MCDA(center=[0, 0]).fit(np.vstack([street, wall * [0.4, 1] + [0, 12]]))
    assert angles_to(model.directions_, np.array([[1, 0], [-1, 0]])) == pytest.approx(
        [0, 0], abs=0.02
    )


def test_confidence_angles_cover_the_truth():
    covered = []
    for seed in range(60):
        data = make_paper(5, 1, "student", n_points=1500, seed=seed)
        model = MCDA().fit(data.points)
        covered.append(
            angles_to(model.directions_, data.directions)[0] < model.confidence_angles_[0]
        )
    assert 0.87 <= np.mean(covered) < 1


def test_a_bent_axis_is_not_straightened():
    directions = unit(np.array([[1, 0.05, 0], [-1, 0.05, 0]]))
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10, (4000, 1)) * np.tile(directions, (2000, 1))
    model = MCDA(center=[0, 0, 0]).fit(points + gaussian(rng, 4000, 0.2, 0.2, 0.2))
    assert angles_to(directions, model.directions_).max() < 0.005


@pytest.mark.parametrize(
    ("n", "arms", "shape"),
    [
        (2, 2, "tube"),
        (2, 7, "strip"),
        (2, 9, "cone"),
        (3, 3, "strip"),
        (3, 12, "tube"),
        (50, 5, "cone"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_stars_about_their_vertex(n, arms, shape):
    star = make_star(arms, n, shape, seed=10 * n + arms)
    model = MCDA().fit(star.points)
    assert model.center_kind_ == "vertex"
    np.testing.assert_allclose(model.median_, geometric_median(star.points), atol=1e-5)
    assert len(model.radii_) == arms
    assert np.linalg.norm(model.center_ - star.center) < 0.02 * star.lengths.min()
    assert angles_to(star.directions, model.directions_).max() < 0.03
    assert np.mean(model.predict(star.points[star.labels == BACKGROUND]) == -1) > 0.2


def test_a_cone_is_no_ellipse():
    star = make_star(3, 3, "cone")
    assert np.isnan(MCDA(center=star.center).fit(star.points).elliptical_radii_).all()


@pytest.mark.filterwarnings("ignore:The cloud is not a star")
def test_a_real_junction_among_other_streets(shared):
    tiles = [laspy.read(path) for path in sorted((shared / "lidar/scenes/ign6").glob("*.laz"))]
    points = np.vstack([t.xyz[(t.classification == 2) & (t.intensity <= 1000)] for t in tiles])
    model = MCDA(center="vertex").fit(points)
    assert np.linalg.norm(model.center_[:2] - [770555.5, 6277541.5]) < 5
    assert np.abs(model.directions_[:, 2]).max() < 0.02
    assert model.counts_.min() > 0


def test_the_vertex_of_noise_or_of_one_axis_is_the_median():
    for points in (isotropic("ball", 2, 0, 400), make_paper(3, n_points=3000).points):
        model, plain = MCDA(center="vertex").fit(points), MCDA().fit(points)
        np.testing.assert_allclose(model.center_, plain.center_, atol=1e-6)
        assert len(model.radii_) == len(plain.radii_)


@pytest.mark.parametrize("n", [3, 20])
def test_a_rare_spoke(n):
    points, direction = rare_spoke(200_000, n, stretch=2, seed=n)
    assert angles_to(MCDA().fit(points).directions_, direction) == pytest.approx([0], abs=0.015)


@pytest.mark.parametrize("center", ["geometric", "auto"])
def test_very_many_dimensions(center):
    points, directions = wide_spokes(450, 4000, seed=0)
    model = MCDA(center=center).fit(points)
    assert len(model.radii_) == 3
    assert angles_to(directions, model.directions_).max() < 0.05
    assert model.counts_.min() > 60
    expected = model.origin_ if center == "auto" else geometric_median(points)
    np.testing.assert_allclose(model.center_, expected)
    assert len(MCDA(center=center).fit(isotropic("cauchy", 2000, 0, 300)).radii_) == 0


@pytest.mark.parametrize(("n", "axes"), [(2, 1), (10, 4), (50, 1), (400, 1)])
def test_missing_entries(n, axes):
    data = make_paper(n, axes, "student", n_points=4000 * axes, seed=n)
    whole = angles_to(data.directions, MCDA().fit(data.points).directions_).mean()
    absent = np.random.default_rng(n).random(data.points.shape) < 0.2
    absent[:3] = True
    points = np.where(absent, np.nan, data.points)
    model = MCDA().fit(points)
    assert len(model.radii_) == 2 * axes
    assert angles_to(data.directions, model.directions_).mean() < max(2 * whole, 0.006)
    assert model.n_empty_ == absent.all(axis=1).sum()
    assert model.n_incomplete_ == absent.any(axis=1).sum() - model.n_empty_
    assert (model.predict(points[:3]) == -1).all()
    assert (np.isnan(model.transform(points)).any(axis=1) == absent.all(axis=1)).all()


def test_missing_entries_make_no_spokes():
    points = isotropic("gaussian", 2, 0, 10_000)
    points[np.random.default_rng(0).random(points.shape) < 0.3] = np.nan
    assert len(MCDA().fit(points).radii_) == 0
