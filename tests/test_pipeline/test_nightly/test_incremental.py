import json
import os
import random
import shutil
import subprocess
import sys

import laspy
import numpy as np
import pytest

from tests.nights import snapshot

CORNER = "tile_0_0.laz"


def test_an_unchanged_night_reads_no_points_and_starts_no_cluster(job):
    first = job.night()
    results = job.results()
    assert first["tiles"]["added"] == 16 and first["work"]["analyzed"] > 5
    for chunk in job.store.glob("tiles/*/*"):
        chunk.unlink()
    script = (
        "import sys; from pipeline.cli import main\n"
        f"main(['nightly', {str(job.config)!r}], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"dask", "zarr", "laspy", "numba", "scipy", "pyproj", "jinja2", "shapely"}
    second = job.read("run.json")
    assert (second["cluster"], second["changes"]) == ("none", {})
    assert second["work"] == {"unit": "sites", "analyzed": 0, "reused": first["work"]["analyzed"]}
    assert job.results() == results


@pytest.mark.parametrize("sites", ["sites.csv", None])
def test_only_what_a_tile_touches_is_analysed_again(job, sites):
    # A site depends on its whole district, so one is put in another.
    far = laspy.read(job.tiles / "tile_1_1.laz")
    far.x = far.x + 2000
    far.write(job.tiles / "far.laz")
    with (job.folder / "sites.csv").open("a") as file:
        file.write(f"\nfar,{np.mean(far.x)},{np.mean(far.y)}")
    job.configure(sites=sites)
    job.night()
    job.deliver("new", CORNER)
    summary = job.night()
    assert summary["tiles"] == {"total": 17, "added": 0, "changed": 1, "removed": 0, "skipped": 0}
    assert summary["work"]["analyzed"] > 0 and summary["work"]["reused"] > 0
    assert job.results() == job.from_scratch()


def test_a_replacement_of_the_same_size_and_time_is_noticed(job):
    path = job.tiles / "tile_1_1.las"
    tile = laspy.read(path.with_suffix(".laz"))
    path.with_suffix(".laz").unlink()
    tile.write(path)
    job.night()
    before, results = path.stat(), job.results()
    tile.classification[:] = 6
    tile.write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert job.night()["tiles"]["changed"] == 1
    assert job.results() == job.from_scratch() != results


@pytest.mark.parametrize(("seed", "sites", "nights"), [(0, "sites.csv", 3), (2, None, 4)])
def test_any_history_gives_the_results_of_a_run_from_scratch(job, seed, sites, nights):
    rng = random.Random(seed)
    job.configure(sites=sites)
    names = sorted(path.name for path in job.tiles.iterdir())
    job.night()
    for _ in range(nights):
        for name in rng.sample(names, rng.randint(1, 4)):
            action = rng.choice(["old", "new", "new", "remove", "rename"])
            present = list(job.tiles.glob(f"*{name}"))
            if action == "rename" and present:
                present[0].rename(job.tiles / f"{rng.randrange(100)}-{name}")
                continue
            for path in present:
                path.unlink()
            if action in ("old", "new"):
                job.deliver(action, name)
        job.night()
        assert job.results() == job.from_scratch()


def test_other_settings_or_another_version_analyse_everything(job, monkeypatch):
    count = job.night()["work"]["analyzed"]
    job.configure(keep_runs=5, workers=1)
    assert job.night()["work"]["analyzed"] == 0
    job.configure(intensity="0:500")
    summary = job.night()
    assert (summary["work"]["analyzed"], summary["differs_in"]) == (count, ["intensity"])
    assert job.results() == job.from_scratch("--intensity", "0:500")

    from pipeline.nightly.summary import versions

    monkeypatch.setitem(versions(), "l1-mcda", "99")
    summary = job.night()
    assert (summary["work"]["analyzed"], summary["differs_in"]) == (count, ["l1-mcda"])


def test_an_edit_of_the_sites_file_analyses_that_site(job):
    job.night()
    header, first, second, *others = (job.folder / "sites.csv").read_text().splitlines()
    (job.folder / "sites.csv").write_text("\n".join([header, f"renamed{first}", *others, second]))
    summary = job.night()
    assert summary["work"]["analyzed"] == 1
    assert summary["changes"] == {"site_listed": 1, "site_unlisted": 1}
    assert job.results() == job.from_scratch()


def test_a_dry_run_foretells_the_work_and_writes_nothing(job):
    for prepare in (lambda: None, lambda: None, lambda: job.deliver("new", CORNER)):
        prepare()
        before = snapshot(job.folder), sorted(job.folder.rglob("*"))
        planned = job.night("--dry-run")
        assert (snapshot(job.folder), sorted(job.folder.rglob("*"))) == before
        assert planned["status"] == "planned"
        told = job.outcome.stderr
        done = job.night()
        assert (planned["tiles"], planned["work"]) == (done["tiles"], done["work"])
    assert f"changed: {job.tiles / CORNER}" in told


def test_results_and_sites_among_the_inputs_are_not_points(job):
    shutil.move(job.folder / "sites.csv", job.tiles)
    job.configure(out="tiles/results", store="tiles/city.zarr", sites="tiles/sites.csv")
    job.night()
    summary = job.night("--quiet")
    assert (summary["cluster"], summary["warnings"], job.outcome.stderr) == ("none", [], "")


def test_runs_keep_their_results_settings_versions_and_log(job):
    job.configure(keep_runs=2)
    names = [job.night()["run"] for _ in range(2)]
    (job.out / "runs" / names[0] / "notes.txt").write_text("mine")
    (job.out / "runs" / "chosen").mkdir()
    job.deliver("new", CORNER)
    last = [job.night() for _ in range(2)]
    assert job.runs() == [names[0], last[0]["run"], last[1]["run"], "chosen"]
    assert [path.name for path in (job.out / "runs" / names[0]).iterdir()] == ["notes.txt"]

    folder = job.out / "runs" / last[1]["run"]
    for path in folder.iterdir():
        assert path.name == "log.jsonl" or path.read_bytes() == (job.out / path.name).read_bytes()
    assert job.read("status.json") == job.read("run.json") == last[1]
    assert last[1]["settings"]["keep_runs"] == 2 and "numba" in last[1]["versions"]
    log = (job.out / "runs" / last[0]["run"] / "log.jsonl").read_text().splitlines()
    events = [json.loads(line)["event"] for line in log]
    assert events == ["started", "tile_changed", "ingested", "analyzed", "finished"]
