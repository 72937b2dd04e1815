"""`pipeline.discover` and `pipeline.sites`, beside their commands."""

import geopandas
import networkx
import pytest
import shapely

import pipeline
from pipeline.errors import UsageError
from pipeline.outputs import SITE_FILES
from pipeline.town import write_town
from tests.commands import run_for_result
from tests.discovery import count_same, junctions_of


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    town = write_town(folder, seed=3, size=260, density=2, tile_size=65)
    return folder, town, pipeline.discover(folder)


def test_the_frames_and_the_graph_hold_the_network(survey):
    _, town, result = survey
    record = result.record
    assert len(junctions_of(record)) == len(town.junctions)
    assert result.sites.crs == result.arms.crs == result.links.crs == "EPSG:2154"
    assert list(result.sites.geometry.x) == [site.x for site in record.sites]
    assert len(result.arms) == sum(len(site.spokes) for site in record.sites)
    assert list(result.links.length) == pytest.approx([k.length for k in record.links], abs=0.05)
    graph = result.to_networkx()
    assert (len(graph), graph.size()) == (len(record.sites), 2 * len(record.links))
    assert networkx.is_strongly_connected(graph)


def test_write_gives_the_commands_files(survey, tmp_path):
    folder, _, result = survey
    result.write(tmp_path / "python")
    run_for_result("discover", folder, out=tmp_path / "shell")
    for name in SITE_FILES:
        assert (tmp_path / "python" / name).read_bytes() == (tmp_path / "shell" / name).read_bytes()


def test_sites_may_be_a_frame_in_another_crs(survey):
    folder, _, result = survey
    junctions = junctions_of(result.record)
    frame = result.sites[result.sites["id"].isin([site.id for site in junctions])]
    found = pipeline.sites(folder, sites=frame[["id", "geometry"]].to_crs("EPSG:4326")).record
    assert [site.id for site in found.sites] == [site.id for site in junctions]
    assert count_same(junctions, found.sites) == len(junctions)


def test_an_area_bounds_the_network_and_the_tiles_read(survey, tmp_path):
    folder, town, whole = survey
    west, south, _, north = town.bounds
    box = shapely.box(west, south, west + 150, north)
    geopandas.GeoSeries([box], crs="EPSG:2154").to_file(tmp_path / "area.gpkg")
    part = pipeline.discover(folder, area=tmp_path / "area.gpkg")
    assert part.record.n_points < whole.record.n_points
    assert part.links.within(box.buffer(2)).all()
    inner = [site for site in junctions_of(whole.record) if site.x < west + 120]
    assert count_same(inner, part.record.sites, metres=1, degrees=2) == len(inner) > 0
    assert {site.kind for site in part.record.sites if site.x > west + 146} == {"partial"}
    typed = ",".join(map(str, box.bounds))
    result = run_for_result("discover", folder, "--area", typed, out=tmp_path / "out")
    assert [link["id"] for link in result["links"]] == list(part.links["id"])


def test_a_wrong_keyword_or_value_is_named(survey):
    with pytest.raises(TypeError, match="no option 'clases'"):
        pipeline.discover(survey[0], clases=6)
    with pytest.raises(UsageError, match="height"):
        pipeline.discover(survey[0], height=3)
