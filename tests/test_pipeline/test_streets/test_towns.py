"""Discovery on generated towns, and what its answer must not depend on."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from pipeline.cluster import open_cluster
from pipeline.filters import PointFilter
from pipeline.results import SKIPPED_TILE
from pipeline.store.opening import open_archive
from pipeline.streets.districts import Traced, districts_of, trace_district
from pipeline.streets.joining import join_districts
from pipeline.streets.mapping import block_window, map_block
from pipeline.streets.street_map import Square
from pipeline.town import write_town
from tests import discovery
from tests.discovery import CONVENTIONS, CUTS, chosen, count_same, find, junctions_of, write_tiles

# Four districts, and so four blocks, meet here.
CORNER = complex(650_240, 6_700_160)
STREETS = PointFilter.parse(streets=True)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A hard town, its points, and what is found in it."""
    folder = tmp_path_factory.mktemp("town")
    town = write_town(folder, seed=7, size=350, density=2, tile_size=175, hard=True)
    return town, discovery.read_points(folder), find(folder)


def across_four_blocks(town, points):
    """Move the points so that a junction lies on the corner of four blocks."""
    junctions = discovery.places_of(town.junctions)
    middle = junctions[np.abs(junctions - junctions.mean()).argmin()]
    shift = np.round(CORNER - middle)
    return points | {"x": points["x"] + shift.real, "y": points["y"] + shift.imag}, shift


def test_a_hard_town_gives_its_street_graph(survey):
    town, _, found = survey
    for score in discovery.score_town(found, town):
        assert score.true >= 10 and min(score.precision, score.recall) >= 0.85


@pytest.mark.parametrize("density", [0.3, 20])
def test_a_plain_town_is_found_exactly(tmp_path, density):
    town = write_town(tmp_path, seed=3, size=260, density=density)
    for score in discovery.score_town(find(tmp_path), town):
        assert score.found == score.true > 0 and score.false == 0


def test_links_join_arms_one_to_one_along_the_streets(survey):
    town, _, found = survey
    sites = {site.id: site for site in found.sites}
    ends = [
        end for k in found.links for end in ((k.source, k.source_arm), (k.target, k.target_arm))
    ]
    assert len(sites) == len(found.sites) and len(set(ends)) == len(ends)
    assert all(arm < len(sites[name].spokes) for name, arm in ends)
    assert len({link.id for link in found.links}) == len(found.links)
    midlines = np.concatenate([street.path for street in town.streets]) + complex(*town.bounds[:2])
    for link in found.links:
        path = np.array(link.path) @ [1, 1j]
        ends = discovery.places_of([sites[link.source], sites[link.target]])
        np.testing.assert_allclose(path[[0, -1]], ends, rtol=0, atol=0.01)
        assert link.length == pytest.approx(np.abs(np.diff(path)).sum(), abs=0.05)
        assert np.abs(path[:, None] - midlines).min(axis=1).max() < 6


def test_tiling_order_and_workers_change_nothing(survey, tmp_path):
    _, points, found = survey
    other = find(write_tiles(tmp_path, points, cuts=3, shuffled=True), workers=2)
    assert (other.sites, other.links) == (found.sites, found.links)


def test_feet_give_the_same_graph(survey, tmp_path):
    _, points, found = survey
    feet = find(write_tiles(tmp_path, points, in_feet=True))
    assert count_same(found.sites, feet.sites, discovery.FOOT, degrees=1) == len(found.sites)
    assert [site.id for site in feet.sites] == [site.id for site in found.sites]
    assert [k.length for k in feet.links] == pytest.approx([k.length for k in found.links], abs=0.5)


@pytest.mark.parametrize("name", CONVENTIONS)
def test_no_convention_matters(survey, tmp_path, name):
    town, points, found = survey
    other = find(write_tiles(tmp_path, CONVENTIONS[name](points), CUTS))
    score = discovery.score_town(other, town)[0]
    assert min(score.precision, score.recall) >= 0.85
    before, after = junctions_of(found), junctions_of(other)
    assert count_same(before, after, metres=3, degrees=10) >= 0.93 * max(len(before), len(after))
    assert other.warnings == []


def test_coordinates_alone_give_streets_and_a_warning(survey, tmp_path):
    town, points, _ = survey
    found = find(write_tiles(tmp_path, {axis: points[axis] for axis in "xyz"}))
    assert any("neither intensity nor colour" in warning for warning in found.warnings)
    assert discovery.score_town(found, town)[0].found > 0
    assert all(site.note for site in found.sites)


def test_a_junction_on_a_border_appears_once_and_links_cross_it(survey, tmp_path):
    town, points, whole = survey
    points, shift = across_four_blocks(town, points)
    found = find(write_tiles(tmp_path, points))
    assert np.sum(np.abs(discovery.places_of(found.sites) - CORNER) < 20) == 1
    found = replace(found, sites=discovery.moved(found.sites, -shift))
    for split, one in zip(*(discovery.score_town(f, town) for f in (found, whole)), strict=True):
        assert split.recall >= one.recall - 0.1 and split.precision >= one.precision - 0.1


def test_a_block_depends_on_its_window_alone(survey, tmp_path):
    points, _ = across_four_blocks(*survey[:2])
    block = Square(2031, 20937)
    _, _, east, north = block_window(block, 1.0)
    inside = (points["x"] <= east) & (points["y"] <= north)
    assert not inside.all()
    blocks = []
    for name, part in {"whole": points, "window": chosen(points, inside)}.items():
        tiles = write_tiles(tmp_path / name, part)
        with open_cluster() as cluster, open_archive([tiles], cluster) as archive:
            blocks.append(map_block(archive, block, STREETS))
    assert blocks[0] == blocks[1] is not None


def test_stored_districts_join_in_any_order(survey, tmp_path):
    found = find(write_tiles(tmp_path, across_four_blocks(*survey[:2])[0]))
    traced = [trace_district(found.street_map, d, 1) for d in districts_of(found.street_map.blocks)]
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(traced), type=list[Traced])
    sites, links = join_districts(stored[::-1], 1)
    assert len(traced) == 4
    assert ([measured.site for measured in sites], links) == (found.sites, found.links)


def test_junctions_beside_a_skipped_tile_say_so(tmp_path):
    write_town(tmp_path, seed=3, size=260, density=1, tile_size=65)
    tile = tmp_path / "tile_0_1.laz"
    tile.write_bytes(tile.read_bytes()[:-3000])
    statuses = [site.status for site in find(tmp_path).sites]
    assert 0 < statuses.count(SKIPPED_TILE) < len(statuses)
