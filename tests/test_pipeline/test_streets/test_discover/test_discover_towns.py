"""Discovery on generated towns and real scenes, and what its answer must not depend on."""

import json

import msgspec
import numpy as np
import pytest

from pipeline.cluster import open_cluster
from pipeline.filters import PointFilter
from pipeline.results import SKIPPED_TILE
from pipeline.store.opening import open_archive
from pipeline.streets.discover import Block, BlockResult, discover_blocks, join_blocks, plan_blocks
from pipeline.town import write_town
from tests import discovery
from tests.discovery import discover, write_tiles

STREETS = PointFilter.parse(streets=True)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A hard town, its points, and what is found in it."""
    folder = tmp_path_factory.mktemp("town")
    town = write_town(folder, seed=7, size=350, density=2, tile_size=175, hard=True)
    return town, discovery.read_points(folder), discover(folder)


def across_four_blocks(town, points):
    """Move the points so that a junction lies on the corner of four blocks."""
    junctions = discovery.places_of(town.junctions)
    middle = junctions[np.abs(junctions - junctions.mean()).argmin()]
    shift = np.round(complex(650_500, 6_700_500) - middle)
    return points | {"x": points["x"] + shift.real, "y": points["y"] + shift.imag}, shift


def test_a_hard_town_gives_its_street_graph(survey):
    town, _, found = survey
    for score in discovery.score_town(found, town):
        assert score.true >= 10 and min(score.precision, score.recall) >= 0.85


@pytest.mark.parametrize("density", [0.3, 20])
def test_a_plain_town_is_found_exactly(tmp_path, density):
    town = write_town(tmp_path, seed=3, size=260, density=density)
    for score in discovery.score_town(discover(tmp_path), town):
        assert score.found == score.true > 0 and score.false == 0


def test_links_join_arms_one_to_one_along_the_streets(survey):
    town, _, found = survey
    sites = {site.id: site for site in found.sites}
    ends = [
        end for k in found.links for end in ((k.source, k.source_arm), (k.target, k.target_arm))
    ]
    assert len(sites) == len(found.sites) and len(set(ends)) == len(ends)
    assert all(arm < len(sites[name].spokes) for name, arm in ends)
    midlines = np.concatenate([street.path for street in town.streets]) + complex(*town.bounds[:2])
    for link in found.links:
        path = np.array(link.path) @ [1, 1j]
        ends = discovery.places_of([sites[link.source], sites[link.target]])
        np.testing.assert_allclose(path[[0, -1]], ends, rtol=0, atol=0.01)
        assert link.length == pytest.approx(np.abs(np.diff(path)).sum(), abs=0.05)
        assert np.abs(path[:, None] - midlines).min(axis=1).max() < 6


def test_tiling_order_and_workers_change_nothing(survey, tmp_path):
    _, points, found = survey
    assert discover(write_tiles(tmp_path, points, cuts=3, shuffled=True), workers=2) == found


def test_feet_give_the_same_graph(survey, tmp_path):
    _, points, found = survey
    feet = discover(write_tiles(tmp_path, points, in_feet=True))
    assert discovery.count_same(found.sites, feet.sites, discovery.FOOT) == len(found.sites)
    assert [site.id for site in feet.sites] == [site.id for site in found.sites]
    assert [k.length for k in feet.links] == pytest.approx([k.length for k in found.links], abs=0.5)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            lambda p: {"classification": np.ones_like(p["classification"])}, id="no classes"
        ),
        pytest.param(lambda p: {"intensity": p["intensity"] // 40}, id="small intensities"),
        pytest.param(lambda p: {"intensity": p["intensity"] + 30_000}, id="offset intensities"),
    ],
)
def test_other_surveys_conventions(survey, tmp_path, change):
    town, points, _ = survey
    clean = {name: column[points["classification"] != 7] for name, column in points.items()}
    score = discovery.score_town(discover(write_tiles(tmp_path, clean | change(clean))), town)[0]
    assert min(score.precision, score.recall) >= 0.85


def test_a_junction_on_a_border_appears_once_and_links_cross_it(survey, tmp_path):
    town, points, whole = survey
    points, shift = across_four_blocks(town, points)
    found = discover(write_tiles(tmp_path, points))
    assert np.sum(np.abs(discovery.places_of(found.sites) - complex(650_500, 6_700_500)) < 20) == 1
    found = found._replace(sites=discovery.moved(found.sites, -shift))
    for split, one in zip(*(discovery.score_town(f, town) for f in (found, whole)), strict=True):
        assert split.recall >= one.recall - 0.1 and split.precision >= one.precision - 0.1


def test_blocks_depend_on_their_windows_alone_and_join_in_any_order(survey, tmp_path):
    points, _ = across_four_blocks(*survey[:2])
    block = Block(1300, 13400)
    _, _, east, north = block.window(1.0)
    inside = (points["x"] <= east) & (points["y"] <= north)
    assert not inside.all()
    write_tiles(tmp_path / "whole", points)
    write_tiles(tmp_path / "window", {name: column[inside] for name, column in points.items()})
    with open_cluster() as cluster:
        with open_archive([tmp_path / "window"], cluster) as archive:
            (alone,) = discover_blocks(archive, [block], STREETS, cluster)
        with open_archive([tmp_path / "whole"], cluster) as archive:
            results = list(discover_blocks(archive, plan_blocks(archive), STREETS, cluster))
            stored = msgspec.msgpack.decode(msgspec.msgpack.encode(results), type=list[BlockResult])
            assert join_blocks(stored[::-1], archive) == join_blocks(results, archive)
    assert len(results) == 4 and alone.sites and alone == results[0]


def test_junctions_beside_a_skipped_tile_say_so(tmp_path):
    write_town(tmp_path, seed=3, size=260, density=1, tile_size=65)
    tile = tmp_path / "tile_0_1.laz"
    tile.write_bytes(tile.read_bytes()[:-3000])
    statuses = [site.status for site in discover(tmp_path).sites]
    assert 0 < statuses.count(SKIPPED_TILE) < len(statuses)


def test_real_junctions(shared):
    areas = json.loads((shared / "lidar/junctions.json").read_text())
    scores = [
        discovery.score_labels(discover(shared / "lidar/scenes" / scene).sites, labels)
        for scene, labels in areas.items()
    ]
    total = discovery.Score(*np.sum(scores, axis=0))
    assert min(total.precision, total.recall) >= 0.85


@pytest.mark.parametrize("scene", ["forest", "reunion", "ignbig"])
def test_no_junctions_in_the_country(shared, scene):
    assert discover(shared / "lidar/scenes" / scene).sites == []
