"""`sites` on generated towns: accuracy, statuses, and what the answer must not depend on."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.cluster import Execution, open_cluster
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import Skipped
from pipeline.store.archive import Gap
from pipeline.store.opening import open_archive
from pipeline.streets.finder import find_streets
from pipeline.town import write_town
from tests.discovery import FOOT, count_same, find, junctions_of, read_points, write_tiles
from tests.street_sites import MODES, STREETS, moved, score_labels, town_labels


@pytest.fixture(scope="module")
def cluster():
    with open_cluster(Execution(workers=1)) as opened:
        yield opened


@pytest.fixture(scope="module")
def survey(tmp_path_factory, cluster):
    """A hard town's tiles, its labels and its archive."""
    folder = tmp_path_factory.mktemp("town")
    town = write_town(folder, seed=31, size=340, density=2, tile_size=115, hard=True)
    with open_archive([folder], cluster) as archive:
        yield folder, town_labels(town), archive


def judge(archive, cluster, *places):
    requests = [SiteRequest(str(i), x, y) for i, (x, y) in enumerate(places)]
    return find_streets(archive, STREETS, cluster, requests).sites


@pytest.mark.parametrize("mode", MODES)
def test_a_hard_town(survey, cluster, mode):
    _, labels, archive = survey
    score = score_labels(archive, cluster, labels, mode)
    assert score.right >= 0.85 * score.sites > 10
    assert score.empty_given_arms == 0 < score.empty
    assert np.median(score.errors) < 2


def test_bearings_in_a_town_of_straight_streets(cluster, tmp_path):
    labels = town_labels(write_town(tmp_path, seed=32, size=260, density=4))
    with open_archive([tmp_path], cluster) as archive:
        score = score_labels(archive, cluster, labels, "moved, no filter")
    assert score.right == score.sites > 5
    assert np.median(score.errors) <= 0.5


def test_retiling_shuffling_and_feet_change_nothing(survey, tmp_path):
    folder, labels, _ = survey
    points, requests = read_points(folder), [moved(label, 3, 0) for label in labels]
    sites = find(folder, requests).sites
    assert find(write_tiles(tmp_path / "m", points, cuts=2, shuffled=True), requests).sites == sites
    requests = [SiteRequest(r.id, r.x / FOOT, r.y / FOOT, r.radius) for r in requests]
    in_feet = find(write_tiles(tmp_path / "ft", points, in_feet=True), requests).sites
    assert count_same(sites, in_feet, FOOT) == len(labels)


def test_sites_keep_their_order_whatever_their_batches_and_workers(survey, cluster):
    _, labels, archive = survey
    requests = [moved(label, 3, seed) for seed in range(4) for label in labels]
    requests.insert(5, SiteRequest("far", 0, 0))
    with open_cluster(Execution(workers=2)) as two:
        found = find_streets(archive, STREETS, two, requests)
        assert two.tasks_run > 2
    assert [site.id for site in found.sites] == [request.id for request in requests]
    for i in (0, 5, len(requests) - 1):
        alone = find_streets(archive, STREETS, cluster, [requests[i]])
        assert (alone.sites, alone.profiles) == ([found.sites[i]], [found.profiles[i]])
    assert find_streets(archive, STREETS, cluster, []).sites == []


def test_discoverys_junctions_get_discoverys_arms(survey, cluster):
    _, _, archive = survey
    junctions = junctions_of(find_streets(archive, STREETS, cluster))
    again = judge(archive, cluster, *((site.x, site.y) for site in junctions))
    assert count_same(junctions, again) == len(junctions) >= 10
    assert [site.kind for site in again] == [site.kind for site in junctions]


def test_the_edge_of_the_survey_and_a_missing_tile_are_flagged(survey, cluster):
    _, _, archive = survey
    west, south = archive.bounds[:2]
    places = [(west + x, south + y) for x, y in ((115, 115), (8, 100), (-200, 0))]
    assert [site.status for site in judge(archive, cluster, *places)] == [
        "ok",
        "partial",
        "no_data",
    ]
    holed = archive.only(tile for tile in archive.tiles if "1_1" not in tile.name)
    assert judge(holed, cluster, places[0])[0].status == "partial"


def test_a_skipped_tile_marks_only_the_sites_that_it_may_touch(survey, cluster):
    _, _, archive = survey
    lost = next(tile for tile in archive.tiles if "1_1" in tile.name)
    holed = archive.only(tile for tile in archive.tiles if tile is not lost)
    west, south = lost.bounds[:2]
    places = (west + 57, south + 57), (west - 10, south + 57), (west - 60, south + 57)
    for boxes in ([lost.bounds], []):
        gapped = replace(holed, gaps=[Gap(Skipped("lost.laz", "cut short"), boxes)])
        sites = judge(gapped, cluster, *places)
        assert [site.status for site in sites] == ["skipped_tile", "skipped_tile", "ok"]
        assert "lost.laz" in sites[0].note

    stale = replace(archive, gaps=[Gap(Skipped("lost.laz", "cut short"), [lost.bounds], True)])
    (site,) = judge(stale, cluster, places[0])
    assert (site.status, site.note) == ("ok", "Uses the points stored earlier from lost.laz.")
