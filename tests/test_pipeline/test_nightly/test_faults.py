import errno
import itertools
import os
import shutil
import signal
import subprocess

import laspy
import numpy as np
import psutil
import pytest

from tests.commands import run as command
from tests.dask_processes import wait_until
from tests.nights import COMMAND, results_in

MIDDLE = "tile_1_1.laz"


def statuses(job):
    return [job.read(f"runs/{name}/run.json")["status"] for name in job.runs()]


def arms(job):
    return {site["id"]: site["spokes"] for site in job.read("result.json")["sites"]}


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-3000])


def test_a_bad_tile_is_named_by_the_sites_that_needed_it(job):
    cut_short(job.tiles / MIDDLE)
    for _ in range(2):
        summary = job.night(status=3)
        assert summary["status"] == "partial" and MIDDLE in summary["skipped"][0]["file"]
        assert 0 < summary["sites"]["skipped_tile"] < sum(summary["sites"].values())
        assert job.results() == job.from_scratch()
    job.deliver("old", MIDDLE)
    assert "skipped_tile" not in job.night()["sites"]
    assert job.results() == job.from_scratch()


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_a_bad_upload_does_not_analyse_the_city_again(job, sites):
    job.configure(sites=sites)
    job.night()
    (job.tiles / "upload.laz").touch()
    assert job.night(status=3)["work"]["analyzed"] == 0
    assert job.results() == job.from_scratch()


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_nothing_vanishes_with_an_unreadable_tile_or_folder(job, sites):
    job.configure(sites=sites)
    job.night()
    before = arms(job)
    for harm in (
        lambda: cut_short(job.tiles / MIDDLE),
        lambda: shutil.rmtree(job.tiles),
        job.tiles.mkdir,  # as a share that is not mounted looks
    ):
        harm()
        summary = job.night(status=3)
        assert (summary["changes"], arms(job)) == ({}, before)
        assert summary["tiles"]["removed"] == summary["work"]["analyzed"] == 0
    job.deliver("old")
    assert job.night()["changes"] == {} and arms(job) == before


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_nothing_vanishes_when_tiles_give_way_to_an_empty_upload(job, sites):
    job.configure(sites=sites)
    job.night()
    for path in job.tiles.glob("tile_[01]_*"):
        path.unlink()
    (job.tiles / "west.laz").touch()
    assert set(job.night(status=3)["changes"]) == {"site_uncovered"}
    for _ in range(2):
        listed = job.read("changes.json")
        assert "west.laz" in listed["unseen"][0]["what"] and listed["not_compared"][0]["spokes"]
        assert "west.laz" in (job.out / "report.html").read_text().partition('"changes-data"')[2]
        assert job.night(status=3)["changes"] == {}
    (job.tiles / "west.laz").unlink()
    assert job.night()["changes"] == {} and job.read("changes.json")["not_compared"] == []


def test_an_empty_sub_folder_loses_no_tile(job):
    job.configure(sites=None)
    (job.tiles / "disk").mkdir()
    for path in job.tiles.glob("tile_[01]_*"):
        shutil.move(path, job.tiles / "disk")
    job.night()
    before = arms(job)
    shutil.rmtree(job.tiles / "disk")
    (job.tiles / "disk").mkdir()
    summary = job.night(status=3)
    assert (summary["changes"], summary["tiles"]["total"], arms(job)) == ({}, 16, before)
    assert len(summary["skipped"]) == len(job.read("changes.json")["unseen"]) == 8


@pytest.mark.parametrize("form", ["header alone", "preallocated", "text cut at a line"])
def test_a_tile_that_is_being_replaced_keeps_its_points(job, form):
    tile, path = laspy.read(job.tiles / MIDDLE), job.tiles / MIDDLE
    if form != "header alone":
        path.unlink()
        path = path.with_suffix(".las" if form == "preallocated" else ".xyz")
    if path.suffix == ".xyz":
        job.configure(crs=2154)
        table = np.column_stack([tile.xyz, tile.intensity])
        np.savetxt(path, table, "%.2f", header="x y z intensity", comments="")
    else:
        tile.write(path)
    job.night()
    before, whole = arms(job), path.read_bytes()
    if form == "header alone":
        laspy.LasData(tile.header, tile.points[:0]).write(path)
    elif form == "preallocated":
        path.write_bytes(whole[: len(whole) // 5].ljust(len(whole), b"\0"))
    else:
        path.write_bytes(whole[: whole.index(b"\n", len(whole) // 5) + 1])
    summary = job.night(status=3)
    assert (summary["changes"], arms(job)) == ({}, before)
    assert path.name in (job.out / "report.html").read_text().partition('"changes-data"')[2]
    assert [item["what"] for item in job.read("changes.json")["unseen"]] == [str(path)]
    path.write_bytes(whole)
    assert job.night()["changes"] == {} and arms(job) == before


def test_a_tile_that_stays_cut_for_a_night_is_uncovered_ground(job):
    job.configure(sites=None)
    job.night()
    tile = laspy.read(job.tiles / MIDDLE)
    tile[tile.x < np.quantile(tile.x, 0.2)].write(job.tiles / MIDDLE)
    assert job.night(status=3)["changes"] == {}
    assert job.night()["changes"] == {"site_uncovered": 1}


def test_nothing_that_a_person_edited_or_ingested_is_deleted(job, tmp_path):
    job.configure(keep_runs=4, inputs=["tiles/tile_[01]_[01].laz"])
    edits = {"arms.csv": b"mine\n", "log.jsonl": b'{"event":"seen"}\n', "run.json": b"\n"}
    runs = [job.out / "runs" / job.night()["run"] for _ in range(4)]
    for run, (name, added) in zip(runs, edits.items(), strict=False):
        (run / name).write_bytes((run / name).read_bytes() + added)
    assert command("ingest", job.tiles / "tile_3_3.laz", "--store", job.store).exit_code == 0
    job.configure(keep_runs=1)
    assert job.night()["tiles"]["removed"] == 0
    assert [run.exists() for run in runs] == [True, True, True, False]
    assert all(
        (run / n).read_bytes().endswith(edits[n]) for run, n in zip(runs, edits, strict=False)
    )
    assert "tile_3_3.laz" in (job.store / "manifest.json").read_text()


def test_work_grows_with_the_area_of_a_diagonal_strip(job):
    tile = laspy.read(job.tiles / MIDDLE)
    tile.x, tile.y = np.add.outer([tile.x[0], tile.y[0]], np.linspace(0, 3000, len(tile)))
    tile.write(job.folder / "strip.laz")
    job.configure(sites=None, inputs=["strip.laz"])
    assert 10 <= job.night()["work"]["analyzed"] <= 30  # of the 110 under its bounds


def test_a_damaged_store_is_rebuilt_or_said_to_be_lost(job):
    job.night()
    for chunk in job.store.glob("tiles/*/c.*"):
        chunk.write_bytes(bytes(chunk.stat().st_size))
    job.configure(z="0:9000")
    assert any("Rebuilt" in warning for warning in job.night()["warnings"])
    assert job.results() == job.from_scratch("--z", "0:9000")

    for chunk in job.store.glob("tiles/*/c.*"):
        chunk.unlink()
    cut_short(job.tiles / MIDDLE)
    job.configure(z="0:9001")
    summary = job.night(status=3)
    assert "cannot be rebuilt" in summary["skipped"][0]["reason"]
    assert summary["sites"]["skipped_tile"] and "junction_vanished" not in summary["changes"]


def test_damaged_or_deleted_results_are_made_again(job):
    job.night()
    results = job.results()
    second = job.night()["run"]
    (job.out / "runs" / second / "result.json").write_text("{}")
    (job.out / "report.html").unlink()
    summary = job.night()
    assert (summary["previous_run"], summary["changes"], job.results()) == (second, {}, results)


def test_a_failed_night_is_recorded_and_pushes_out_no_results(job):
    job.configure(keep_runs=1)
    good, results = job.night()["run"], job.results()
    (job.folder / "sites.csv").write_text("id,x,y\na,1,two\n")
    for _ in range(2):
        summary = job.night(status=1)
    assert "sites.csv" in summary["error"] and job.read("status.json")["error"] == summary["error"]
    assert statuses(job) == ["complete", "failed"]
    assert job.read("run.json")["run"] == good and job.results() == results


def test_a_wrong_configuration_leaves_nothing(job):
    job.configure(clases=[2])
    assert "did you mean 'classes'" in job.night(status=2)["error"]
    assert not job.out.exists() and not job.store.exists()


@pytest.mark.parametrize("name", ["status.json", "run.json", "changes.json", "report.html"])
def test_a_users_file_is_not_overwritten(job, name):
    job.out.mkdir()
    (job.out / name).write_text("mine")
    assert f"{name} was not written by mcda" in job.night(status=1)["error"]
    assert (job.out / name).read_text() == "mine" and not job.store.exists()


def test_the_disk_may_fill_at_any_write(job, monkeypatch):
    job.configure(workers=1)
    job.night()
    replace, room = os.replace, 0

    def replace_if_room(*paths, **options):
        nonlocal room
        if (room := room - 1) < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(*paths, **options)

    surveys, expected = itertools.cycle(("new", "old")), {"old": job.results()}
    job.deliver("new", MIDDLE)
    expected["new"] = job.from_scratch()
    for allowed in itertools.count(0, 3):
        job.deliver(survey := next(surveys), MIDDLE)
        room = allowed
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace_if_room)
            outcome = job.attempt()
        if room >= 0:
            break
        assert "No space left" in outcome.stderr and "Unexpected" not in outcome.stderr
        for name, content in job.results().items():
            assert content in (expected["old"][name], expected["new"][name])
        job.night()
        assert job.results() == expected[survey] and "running" not in statuses(job)
    assert allowed > 20


def start(job, *options):
    """A night in a process of its own, once it holds the lock."""
    before = job.runs()
    process = subprocess.Popen([*COMMAND, "nightly", job.config, "-q", *options])
    wait_until(lambda: job.read("status.json")["run"] not in before)
    return process


def test_a_second_run_is_refused_until_the_first_is_dead(job):
    job.night()
    results = job.results()
    job.deliver("new")
    process = start(job)
    try:
        process.send_signal(signal.SIGSTOP)
        assert "still alive" in job.night(status=1)["error"]
        assert job.read("status.json")["status"] == "running"
    finally:
        process.kill()
        process.wait()
    assert job.results() == results
    assert job.night()["changes"]
    assert statuses(job) == ["complete", "interrupted", "complete"]
    assert job.results() == job.from_scratch()


def test_a_terminated_night_says_so_itself(job):
    job.night()
    job.deliver("new")
    process = start(job)
    process.terminate()
    assert process.wait(timeout=300) == 1
    assert job.read("status.json")["status"] == "interrupted"


@pytest.mark.parametrize("moment", ["city.zarr/tiles/*", "results/runs/000002*/*.json"])
def test_a_night_killed_as_it_writes_loses_nothing(job, moment):
    first, old = job.night()["run"], job.results()
    job.deliver("new")
    new = job.from_scratch()
    count = max(len(list(job.folder.glob(moment))), 1)
    process = start(job)
    wait_until(lambda: len(list(job.folder.glob(moment))) > count)
    process.kill()
    process.wait()
    assert results_in(job.out / "runs" / first) == old
    assert all(content in (old[name], new[name]) for name, content in job.results().items())
    job.night()
    assert job.results() == new
    assert not list(job.folder.rglob("*.partial"))


def test_a_night_survives_the_killing_of_its_worker(job):
    job.night()
    job.deliver("new")
    stored = len(list(job.store.glob("tiles/*")))
    process = start(job, "--workers=1", "--memory-limit=2GB", "--cluster-timeout=120")
    try:
        wait_until(lambda: len(list(job.store.glob("tiles/*"))) > stored)
        children = psutil.Process(process.pid).children()
        (worker,) = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        worker.kill()
        assert process.wait(timeout=300) == 0
    finally:
        process.kill()
    assert job.read("run.json")["cluster"] == "processes"
    assert job.results() == job.from_scratch()
