import laspy
import numpy as np
import pytest

from pipeline.town import CRS, make_town, write_town
from pipeline.town.furnish import BUILDING, GROUND, NOISE, OTHER, TREE


def in_order(points):
    return np.sort(points, order=["x", "y", "z"])


def test_a_seed_fixes_the_town():
    first, again, other = (make_town(seed, size=150, density=1) for seed in (4, 4, 5))
    assert first.places == again.places != other.places
    assert np.array_equal(first.points(*first.bounds), again.points(*again.bounds))


def test_points_do_not_depend_on_the_window():
    town = make_town(2, size=150, density=2, hard=True)
    west, south, east, north = town.bounds
    halves = town.points(west, south, west + 63, north), town.points(west + 63, south, east, north)
    assert np.array_equal(in_order(np.concatenate(halves)), in_order(town.points(*town.bounds)))


def test_tiles_hold_the_points_and_the_crs(tmp_path):
    town = write_town(tmp_path, seed=2, size=150, density=2, tile_size=100)
    tiles = [laspy.read(path) for path in tmp_path.iterdir()]
    assert len(tiles) == 4 and {tile.header.parse_crs().to_string() for tile in tiles} == {CRS}
    points = town.points(*town.bounds)
    assert len(points) == pytest.approx(2 * 150**2, rel=0.03)
    for name in ("x", "y", "z", "intensity", "classification"):
        written = np.concatenate([np.asarray(tile[name]) for tile in tiles])
        np.testing.assert_allclose(np.sort(written), np.sort(points[name]), rtol=0, atol=0.006)
    assert set(points["classification"]) == {OTHER, GROUND, TREE, BUILDING, NOISE}


@pytest.mark.parametrize("hard", [False, True])
def test_the_true_arms_are_asphalt(hard):
    town = make_town(6, size=350, density=4, hard=hard)
    points = town.points(*town.bounds)
    ground = points[points["classification"] == GROUND]
    places, typical = ground["x"] + 1j * ground["y"], np.median(ground["intensity"])
    assert len(town.junctions) >= 5
    for junction in town.junctions:
        for arm in junction.arms:
            heading = np.exp(1j * np.radians(90 - arm.bearing))
            local = (places - complex(junction.x, junction.y)) / heading
            under = (local.real > 6) & (local.real < 20) & (abs(local.imag) < 1.5)
            assert np.median(ground["intensity"][under]) < 0.7 * typical


def test_links_join_junctions_by_no_more_than_their_arms():
    town = make_town(8, size=600)
    ends = [end for link in town.links for end in link]
    assert set(ends) <= {junction.id for junction in town.junctions}
    assert all(ends.count(junction.id) <= len(junction.arms) for junction in town.junctions)
    assert len(town.links) > len(town.junctions)


def test_a_hard_town_has_bends_hills_overlap_cars_and_trees():
    def traits(town):
        points = town.points(*town.bounds)
        classes = points["classification"]
        chords = [
            (s.path - s.path[0]) * np.exp(-1j * np.angle(s.path[-1] - s.path[0]))
            for s in town.streets
        ]
        bend = max(abs(chord.imag).max() for chord in chords)
        relief = np.ptp(points["z"][classes == GROUND])
        return np.array(
            [bend, relief, len(points), np.mean(classes == OTHER), np.mean(classes == TREE)]
        )

    plain, hard = (traits(make_town(1, size=300, density=1, hard=hard)) for hard in (False, True))
    assert (hard > 1.2 * plain).all() and hard[0] > 3
