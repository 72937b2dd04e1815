"""Discovery on drawn figures, each of which poses one question."""

from datetime import date

import numpy as np
import pytest

from pipeline.inputs.site_list import SiteRequest
from tests.discovery import chosen, find, junctions_of, places_of, write_tiles
from tests.street_sites import EAST, MIDDLE, NORTH, Drawing, assert_arms, assert_one_junction


@pytest.fixture
def lawn():
    return Drawing(4, reach=120)


def kinds(found):
    return sorted(site.kind for site in found.sites)


@pytest.mark.parametrize("turn", [5, 17, 40])
@pytest.mark.parametrize("figure", [(0, 90, 180), (0, 130, 230), (0, 70, 180, 250)])
def test_a_junction_at_any_angle(lawn, figure, turn):
    bearings = [bearing + turn for bearing in figure]
    found = lawn.pave(bearings, 7).discover()
    assert_one_junction(found, bearings)
    assert kinds(found).count("partial") == len(found.links) == len(bearings)


def test_a_driveway_a_car_park_and_a_bend_are_no_junctions(lawn):
    lawn.paint(lawn.strips([0, 90], 7, origin=-80) | lawn.strip(0, 4, 20, origin=-20))
    lawn.paint(lawn.strip(180, 40, 40, start=0, origin=50))
    assert junctions_of(lawn.discover()) == []


def test_a_street_that_a_house_cuts_off_is_no_arm(lawn):
    lawn.pave([90, 270], 7).paint(lawn.strip(0, 7, start=14.5))
    lawn.build(lawn.strips([90, 270], 10, 12, origin=10j), 7)
    assert junctions_of(lawn.discover()) == []


def test_a_dead_end_is_a_site_and_a_street_that_leaves_is_partial(lawn):
    found = lawn.pave([0, 180], 7).paint(lawn.strip(90, 7, 70)).discover()
    assert kinds(found) == ["T", "dead end", "partial", "partial"]
    for site in found.sites:
        assert (site.status == "partial") == (site.kind == "partial")
        if site.kind == "dead end":
            assert abs(complex(site.x, site.y) - MIDDLE - 70) < 6
            assert_arms(site, [270], within=3)
        if site.kind == "partial":
            assert abs(site.y - NORTH) > 114


def test_a_link_has_its_streets_width_gradient_and_midline(lawn):
    lawn.pave([0, 180], 9).pave([90], 5)
    lawn.z += 0.06 * lawn.x
    found = lawn.discover()
    assert len(found.links) == 3
    for link in found.links:
        path = np.array(link.path) @ [1, 1j] - MIDDLE
        is_side = np.ptp(path.real) > 100
        assert np.abs(path.imag if is_side else path.real).max() < 1.5
        assert link.width == pytest.approx(5 if is_side else 9, abs=1)
        rise = 0.06 * (path[-1] - path[0]).real
        assert link.gradient == pytest.approx(rise / link.length, abs=0.004)
        assert link.confidence > 0.9 and not link.bridge and not link.divided


@pytest.mark.parametrize("has_banks", [True, False])
def test_a_bridge_over_a_street_meets_nothing(lawn, has_banks):
    lawn.pave([20, 110, 200, 290], 7)
    ramp = np.interp(abs(lawn.places), [25, 110], [6, 0])
    deck = lawn.strips([20, 200], 9)
    lawn.build(deck, ramp[deck], 17)
    if has_banks:
        local = lawn.places * np.exp(1j * np.radians(20 - 90))
        banks = np.minimum(ramp - (abs(local.imag) - 4.5) / 2, (abs(local.real) - 7) / 2)
        lawn.build(~deck, banks.clip(0)[~deck], 2)
    found = lawn.discover()
    assert kinds(found) == ["partial"] * 4
    spans = {link.bridge: np.ptp(link.path, axis=0) for link in found.links}
    assert spans[True][1] > 220 and spans[False][0] > 220


@pytest.mark.parametrize("has_bridge", [True, False])
def test_a_link_crosses_a_canal_only_by_a_bridge(lawn, has_bridge):
    lawn.pave([20, 200], 7)
    lawn.kept = ~lawn.strips([110, 290], 10) | (lawn.strips([20, 200], 8) & has_bridge)
    links = lawn.discover().links
    assert [link.bridge for link in links] == ([True] if has_bridge else [False, False])


def test_a_divided_road_is_two_links(lawn):
    lawn.paint(lawn.strips([0, 180], 7, origin=-7) | lawn.strips([0, 180], 7, origin=7))
    lawn.paint(lawn.strips([0, 180], 7, origin=70))
    links = sorted(lawn.discover().links, key=lambda link: link.path[0][0])
    assert [link.divided for link in links] == [True, True, False]


@pytest.mark.parametrize("radius", [8, 13, 19])
@pytest.mark.parametrize("bearings", [(10, 100, 190, 280), (25, 115, 205), (50, 170, 290)])
def test_a_roundabout_is_one_junction_at_its_middle(lawn, bearings, radius):
    lawn.paint(lawn.strips(bearings, 7, start=radius) | (abs(abs(lawn.places) - radius) < 3.5))
    assert assert_one_junction(lawn.discover(), bearings, degrees=10).kind == "roundabout"


def test_a_street_that_parts_round_an_island_is_no_junction(lawn):
    lawn.paint(lawn.strips([70, 250], 7, start=8.5) | (abs(abs(lawn.places) - 9) < 3.5))
    found = lawn.discover()
    assert (kinds(found), len(found.links)) == (["partial"] * 2, 1)


def test_a_short_street_between_two_others_makes_two_junctions(lawn):
    lawn.pave([0, 180]).paint(lawn.strips([0, 180], 6, origin=26) | lawn.strip(90, 6, 26))
    places = np.sort(places_of(junctions_of(lawn.discover())) - MIDDLE)
    assert places == pytest.approx([0, 26], abs=2)


def test_streets_only_a_little_darker_than_the_grass(lawn):
    assert_one_junction(lawn.pave([30, 120, 210], 7, 1000).discover(), [30, 120, 210])


@pytest.mark.parametrize("options", [{}, {"intensity": "3000:"}])
def test_pale_streets(lawn, options):
    assert_one_junction(lawn.pave([30, 120, 210], 7, 5000).discover(**options), [30, 120, 210])


def test_a_slight_move_keeps_the_name(lawn):
    (before,) = junctions_of(lawn.pave([30, 120, 210], 7).discover())
    lawn.x, lawn.y = lawn.x + 1, lawn.y - 1
    (after,) = junctions_of(lawn.discover())
    assert before.id == after.id == "E650080N6700000"


@pytest.mark.parametrize("count", [1, 40, 10**6])
def test_nothing_to_find_is_an_empty_graph_and_a_warning(lawn, count):
    lawn.kept[count:] = False
    found = lawn.discover()
    assert (found.sites, found.links) == ([], [])
    assert "Nothing was found: no street shows in these points." in found.warnings


def test_flat_ground_without_brightness_is_never_an_empty_ok(lawn):
    lawn.intensity[:] = 0
    site = lawn.site()
    assert (site.status, site.spokes) == ("partial", []) and "no intensity" in site.note
    assert any("neither intensity nor colour" in warning for warning in lawn.discover().warnings)


def test_the_newer_of_two_surveys_counts(tmp_path):
    old = Drawing(8, reach=80).pave([20, 110, 200]).points()
    new = Drawing(2, reach=50, seed=1).pave([20, 200, 290]).points()
    write_tiles(tmp_path, old, day=date(2012, 5, 1))
    write_tiles(tmp_path, new, day=date(2024, 5, 1))
    found = find(tmp_path, [SiteRequest("a", EAST, NORTH)])
    assert_arms(found.sites[0], [20, 200, 290], within=2)
    assert found.warnings == ["Surveys of 2012-05 and 2024-05 overlap; the newer is used there."]


def test_surveys_of_different_years_that_only_abut_are_both_used(tmp_path):
    points = Drawing(4).pave([20, 110, 200]).points()
    write_tiles(tmp_path, chosen(points, points["x"] < EAST + 5), day=date(2012, 5, 1))
    write_tiles(tmp_path, chosen(points, points["x"] >= EAST + 5), day=date(2024, 5, 1))
    found = find(tmp_path, [SiteRequest("a", EAST, NORTH)])
    assert_arms(found.sites[0], [20, 110, 200], within=2)
    assert found.warnings == []


def test_a_wet_stretch_that_returns_nothing_is_still_a_street(lawn):
    lawn.pave([20, 200], 7).kept = ~lawn.strips([20, 200], 7, 6)
    assert len(lawn.discover().links) == 1


def test_a_seam_along_a_kerb_is_no_change_of_scale(tmp_path):
    points = Drawing(4, reach=60).pave([0, 90, 180], 9).points()
    whole = find(write_tiles(tmp_path / "whole", points))
    is_west = points["x"] < EAST - 3.2
    write_tiles(tmp_path / "cut", chosen(points, is_west), day=date(2019, 12, 31))
    write_tiles(tmp_path / "cut", chosen(points, ~is_west), day=date(2020, 1, 1))
    assert find(tmp_path / "cut").street_map.digests == whole.street_map.digests
