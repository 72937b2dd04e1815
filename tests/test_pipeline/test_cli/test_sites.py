import json
import math
import shutil

import fsspec
import numpy as np
import pytest

from pipeline.outputs import SITE_FILES
from pipeline.town import write_town
from tests.commands import assert_refused, run, run_for_result
from tests.lidar_files import EAST, NORTH, junction, write_las


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A town's folder of tiles, its junctions, and a file that lists them 2 m out."""
    folder = tmp_path_factory.mktemp("town")
    town = write_town(folder / "tiles", seed=3, size=200, density=4, tile_size=100)
    rows = [f"{site.id},{site.x + 2},{site.y}\n" for site in town.junctions]
    (folder / "sites.csv").write_text("".join(["id,x,y\n", *rows, "elsewhere,0,0\n"]))
    return folder / "tiles", town.junctions, folder / "sites.csv"


def test_from_tiles_to_arms(place, tmp_path):
    tiles, junctions, sites = place
    result = run_for_result("sites", tiles, "--sites", sites, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*SITE_FILES, ".mcda"}
    assert (result["format_version"], result["crs"], result["skipped"]) == (1, "EPSG:2154", [])
    assert "points of noise" in result["settings"]["note"] and not result["warnings"]
    *found, elsewhere = result["sites"]
    assert (elsewhere["status"], elsewhere["spokes"]) == ("no_data", [])
    assert len(junctions) > 1
    for site, truth in zip(found, junctions, strict=True):
        assert site["id"] == truth.id and len(site["spokes"]) == len(truth.arms)
        assert math.dist((site["x"], site["y"]), (truth.x, truth.y)) < 1.5


def test_every_file_is_the_same_on_any_workers_and_from_a_store(place, tmp_path):
    tiles, _, sites = place
    store = tmp_path / "town.zarr"
    runs = [(tiles, "--workers", 1), (tiles, "--workers", 2, "--store", store), (store,)]
    for number, arguments in enumerate(runs):
        run_for_result("sites", *arguments, "--sites", sites, out=tmp_path / str(number))
    for name in SITE_FILES:
        first, second, stored = ((tmp_path / str(n) / name).read_bytes() for n in range(3))
        # The report names its input.
        assert first == second and (first == stored or name == "report.html")


def test_a_run_on_one_tile_leaves_the_rest_of_a_store(place, tmp_path):
    tiles, _, sites = place
    store, options = tmp_path / "town.zarr", ("--sites", sites)
    whole = run_for_result("sites", tiles, "--store", store, *options, out=tmp_path / "out")
    one = min(tiles.glob("*.laz"))
    part = run_for_result("sites", one, "--store", store, *options, out=tmp_path / "out")
    assert part["n_points"] < whole["n_points"]
    assert run_for_result("sites", store, *options, out=tmp_path / "out") == whole


def test_an_empty_answer_says_what_the_survey_lacks(tmp_path):
    points = junction()
    points["intensity"] = 0
    (tmp_path / "sites.csv").write_text(f"id,x,y\na,{EAST},{NORTH}\n")
    job = ("sites", write_las(tmp_path / "a.las", points), "--sites", tmp_path / "sites.csv")
    result = run_for_result(*job, out=tmp_path / "out")
    assert "no intensity" in result["sites"][0]["note"]
    assert ["neither intensity nor colour" in warning for warning in result["warnings"]] == [True]
    result = run_for_result(*job, "--classes", 6, out=tmp_path / "out")
    assert result["warnings"] == ["No point is in class 6 (classes present: 2)."]


def test_the_sites_file_and_the_results_may_lie_among_the_inputs(tmp_path):
    points = junction()
    np.save(tmp_path / "tile.npy", points)
    (tmp_path / "sites.csv").write_text(f"id,x,y,z\na,{EAST},{NORTH},20\n")
    for _ in range(2):
        job = ("sites", tmp_path, "--sites", tmp_path / "sites.csv")
        result = run_for_result(*job, out=tmp_path / "out")
        assert (result["n_points"], len(result["sites"][0]["spokes"])) == (len(points), 3)


def test_results_go_to_a_url(place, tmp_path):
    tiles, junctions, sites = place
    outcome = run("sites", tiles, "--sites", sites, "--out", f"memory:/{tmp_path}")
    assert junctions[0].id in outcome.stdout and f"{tmp_path}/report.html" in outcome.stderr
    result = json.loads(fsspec.filesystem("memory").cat_file(f"{tmp_path}/result.json"))
    assert len(result["sites"]) == len(junctions) + 1


def test_a_bad_tile_is_skipped_with_status_3(place, tmp_path):
    tiles, _, sites = place
    shutil.copytree(tiles, tmp_path / "tiles")
    (tmp_path / "tiles" / "bad.laz").write_bytes(b"")
    outcome = run("sites", tmp_path / "tiles", "--sites", sites, "--out", tmp_path, "--quiet")
    assert (outcome.exit_code, outcome.stdout) == (3, "")
    assert outcome.stderr.startswith("Skipped") and "bad.laz" in outcome.stderr
    assert "bad.laz" in json.loads((tmp_path / "result.json").read_bytes())["skipped"][0]["file"]
    assert "bad.laz" in (tmp_path / "report.html").read_text()


def test_mistakes_leave_nothing_behind(place, tmp_path):
    tiles, _, sites = place
    swapped = tmp_path / "swapped.csv"
    swapped.write_text(sites.read_text().replace("id,x,y", "id,y,x"))
    for arguments, status, cause in [
        ((tmp_path / "absent.laz", "--sites", sites), 1, "absent.laz"),
        ((tiles, "--sites", tmp_path / "absent.csv"), 1, "absent.csv"),
        ((tiles, "--sites", tiles), 1, "folder"),
        ((tiles, "--sites", swapped), 1, "swapped"),
        ((tiles, "--sites", sites, "--radius", "1e9"), 2, "--radius"),
        ((tiles, "--sites", sites, "--crs", "EPSG:0"), 2, "EPSG:0"),
    ]:
        assert_refused("sites", *arguments, out=tmp_path / "out", status=status, cause=cause)


def test_a_users_report_is_refused_before_any_work(place, tmp_path):
    tiles, _, sites = place
    (tmp_path / "report.html").write_text("mine")
    outcome = run("sites", tiles, "--sites", sites, "--out", tmp_path, "--store", tmp_path / "s")
    assert outcome.exit_code == 1 and "report.html was not written by mcda" in outcome.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("report.html", "mine")
    ]
