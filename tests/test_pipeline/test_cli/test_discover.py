"""`mcda discover` and `mcda demo`."""

import json

import pyogrio
import pytest

from pipeline.town import write_town
from tests.commands import assert_refused, run, run_for_result


def junctions_of(result):
    return {site["id"] for site in result["sites"] if len(site["spokes"]) >= 3}


def test_demo_prints_the_towns_junctions_and_can_be_run_again(tmp_path):
    out = tmp_path / "my demo"
    outcome = run("demo", "--out", out)
    assert outcome.exit_code == 0, outcome.stderr
    result = json.loads((out / "result.json").read_bytes())
    assert f"a town with {len(junctions_of(result))} junctions" in outcome.stderr
    assert str(out / "report.html") in outcome.stderr
    for site, line in zip(result["sites"], outcome.stdout.splitlines()[1:], strict=True):
        assert line.startswith(site["id"]) and f"{site['spokes'][0]['bearing']:.1f}" in line
    assert run_for_result("demo", out=out) == result


def test_demo_neither_reads_nor_replaces_a_users_tiles(tmp_path):
    (tmp_path / "demo-town").mkdir()
    theirs = tmp_path / "demo-town" / "tile_0_0.laz"
    theirs.write_text("kept")
    outcome = run("demo", "--out", tmp_path)
    assert outcome.exit_code == 1 and "tile_0_0.laz was not written by mcda" in outcome.stderr
    moved = theirs.rename(theirs.with_name("theirs.laz"))
    assert run_for_result("demo", out=tmp_path)["skipped"] == []
    assert moved.read_text() == "kept"


def test_demo_needs_a_folder(tmp_path):
    (tmp_path / "file").write_text("kept")
    for out in ("memory://demo", tmp_path / "file"):
        outcome = run("demo", "--out", out)
        assert outcome.exit_code != 0 and len(outcome.stderr.splitlines()) == 1
    assert (tmp_path / "file").read_text() == "kept"


def test_discover_writes_a_graph_and_the_same_from_its_store(tmp_path):
    town = write_town(tmp_path / "tiles", seed=3, size=260, density=1)
    store, out = tmp_path / "town.zarr", tmp_path / "out"
    result = run_for_result("discover", tmp_path / "tiles", "--store", store, out=out)
    junctions, links = junctions_of(result), result["links"]
    between = [link for link in links if {link["source"], link["target"]} <= junctions]
    assert (len(junctions), len(between)) == (len(town.junctions), len(town.links))
    assert pyogrio.read_info(out / "spokes.gpkg", layer="links")["features"] == len(links)
    again = run_for_result("discover", store, out=tmp_path / "again")
    assert (again["sites"], again["links"]) == (result["sites"], result["links"])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"), [((), 1, "nowhere"), (("--height", "3"), 2, "--height")]
)
def test_discover_refuses_in_one_line(tmp_path, arguments, status, cause):
    command = "discover", tmp_path / "nowhere", *arguments
    assert_refused(*command, out=tmp_path / "out", status=status, cause=cause)
