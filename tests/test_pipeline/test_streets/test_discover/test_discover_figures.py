"""Discovery on drawn figures, each of which poses one question."""

import numpy as np
import pytest

from tests import discovery

MIDDLE = complex(650_250, 6_700_250)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


class Scene:
    """Grass, 240 m wide. Places are complex numbers, in metres from its middle."""

    def __init__(self, folder, count=240 * 240 * 4):
        self.folder, self.rng = folder, np.random.default_rng(0)
        self.places = self.rng.uniform(-120, 120, (count, 2)) @ [1, 1j]
        self.z = self.rng.normal(0, 0.03, count)
        self.intensity, self.classification = np.full(count, 1500.0), np.full(count, 2)

    def rays(self, bearings, width, end=200, start=0, origin=0):
        local = (self.places - origin)[:, None] / np.exp(1j * np.radians(90 - np.array(bearings)))
        along = (local.real > start - width / 2) & (local.real < end)
        return (along & (abs(local.imag) < width / 2)).any(axis=1)

    def pave(self, where):
        self.intensity[where] = 500

    def build(self, where, classification, height):
        self.classification[where] = classification
        self.z[where] += height

    def discover(self, kept=slice(None), **options):
        ones = np.ones(len(self.z), int)
        points = {
            "x": (self.places + MIDDLE).real,
            "y": (self.places + MIDDLE).imag,
            "z": self.z,
            "classification": self.classification,
            "intensity": (self.intensity * self.rng.lognormal(0, 0.2, len(ones))).astype(int),
            "return_number": ones,
            "number_of_returns": ones,
        }
        points = {name: column[kept] for name, column in points.items()}
        return discovery.discover(discovery.write_tiles(self.folder, points), **options)


def assert_one_site(found, bearings, metres=2, degrees=3):
    (site,) = found.sites
    assert abs(complex(site.x, site.y) - MIDDLE) < metres
    assert [arm.bearing for arm in site.spokes] == pytest.approx(sorted(bearings), abs=degrees)


@pytest.mark.parametrize("turn", [5, 17, 40])
@pytest.mark.parametrize("figure", [(0, 90, 180), (0, 130, 230), (0, 70, 180, 250)])
def test_a_junction_at_any_angle(scene, figure, turn):
    bearings = [bearing + turn for bearing in figure]
    scene.pave(scene.rays(bearings, 7))
    assert_one_site(scene.discover(), bearings)


def test_a_driveway_a_car_park_and_a_bend_are_no_junctions(scene):
    scene.pave(scene.rays([90], 7, origin=-80) | scene.rays([0], 7, origin=-80))
    scene.pave(scene.rays([0], 4, end=20, origin=-20))
    scene.pave(scene.rays([180], 40, end=40, start=20, origin=50))
    assert scene.discover().sites == []


def test_a_street_that_a_house_cuts_off_is_no_arm(scene):
    scene.pave(scene.rays([90, 270], 7) | scene.rays([0], 7, start=18))
    scene.build(scene.rays([90, 270], 10, end=12, origin=10j), 6, 7)
    assert scene.discover().sites == []


@pytest.mark.parametrize(("height", "count"), [(0, 1), (6, 0)])
def test_a_bridge_over_a_street_is_no_junction(scene, height, count):
    scene.pave(scene.rays([20, 110, 200, 290], 7))
    scene.build(scene.rays([20, 200], 9), 17, height)
    assert len(scene.discover().sites) == count


@pytest.mark.parametrize("radius", [8, 13, 19])
@pytest.mark.parametrize("bearings", [(10, 100, 190, 280), (25, 115, 205), (50, 170, 290)])
def test_a_roundabout_is_one_junction_at_its_middle(scene, bearings, radius):
    scene.pave(scene.rays(bearings, 7, start=radius + 3) | (abs(abs(scene.places) - radius) < 3.5))
    assert_one_site(scene.discover(), bearings, degrees=10)


def test_a_street_that_parts_round_an_island_is_no_junction(scene):
    scene.pave(scene.rays([70, 250], 7, start=12) | (abs(abs(scene.places) - 9) < 3.5))
    assert scene.discover().sites == []


def test_a_short_street_between_two_others_makes_two_junctions(scene):
    scene.pave(scene.rays([0, 180], 6) | scene.rays([0, 180], 6, origin=26))
    scene.pave(scene.rays([90], 6, end=26))
    places = np.sort(discovery.places_of(scene.discover().sites) - MIDDLE)
    assert places == pytest.approx([0, 26], abs=2)


def test_streets_only_a_little_darker_than_the_grass(scene):
    scene.intensity[scene.rays([30, 120, 210], 7)] = 1000
    assert_one_site(scene.discover(), [30, 120, 210])


def test_a_slight_move_keeps_the_name(scene):
    scene.pave(scene.rays([30, 120, 210], 7))
    (before,) = scene.discover().sites
    scene.places += 1 - 1j
    (after,) = scene.discover().sites
    assert before.id == after.id == "E650250N6700250"


def test_pale_streets_with_their_intensity_given(scene):
    scene.intensity[scene.rays([30, 120, 210], 7)] = 5000
    assert_one_site(scene.discover(intensity="3000:"), [30, 120, 210])


@pytest.mark.parametrize("bearings", [(20, 110, 200), (10, 100, 190, 280), (15, 135, 255)])
def test_the_wings_of_a_building(scene, bearings):
    scene.build(scene.rays(bearings, 11, end=28), 6, 8)
    assert_one_site(scene.discover(classes="6"), bearings)


def test_the_ends_of_wide_wings_are_no_sites(scene):
    scene.build(scene.rays([75, 195, 315], 16, end=40), 6, 8)
    assert_one_site(scene.discover(classes="6"), [75, 195, 315])


@pytest.mark.parametrize(("width", "end"), [(12, 35), (30, 15)])
def test_a_plain_building_has_no_wings(scene, width, end):
    scene.build(scene.rays([70], width, end=end), 6, 8)
    assert scene.discover(classes="6").sites == []


def test_the_corners_of_a_fence_are_linked(scene):
    corners = 45 * np.exp(1j * np.radians([20, 110, 200, 290]))
    for corner, following in zip(corners, np.roll(corners, -1), strict=True):
        run = following - corner
        side = scene.rays([90 - np.angle(run, deg=True)], 0.5, end=abs(run), origin=corner)
        scene.build(side & (scene.classification == 2), 1, 1.7)
    found = scene.discover(height="1:2.5")
    assert [site.kind for site in found.sites] == ["corner"] * 4
    assert (
        np.abs(discovery.places_of(found.sites)[:, None] - MIDDLE - corners).min(axis=0).max() < 1
    )
    assert [link.length for link in found.links] == pytest.approx([45 * 2**0.5] * 4, abs=3)


@pytest.mark.parametrize("kept", [slice(1), slice(40), slice(None)])
def test_nothing_to_find_is_an_empty_graph(scene, kept):
    assert scene.discover(kept) == ([], [], [])


def test_no_point_of_the_classes_sought(scene):
    assert scene.discover(classes="6") == ([], [], [])
    scene.build(slice(None), 9, 0)
    assert scene.discover() == ([], [], [])
