import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mcda.datasets import BACKGROUND, CLUTTER, PaperDistribution, make_paper, make_star
from mcda.errors import ParameterError


def test_radii_are_the_papers():
    assert_allclose(make_paper(3, 4).radii[::2], [7.928, 3.964, 2.643, 1.586], rtol=0.003)


def test_one_axis_has_the_papers_correlation_matrix():
    points = make_paper(8, n_points=100_000).points
    correlation = 99 / (8 + 99)
    assert_allclose(np.cov(points.T), correlation + (1 - correlation) * np.eye(8), atol=0.02)


@pytest.mark.parametrize("tails", ["gaussian", "student"])
@pytest.mark.parametrize("n", [3, 50])
def test_each_spoke_has_its_stated_direction_and_radius(tails, n):
    data = make_paper(n, 4, tails, clutter=0.1)
    for spoke, (direction, radius) in enumerate(zip(data.directions, data.radii, strict=True)):
        points = data.points[data.labels == spoke]
        along = points @ direction
        across = np.linalg.norm(points - np.outer(along, direction), axis=1)
        assert (along >= 0).all()
        assert np.median(np.hypot(along, 10 * across)) == pytest.approx(radius, rel=0.08)


@pytest.mark.parametrize("n", [2, 3, 10])
def test_clutter_lies_on_a_tilted_plane_inside_the_ball(n):
    data = make_paper(n, clutter=0.1, seed=n)
    clutter = data.points[data.labels == CLUTTER]
    normal = np.linalg.lstsq(clutter, np.full(800, 1000.0))[0]
    assert_allclose(clutter @ normal, 1000)
    assert_allclose([normal @ normal, normal @ data.directions[0]], [1, 0.5**0.5])
    assert np.linalg.norm(clutter, axis=1).max() <= 1500


def test_chunks_repeat_and_differ():
    first, again, second = (PaperDistribution(seed=1).draw(50, chunk) for chunk in (0, 0, 1))
    assert_array_equal(first.points, again.points)
    assert not np.isin(first.points, second.points).any()


@pytest.mark.parametrize("shape", ["cone", "tube", "strip"])
@pytest.mark.parametrize(("arms", "n"), [(2, 2), (12, 2), (12, 3), (2, 20)])
def test_star_arms_are_apart_and_as_stated(shape, arms, n):
    star = make_star(arms, n, shape, n_points=20_000, seed=arms + n)
    angles = np.degrees(np.arccos((star.directions @ star.directions.T)[np.triu_indices(arms, 1)]))
    assert 25 <= angles.min() <= 155
    assert np.mean(star.labels == BACKGROUND) == pytest.approx(0.2, abs=0.02)
    for arm in range(arms):
        middle = (star.points[star.labels == arm] - star.center).mean(axis=0)
        assert_allclose(middle, star.radii[arm] * star.directions[arm], atol=0.3)


@pytest.mark.parametrize("backdrop", ["ball", "blob", "box"])
def test_backdrop_stays_near_the_arms(backdrop):
    star = make_star(backdrop=backdrop)
    reach = np.linalg.norm(star.points[star.labels == BACKGROUND] - star.center, axis=1)
    assert 0.5 < np.median(reach) < reach.max() < 1.5 * star.lengths[0]


def test_impossible_requests_are_refused():
    with pytest.raises(ParameterError, match="n_features=2; give at least 3"):
        make_paper(2, axes=4)
    with pytest.raises(ParameterError, match="n_arms=15"):
        make_star(15)
