"""What a morning's list holds, and the names of its junctions."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import laspy
import pytest
import shapely
from shapely.affinity import rotate
from shapely.ops import substring

from pipeline.against import read_counterpart
from pipeline.nightly.summary import versions
from pipeline.streets.mapping import predict
from tests.commands import run
from tests.nights import fly_again, rework, streets_of

STREET, WIDTH = max(streets_of(), key=lambda street: street[0].length * street[1])
STRETCH = substring(STREET, STREET.length / 2 - 25, STREET.length / 2 + 25)
# Written by version 0.1.0 in /tmp/job: two nights of discovery on one tile of a generated town.
RELEASED = Path(__file__).with_name("version_0_1_0.tar.xz")


@pytest.fixture
def job(job):
    job.configure(sites=None)
    return job


def band(line, margin=2.0):
    return line.buffer(WIDTH / 2 + margin, cap_style="flat")


def kinds(job):
    return [kind for kind, _ in job.changes()]


def place(item):
    return shapely.Point(item["x"], item["y"])


def junctions(job):
    return {s["id"]: place(s) for s in job.read("result.json")["sites"] if len(s["spokes"]) > 2}


def assert_names_kept(before, after):
    assert len(before.keys() & after.keys()) >= 0.9 * len(before)
    for name, point in before.items():
        if name in after or any(point.distance(other) < 6 for other in after.values()):
            assert after[name].distance(point) < 10


def test_another_flight_changes_nothing_and_keeps_the_names(job):
    job.night()
    before, links = junctions(job), {link["id"] for link in job.read("result.json")["links"]}
    for path in job.tiles.iterdir():
        tile = laspy.read(path)
        tile.x = tile.x + 0.9  # enough to change many names that are made from places
        tile.write(path)
    fly_again(job.tiles, seed=1)
    assert job.night()["changes"] == {}
    assert_names_kept(before, junctions(job))
    result = job.read("result.json")
    sites = {site["id"]: site for site in result["sites"]}
    assert len(links & {link["id"] for link in result["links"]}) > 0.8 * len(links)
    for link in result["links"]:
        assert link["id"].startswith(f"{link['source']}-{link['target']}")
        assert link["path"][0] == [sites[link["source"]][axis] for axis in "xy"]
    assert job.results() == job.from_scratch()
    fresh = json.loads((job.folder / "scratch" / "result.json").read_bytes())["sites"]
    assert {site["id"] for site in fresh} != sites.keys()


@pytest.mark.parametrize("work", ["grass", "build"])
def test_a_street_that_goes_and_comes_back_is_one_entry_each_time(job, work):
    first = job.night()["run"]
    rework(job.tiles, band(STRETCH), work)
    fly_again(job.tiles, seed=2)
    assert job.night()["changes"] == {"link_vanished": 1}
    ((_, change),) = job.changes()
    assert place(change).distance(STRETCH.centroid) < 10 and 0.5 <= change["confidence"] < 1
    earlier = job.read(f"runs/{first}/result.json")
    assert change["link"] in {link["id"] for link in earlier["links"]}
    assert "street vanished" in job.outcome.stderr
    assert "street vanished" in (job.out / "report.html").read_text()

    assert job.night()["changes"] == {}
    assert "street vanished" not in (job.out / "report.html").read_text()
    job.deliver("old")
    assert job.night()["changes"] == {"link_appeared": 1}


def test_fresh_asphalt_is_no_change(job):
    job.night()
    rework(job.tiles, band(STRETCH, 0), "pave")
    assert job.night()["changes"] == {}


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_a_junction_that_is_grassed_over_is_one_entry(job, sites):
    job.configure(sites=sites)
    job.night()
    name, center = min(junctions(job).items(), key=lambda item: item[1].distance(STRETCH))
    rework(job.tiles, center.buffer(30), "grass")
    job.night()
    ((kind, change),) = job.changes()
    assert kind == "junction vanished" and place(change).distance(center) < 5
    assert name in change["sites"]


def test_a_listed_site_loses_an_arm_and_streets_elsewhere_do_not_count(job):
    x, y = STREET.coords[0]
    (job.folder / "sites.csv").write_text(f"id,x,y\nmine,{x},{y}\n")
    job.configure(sites="sites.csv")
    job.night()
    (site,) = job.read("result.json")["sites"]
    far = max(streets_of(), key=lambda street: street[0].distance(STREET))[0]
    rework(job.tiles, band(substring(STREET, 7, 55)) | band(far), "grass")
    job.night()
    ((kind, change),) = job.changes()
    assert (kind, change["site"]) == ("arm vanished", "mine")
    assert change["previous_bearing"] in [arm["bearing"] for arm in site["spokes"]]


def test_an_arm_that_swings_has_turned(job):
    job.night()
    arm = substring(STREET, 0, 60)
    rework(job.tiles, band(substring(arm, 6, 60)), "grass")
    rework(job.tiles, band(rotate(arm, 14, STREET.coords[0]), 0), "pave")
    job.night()
    ((kind, change),) = job.changes()
    assert kind == "arm turned" and place(change).distance(shapely.Point(STREET.coords[0])) < 5
    assert 5 <= (change["previous_bearing"] - change["bearing"]) % 360 <= 20


def test_a_street_laid_beside_its_old_course_has_moved(job):
    job.night()
    rework(job.tiles, band(STRETCH), "grass")
    rework(job.tiles, band(STRETCH.offset_curve(15), 0), "pave")
    assert job.night()["changes"] == {"link_moved": 1}


def test_a_slow_drift_is_listed_once(job):
    job.night()
    listed = []
    for share in (0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1):
        job.deliver("old")
        rework(job.tiles, band(STRETCH), "grass", share)
        job.night()
        listed += kinds(job)
    assert listed == ["link vanished"]


@pytest.mark.parametrize("hiding", ["drop", "plant"])
def test_a_change_made_out_of_sight_is_listed_when_the_place_is_seen_again(job, hiding):
    job.configure(keep_runs=1)
    job.night()
    before = junctions(job)
    rework(job.tiles, STREET.buffer(14), hiding)
    for seed in (3, 4):
        fly_again(job.tiles, seed)
        job.night()
        assert kinds(job) == (["site uncovered"] if (hiding, seed) == ("drop", 3) else [])
        assert bool(job.read("changes.json")["unseen"]) == ((hiding, seed) == ("plant", 3))
    job.deliver("old")
    rework(job.tiles, band(STRETCH), "grass")
    job.night()
    assert kinds(job) == ["link vanished"] + ["site covered"] * (hiding == "drop")
    assert_names_kept(before, junctions(job))
    kept = list((job.out / ".mcda-nightly" / "baselines").iterdir())
    assert len(kept) <= 1 + 2 * 4


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_tiles_that_go_and_come_change_only_the_extent(job, sites):
    job.configure(sites=sites)
    job.night()
    before = junctions(job)
    for path in job.tiles.glob("tile_[01]_*"):
        path.unlink()
    counts = job.night()["changes"]
    assert list(counts) == ["site_uncovered"] and (sites or counts["site_uncovered"] == 1)
    named = {n for _, change in job.changes() for n in change.get("sites", [change["site"]])}
    # The sites file also lists the places of another town, where arms are borderline.
    assert {n for n in before.keys() - junctions(job).keys() if "new" not in n} <= named
    assert "tile_0_0.laz" in (job.out / "report.html").read_text()
    job.deliver("old")
    assert job.night()["changes"] == {"site_covered": counts["site_uncovered"]}
    assert junctions(job) == before


def test_a_gap_through_an_arm_makes_its_site_partial(job):
    x, y = STREET.coords[0]
    (job.folder / "sites.csv").write_text(f"id,x,y\nmine,{x},{y}\n")
    job.configure(sites="sites.csv")
    assert job.night()["sites"] == {"ok": 1}
    rework(job.tiles, substring(STREET, 6, 26).buffer(20, cap_style="flat"), "drop")
    summary = job.night()
    assert (summary["sites"], summary["changes"]) == ({"partial": 1}, {"site_uncovered": 1})


@pytest.mark.parametrize("cause", ["setting", "version", "lost evidence"])
def test_only_the_ground_counts_on_a_night_with_another_method(job, monkeypatch, cause):
    job.night()
    before = junctions(job)
    if cause == "setting":
        job.configure(classes=[2], z="0:9000")
    elif cause == "version":
        monkeypatch.setitem(versions(), "l1-mcda", "99")
        # It believes in no street on a band across each block.
        monkeypatch.setattr("pipeline.streets.mapping.predict", predict_faintly)
    else:
        shutil.rmtree(job.out / ".mcda-nightly")
    rework(job.tiles, band(STRETCH), "build")
    job.night()
    assert "analysed again" in job.read("changes.json")["notes"][0]
    assert kinds(job) == ["link vanished"]
    assert cause == "version" or junctions(job).keys() <= before.keys()


def predict_faintly(*arguments):
    found = predict(*arguments)
    found.street[120:150] = 1e-6
    return found


def test_a_survey_that_cannot_be_drawn_again_is_not_compared(job):
    job.night()
    before = junctions(job)
    shutil.rmtree(job.store)
    job.configure(intensity="0:450")
    assert job.night()["changes"] == {}
    assert "not compared" in job.read("changes.json")["notes"][0]
    assert before.keys() & junctions(job).keys()


def test_damaged_evidence_is_named_and_makes_no_change(job):
    job.night()
    for path in (job.out / ".mcda-nightly" / "baselines").glob("*.block"):
        path.write_bytes(path.read_bytes()[:999] + b"wrong" + path.read_bytes()[1004:])
    fly_again(job.tiles, seed=5)
    assert job.night()["changes"] == {}
    assert "damaged" in job.read("changes.json")["unseen"][0]["why"]
    rework(job.tiles, band(STRETCH), "build")
    assert job.night()["changes"] == {"link_vanished": 1}


@pytest.mark.parametrize("fatal", [".block", ".baseline", "changes.json", "files.json"])
def test_a_night_that_dies_loses_no_change(job, monkeypatch, fatal):
    job.night()
    rework(job.tiles, band(STRETCH), "build")
    replace = os.replace

    def die(source, target):
        if str(target).endswith(fatal):
            raise OSError("Killed")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", die)
        job.night(status=1)
    assert job.night()["changes"] == {"link_vanished": 1}
    assert '"changed":[["' in (job.out / "report.html").read_text()


def test_a_run_that_is_renamed_to_keep_it_stays_in_the_history_with_its_evidence(job):
    job.configure(keep_runs=1)
    job.night()
    rework(job.tiles, band(STRETCH), "build")
    last = job.night()["run"]
    kept = (job.out / "runs" / last).rename(job.out / "runs" / "roadworks")
    job.deliver("old")
    summary = job.night()
    assert (summary["previous_run"], summary["changes"]) == (last, {"link_appeared": 1})
    assert summary["run"].startswith("000003")
    assert read_counterpart(kept).street_map is not None


def test_a_name_goes_to_no_other_place(job):
    job.night()
    before = junctions(job)
    job.deliver("new")
    job.night()
    for name, point in junctions(job).items():
        assert name not in before or before[name].distance(point) <= 15
    job.deliver("old")
    job.night()
    assert junctions(job) == before


def test_a_new_wing_is_listed_where_buildings_are_sought(job):
    job.configure(classes=[6])
    job.night()
    fly_again(job.tiles, seed=6)
    rework(job.tiles, STRETCH.buffer(3, cap_style="flat"), "build")
    assert job.night()["changes"] == {"link_appeared": 1}


def test_an_area_limits_a_night(job):
    area = STRETCH.buffer(40).bounds
    job.configure(area=list(area))
    assert job.night()["tiles"]["total"] < 16
    rework(job.tiles, band(STRETCH), "build")
    assert job.night()["changes"] == {"link_vanished": 1}


def test_a_folder_of_the_released_version_goes_on(tmp_path):
    with tarfile.open(RELEASED) as packed:
        packed.extractall(tmp_path, filter="data")
    out, config = tmp_path / "results", tmp_path / "nightly.toml"
    old_runs = {path: path.read_bytes() for path in out.glob("runs/*/*")}
    last = json.loads((out / "run.json").read_bytes())["run"]
    before = json.loads((out / "result.json").read_bytes())["sites"]

    outcome = run("nightly", config, "--json")
    summary = json.loads(outcome.stdout)
    assert (outcome.exit_code, summary["previous_run"], summary["changes"]) == (0, last, {})
    assert summary["run"].startswith("000003") and "source" in summary["differs_in"]
    assert all(path.read_bytes() == content for path, content in old_runs.items())
    after = {site["id"]: site for site in json.loads((out / "result.json").read_bytes())["sites"]}
    assert before and all(place(after[site["id"]]).distance(place(site)) < 8 for site in before)

    street, width = max(streets_of(1, 150, shift=0), key=lambda street: street[0].length)
    rework(tmp_path / "tiles", substring(street, 12, 60).buffer(width / 2 + 2), "build")
    summary = json.loads(run("nightly", config, "--json", "--keep-runs", 2).stdout)
    assert summary["changes"] == {"link_vanished": 1}
    assert len(list((out / "runs").iterdir())) == 2
