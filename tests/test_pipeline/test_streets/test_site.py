"""`sites` on drawn junctions, each of which poses one question."""

import numpy as np
import pytest

from pipeline.inputs.site_list import SiteRequest
from pipeline.streets.junctions import kind_of
from pipeline.streets.street_map import BUILDING, NOTHING, SHADES
from tests.street_sites import ASPHALT, EAST, GRASS, NORTH, Drawing, assert_arms

T = [20, 110, 200]


@pytest.mark.parametrize(("density", "within"), [(0.25, 3), (1, 2), (10, 1), (100, 1)])
def test_a_junction_is_measured_from_a_rough_centre_at_any_density(density, within):
    site = Drawing(density, reach=36).pave(T, width=6).site(at=(2.5, -2))
    assert_arms(site, T, within)
    assert (site.status, site.kind) == ("ok", "T")
    assert np.hypot(site.x - EAST, site.y - NORTH) < within / 2
    for arm in site.spokes:
        assert arm.width == pytest.approx(6, abs=0.8)
        assert arm.radius > 23
        assert arm.confidence > 0.85


@pytest.mark.parametrize(
    ("bearings", "kind"),
    [
        ([77], "dead end"),
        ([0, 180], "straight"),
        ([45, 150], "corner"),
        ([10, 42, 200], "Y"),
        ([3, 93, 183, 273], "cross"),
        ([10, 50, 140, 200, 290], "more"),
    ],
)
def test_each_kind_of_site(bearings, kind):
    site = Drawing().pave(bearings, width=5).site(at=(2, -2))
    # The map rounds off a sharp fork.
    assert_arms(site, bearings, within=2 if min(np.diff(bearings), default=90) < 45 else 1)
    assert site.kind == kind
    assert all(0 <= arm.bearing < 360 for arm in site.spokes)


def test_kinds_do_not_depend_on_where_north_is():
    for north in range(0, 360, 25):
        figures = [0, 170], [0, 150], [0, 70, 175], [0, 120, 240], [0, 35, 180]
        kinds = [kind_of([(north + bearing) % 360 for bearing in arms]) for arms in figures]
        assert kinds == ["straight", "corner", "T", "Y", "Y"]


@pytest.mark.parametrize(
    ("width", "radius", "error"),
    [
        (3, 25, 0.6),
        (4, 10, 0.6),
        (14, 25, 0.6),
        (19, 25, 0.6),
        (22, 40, 0.6),
    ],
)
def test_narrow_and_wide_streets(width, radius, error):
    site = Drawing(reach=50).pave(T, width).site(at=(1, 2), radius=radius)
    assert_arms(site, T, within=2)
    assert [arm.width for arm in site.spokes] == pytest.approx([width] * 3, abs=error)


def test_a_large_radius_follows_each_arm_to_its_end():
    drawing = Drawing(1, reach=130).pave([20, 200])
    drawing.intensity[drawing.strip(110, 6, length=70)] = ASPHALT
    drawing.kept = ~drawing.strip(200, 500, start=90)
    site = drawing.site(radius=120)
    assert [arm.radius for arm in site.spokes] == pytest.approx([120, 70, 90], abs=6.5)


@pytest.mark.parametrize("radius", [1, 2, 5])
def test_a_tiny_disc_of_lawn_has_no_arms(radius):
    site = Drawing(reach=15).site(radius=radius)
    assert (site.status, site.spokes) == ("ok", [])


def test_a_drive_is_no_arm():
    drawing = Drawing().pave([20, 200])
    drawing.intensity[drawing.strip(110, 4, length=12)] = ASPHALT
    assert_arms(drawing.site(), [20, 200])


def test_the_other_carriageway_is_no_arm():
    drawing = Drawing(reach=60)
    drawing.paint(drawing.strips([90, 270], 7) | drawing.strips([90, 270], 7, origin=-9j))
    assert_arms(drawing.site(), [90, 270])


def test_a_street_beyond_a_canal_is_no_arm():
    drawing = Drawing().pave(T)
    drawing.kept = ~drawing.strip(110, 200, length=12, start=4)
    assert_arms(drawing.site(), [20, 200])


def test_a_lawn_between_houses_is_no_arm():
    drawing = Drawing().pave([20, 200])
    drawing.build(drawing.strip(110, 30, length=24, start=6) & ~drawing.strip(110, 6))
    assert_arms(drawing.site(), [20, 200])


def test_a_pale_side_street_is_measured_from_wall_to_wall():
    drawing = Drawing().pave([110], width=8, intensity=1100).pave([110], 2, 800).pave([20, 200])
    drawing.build((drawing.intensity == GRASS) & drawing.strip(110, 32, start=0))
    site = drawing.site(at=(2, 1))
    assert_arms(site, T)
    assert site.spokes[1].width == pytest.approx(8, abs=1)


@pytest.mark.parametrize("gain", [0.02, 30])
def test_the_intensity_is_learned_on_any_scale(gain):
    drawing = Drawing().pave([110], intensity=850).pave([20, 200])
    drawing.intensity *= gain
    assert_arms(drawing.site(at=(-2, 2)), T)


def test_a_given_intensity_is_obeyed():
    drawing = Drawing().pave([20, 200]).pave([110], intensity=2 * GRASS)
    assert_arms(drawing.site(intensity="0:900"), [20, 200])
    assert_arms(drawing.site(intensity="2300:"), [110])


@pytest.mark.parametrize("has_intensity", [True, False])
@pytest.mark.parametrize("is_classified", [True, False])
def test_streets_between_buildings_on_a_slope(is_classified, has_intensity):
    drawing = Drawing().pave(T)
    drawing.build((drawing.intensity == GRASS) & drawing.strips(T, 30))
    drawing.z += 0.08 * drawing.x
    drawing.classes *= is_classified
    drawing.intensity *= has_intensity
    assert_arms(drawing.site(at=(2, -2)), T)


def test_a_dark_roof_in_unclassified_data_is_no_arm():
    drawing = Drawing().pave(T)
    drawing.build(drawing.strip(110, 6, start=4))
    drawing.classes[:] = 1
    assert_arms(drawing.site(), [20, 200])


@pytest.mark.parametrize("code", [11, 17, 26])
def test_bridge_decks_and_road_surfaces_count_by_default(code):
    drawing = Drawing().pave(T)
    drawing.build(drawing.strip(110, 6, start=4), height=0, code=code)
    assert_arms(drawing.site(), T)
    assert_arms(drawing.site(classes="2"), [20, 200])


@pytest.mark.xfail(reason="The model takes the shade for a street under trees", strict=True)
def test_dark_ground_under_a_row_of_trees_is_no_arm():
    drawing = Drawing().pave([20, 200])
    shaded = drawing.strip(110, 7, start=3)
    drawing.intensity[shaded] *= drawing.rng.uniform(0.1, 0.9, shaded.sum())
    drawing.returns[shaded] = 2
    drawing.build(shaded & (drawing.rng.random(len(shaded)) < 0.6), code=5)
    assert_arms(drawing.site(), [20, 200])


def test_noise_and_withheld_points_make_no_arm():
    drawing = Drawing().pave(T)
    false = drawing.strip(110, 6, start=3)
    drawing.withheld[false] = True
    assert_arms(drawing.site(), [20, 200])
    assert_arms(drawing.site(keep_withheld=True), T)
    drawing.withheld[:] = False
    assert_arms(drawing.build(false, height=-20, code=7).site(classes="all"), [20, 200])


@pytest.mark.parametrize("curve", [60, -100])
def test_a_curved_arm_has_the_bearing_of_its_tangent(curve):
    drawing = Drawing(4, reach=60).pave([20, 200])
    middle = curve * np.exp(1j * np.radians(90 - 20))
    on_arc = abs(abs(drawing.places - middle) - abs(curve)) < 3
    drawing.paint(on_arc & drawing.strip(110, 200, start=0))
    # The chord to 25 m is off by 12° or 7°.
    assert_arms(drawing.site(at=(2, -2)), T, within=5)


def test_a_site_has_its_height_and_skew():
    drawing = Drawing().pave([20, 80, 200])
    drawing.z += 140 + 0.03 * drawing.x
    site = drawing.site(at=(2, 2))
    assert site.z == pytest.approx(140, abs=0.2)
    assert site.skew == pytest.approx(30, abs=2)


def test_a_gap_of_20_m_makes_a_site_partial():
    drawing = Drawing().pave(T)
    drawing.kept = ~drawing.strip(110, 20, length=28, start=8)
    site = drawing.site()
    assert site.status == "partial" and "cover" in site.note


def test_statuses_say_what_was_seen():
    drawing = Drawing()
    lawn = drawing.site()
    assert (lawn.status, lawn.kind, lawn.x, lawn.note) == ("ok", "none", EAST, "")
    assert drawing.site(at=(500, 0)).status == "no_data"
    drawing.kept = np.hypot(drawing.x, drawing.y) > 28
    assert drawing.site().status == "no_data"
    drawing.kept = drawing.x + drawing.y < 10
    assert drawing.site().status == "partial"


def test_a_filter_that_no_point_passes_is_noted():
    assert Drawing().site(classes="6").note == "No points here pass the filter."


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("code", [1, 6])
def test_a_handful_of_points_gives_no_arms(count, code):
    drawing = Drawing(reach=5)
    drawing.classes[:], drawing.kept[count:] = code, False
    for options in ({}, {"classes": "6"}, {"height": "1:3"}):
        site = drawing.site(**options)
        assert (site.status, site.spokes) == ("partial" if count > 2 else "no_data", [])


def test_the_picture_is_north_up():
    drawing = Drawing().pave([0])
    drawing.build((drawing.x > 10) & (drawing.y > 10))
    drawing.kept = (drawing.x > -10) | (drawing.y > -10)
    found = drawing.discover([SiteRequest("a", EAST, NORTH)])
    picture = found.street_map.window("picture", (EAST - 30, NORTH - 30, EAST + 30, NORTH + 30))
    places = np.add([[22, 22], [-22, -22], [0, 22], [0, -22]], [EAST, NORTH])
    roof, gap, street, lawn = picture.at(places, 0)
    assert (roof, gap) == (BUILDING, NOTHING)
    assert SHADES <= street < lawn
    assert found.profiles[0][0] > 15
