"""Wings and fences, at given sites and by discovery."""

import numpy as np
import pytest

from pipeline.inputs.points import LidarPoints
from pipeline.streets.ground import heights_above_ground
from tests.discovery import places_of
from tests.street_sites import MIDDLE, Drawing, assert_arms, assert_one_junction


@pytest.mark.parametrize("options", [{"classes": "6"}, {"height": "3:"}])
@pytest.mark.parametrize("density", [1, 10])
def test_the_wings_of_a_building(options, density):
    drawing = Drawing(density)
    drawing.build(drawing.strip(30, 9, length=22) | drawing.strip(120, 9, length=16))
    site = drawing.site(at=(1, 2), **options)
    assert_arms(site, [30, 120], within=3)
    assert [arm.radius for arm in site.spokes] == pytest.approx([22, 16], abs=1.5)
    assert [arm.width for arm in site.spokes] == pytest.approx([9, 9], abs=0.7)


@pytest.mark.parametrize("bearing", [0, 3, 40, 72])
@pytest.mark.parametrize("radius", [15, 25])
def test_the_outer_corner_of_two_wings_is_no_third(bearing, radius):
    drawing = Drawing(10)
    drawing.build(drawing.strip(bearing, 10, 25) | drawing.strip(bearing + 90, 10, 25))
    site = drawing.site(at=(1, 1), radius=radius, classes="6")
    assert_arms(site, [bearing, bearing + 90], within=3)


@pytest.mark.parametrize("density", [0.5, 2, 10, 40])
def test_a_square_house_has_no_wings(density):
    drawing = Drawing(density, reach=35)
    drawing.build(drawing.strip(30, 12, length=6))
    assert drawing.site(at=(1, 2), classes="6").spokes == []


@pytest.mark.parametrize("thickness", [0.2, 0.5])
def test_the_runs_of_a_fence_on_a_hillside(thickness):
    drawing = Drawing(12)
    drawing.z += 0.1 * drawing.x
    runs = {31.5: 22, 133: 12, 260: 40}
    for bearing, length in runs.items():
        drawing.build(drawing.strip(bearing, thickness, length, start=0), height=1.6, code=1)
    drawing.build(drawing.strip(330, 8, start=5))
    site = drawing.site(at=(1, 2), height="0.5:3")
    assert_arms(site, list(runs), within=2.5)
    assert [arm.radius for arm in site.spokes] == pytest.approx([22, 12, 25], abs=2)


@pytest.mark.parametrize("is_classified", [True, False])
@pytest.mark.parametrize("unit_m", [1, 0.3048])
def test_heights_are_measured_from_the_local_ground(is_classified, unit_m):
    drawing = Drawing(reach=30)
    drawing.z += 0.1 * drawing.x + np.sin(drawing.y / 15)
    car, house = drawing.strip(30, 2, 4), (drawing.x < -10) & (drawing.y > 5)
    drawing.build(car, height=1.5, code=1).build(house)
    drawing.classes *= is_classified
    x, y = drawing.x / unit_m, drawing.y / unit_m
    points = LidarPoints.of(x, y, drawing.z, classification=drawing.classes)
    heights = heights_above_ground(points, unit_m)
    assert np.quantile(np.abs(heights[~car & ~house]), 0.99) < 0.3
    assert heights[car] == pytest.approx(1.5, abs=0.4)
    assert heights[house].min() > 5


@pytest.mark.parametrize(
    ("bearings", "width", "length"),
    [
        ((20, 110, 200), 11, 28),
        ((10, 100, 190, 280), 11, 28),
        ((15, 135, 255), 11, 28),
        ((75, 195, 315), 16, 40),
    ],
)
def test_discovery_finds_where_wings_meet_and_where_each_ends(bearings, width, length):
    drawing = Drawing(4, reach=70)
    found = drawing.build(drawing.strips(bearings, width, length)).discover(classes="6")
    assert_one_junction(found, bearings)
    assert [site.kind for site in found.sites].count("dead end") == len(found.sites) - 1
    assert [link.length for link in found.links] == pytest.approx([length] * len(bearings), abs=2.5)


@pytest.mark.parametrize(("width", "length"), [(12, 35), (30, 15)])
def test_a_plain_building_has_no_wings(width, length):
    drawing = Drawing(4, reach=70)
    assert drawing.build(drawing.strip(70, width, length)).discover(classes="6").sites == []


def test_the_corners_of_a_fence_are_linked():
    drawing = Drawing(4, reach=70)
    corners = 45 * np.exp(1j * np.radians([20, 110, 200, 290]))
    for corner, run in zip(corners, np.roll(corners, -1) - corners, strict=True):
        side = drawing.strip(90 - np.angle(run, deg=True), 0.5, abs(run), origin=corner)
        drawing.build(side & (drawing.classes == 2), 1.7, code=1)
    found = drawing.discover(height="1:2.5")
    assert [site.kind for site in found.sites] == ["corner"] * 4
    assert np.abs(places_of(found.sites)[:, None] - MIDDLE - corners).min(axis=0).max() < 1
    assert [link.length for link in found.links] == pytest.approx([45 * 2**0.5] * 4, abs=3)


def test_a_class_that_is_absent_finds_nothing_and_says_so():
    found = Drawing(2).pave([20, 110, 200]).discover(classes="6")
    assert (found.sites, found.links) == ([], [])
    assert found.warnings == ["Nothing was found: no wing, wall or fence shows in these points."]


def test_house_walls_cars_and_shrubs_are_no_fences():
    drawing = Drawing(12)
    house = drawing.strip(20, 12, 30, start=-30, origin=-20)
    sides = drawing.strip(20, 12.6, 30.3, start=-30.3, origin=-20) & ~house
    drawing.build(house).build(sides, drawing.rng.uniform(0, 8, sides.sum()))
    for bearing, origin in ((10, 5), (70, 9 + 12j), (100, 18)):
        drawing.build(drawing.strip(bearing, 1.8, 3.6, origin=origin), 1.4, code=1)
    drawing.build(drawing.strips([0, 90], 12, 20, origin=15 - 30j), 1.5, code=4)
    assert drawing.discover(height="0.5:2.5").sites == []
