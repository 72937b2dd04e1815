"""The shipped model on real scenes. It was trained on them, so these guard against regressions;
`benchmarks/streets.py` measures it on surveys that it has not seen."""

import json
from collections import Counter

import pytest

import pipeline
from benchmarks import streets
from benchmarks.training import scenes


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    return tmp_path_factory.mktemp("scenes")


def map_and_unit(folder):
    def map_of(name, point_filter=scenes.STREETS):
        return scenes.street_map_of(name, folder, False, point_filter)

    return map_of, lambda name: scenes.archive_of(name, folder).unit_m


def test_networks_of_a_town_a_village_and_a_canal_city(shared, folder):
    scorer, total, (map_of, unit_of) = streets.load_scorer(), Counter(), map_and_unit(folder)
    for name in ("km3", "vaihingen5", "delft"):
        reference = scorer.Reference(shared / "lidar" / "networks" / f"{name}.geojson")
        total.update(scorer.tally(streets.network_of(map_of(name), unit_of(name)), reference))
    for figure, value in scorer.figures(total).items():
        assert value >= streets.TARGETS[figure], figure


def test_paved_squares_are_no_roundabouts(shared, folder):
    map_of, unit_of = map_and_unit(folder)
    sites = streets.network_of(map_of("barcelona"), unit_of("barcelona"))["sites"]
    assert len(sites) > 35 and "roundabout" not in {site["kind"] for site in sites}


def test_labelled_sites(shared, folder):
    labels = json.loads((shared / "lidar" / "sites.json").read_text())
    share, described = streets.score_sites(labels, *map_and_unit(folder), range(3))
    assert share >= 0.8
    assert described.endswith("0 of 36 empty")


def test_a_forest_has_no_streets_and_says_so(shared):
    found = pipeline.discover(shared / "lidar" / "scenes" / "forest")
    assert (found.record.sites, found.record.links) == ([], [])
    assert any("Nothing was found" in warning for warning in found.warnings)
