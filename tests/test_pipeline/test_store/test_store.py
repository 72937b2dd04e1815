"""Keeping a store up to date, and keeping it safe."""

import glob
import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import zarr

import mcda
from pipeline.cluster import Execution, open_cluster
from pipeline.errors import InputError, Locked
from pipeline.store.opening import open_archive, read_archive
from pipeline.store.plan import plan_update
from tests.commands import run
from tests.lidar_files import (
    CRS,
    EAST,
    EVERYWHERE,
    NORTH,
    assert_same_points,
    crop,
    cut,
    opened,
    read_all,
    scatter,
    write_las,
)

INGEST = [sys.executable, "-m", "pipeline.cli", "ingest", "--workers", "1"]


@pytest.fixture
def tiles(tmp_path):
    for number, name in enumerate("ab"):
        write_las(tmp_path / "tiles" / f"{name}.las", scatter(100, number, EAST + 100 * number))
    return tmp_path / "tiles"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "mcda.lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def named(changes):
    return {os.path.basename(change.name) for change in changes}


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_changes_leaves_the_store_of_a_fresh_ingest(tiles, store, tmp_path, seed):
    rng, before = np.random.default_rng(seed), {}
    for step in range(8):
        for _ in range(rng.integers(4)):
            path, other = (tiles / f"{n}.las" for n in rng.choice(5, 2, replace=False))
            action = rng.choice(["write", "write", "remove", "rename", "copy", "touch"])
            if action == "write" or not path.exists():
                points = scatter(50, rng.integers(1000), EAST + 100 * rng.integers(4))
                times = (path.stat().st_atime_ns, path.stat().st_mtime_ns) if path.exists() else 0
                os.utime(write_las(path, points), ns=times or (0, 0))
            elif action in ("rename", "copy"):
                (shutil.move if action == "rename" else shutil.copy2)(path, other)
            else:
                (path.unlink if action == "remove" else path.touch)()
        now = contents(tiles)
        planned = plan_update([tiles], store)
        with opened(tiles, store=store) as archive:
            for plan in (planned, archive.changes):
                assert named(plan.added) == now.keys() - before.keys()
                assert named(plan.removed) == before.keys() - now.keys()
                assert named(plan.changed) == {
                    n for n in before if now.get(n, before[n]) != before[n]
                }
        read_all(tiles, store=tmp_path / f"fresh{step}")
        assert contents(store) == contents(tmp_path / f"fresh{step}")
        before = now


@pytest.mark.parametrize("seed", range(3))
def test_a_window_is_a_crop_of_all_the_points(tmp_path, seed):
    rng, points = np.random.default_rng(seed), scatter(40_000, seed)
    points["x"][0] += 5000  # a stray
    write_las(tmp_path / "a.las", points[:30_000])
    write_las(tmp_path / "b.las", points[30_000:], scale=0.001)
    with opened(tmp_path) as archive:
        whole = archive.read_window(*EVERYWHERE)
        assert_same_points(whole, points)
        for _ in range(5):
            # The edges pass exactly through points.
            x, y = (np.sort(rng.choice(axis, 2)) for axis in (whole.x, whole.y))
            inside = (whole.x >= x[0]) & (whole.x <= x[1]) & (whole.y >= y[0]) & (whole.y <= y[1])
            assert_same_points(archive.read_window(x[0], y[0], x[1], y[1]), whole[inside])
        blocks = set(zip(whole.x // 30, whole.y // 30, strict=True))
        assert blocks <= set(archive.occupied_blocks(30)) and len(archive.occupied_blocks(30)) < 40


def test_zarr_reads_a_tile_of_several_shards(tmp_path, store):
    points = scatter(1_060_000, size=1000)
    with opened(write_las(tmp_path / "a.las", points), store=store) as archive:
        box = (EAST + 10.001, NORTH + 10.001, EAST + 50.001, NORTH + 50.001)
        assert_same_points(archive.read_window(*box), crop(points, box))
    array = zarr.open_group(store, mode="r")[f"tiles/{archive.tiles[0].key}"]
    index = array.attrs["mcda"]["body"]
    x = array[0] * index["scale"][0] + index["offset"][0]
    np.testing.assert_allclose(np.sort(x), np.sort(points["x"]), rtol=0, atol=1e-6)


def test_an_unchanged_ingest_starts_nothing_and_writes_nothing(tiles, store):
    read_all(tiles, store=store)
    written = (store / "manifest.json").stat().st_ino
    with open_cluster() as cluster, open_archive([tiles], cluster, store) as archive:
        assert (cluster.kind, archive.changes.unchanged) == ("none", 2)
    assert (store / "manifest.json").stat().st_ino == written


def test_worker_processes_write_the_same_bytes(tiles, store, tmp_path):
    write_las(tiles / "c.laz", scatter(120_000))
    read_all(tiles, store=store)
    execution = Execution(workers=1, memory_limit="1GB")
    with open_cluster(execution) as cluster, open_archive([tiles], cluster, tmp_path / "other"):
        assert cluster.kind == "processes"
    assert contents(store) == contents(tmp_path / "other")


@pytest.mark.parametrize("fault", ["cut", "folder gone", "folder empty", "link broken"])
def test_stored_points_outlast_an_unreadable_input(tiles, store, tmp_path, fault):
    points = read_all(tiles, store=store)
    shutil.copytree(tiles, tmp_path / "spare")
    if fault == "cut":
        cut(tiles / "a.las", 1000)
    elif fault == "link broken":
        (tiles / "a.las").unlink()
        (tiles / "a.las").symlink_to(tmp_path / "nowhere")
    else:
        shutil.rmtree(tiles)
        tiles.mkdir() if fault == "folder empty" else None
    for _ in range(2):
        with opened(tiles, store=store) as archive:
            assert_same_points(archive.read_window(*EVERYWHERE), points)
            assert not archive.changes.removed and not archive.skipped_under(*EVERYWHERE)
            assert "stored from it earlier are kept" in archive.skipped[0].reason
    shutil.rmtree(tiles, ignore_errors=True)
    (tmp_path / "spare").rename(tiles)
    assert_same_points(read_all(tiles, store=store), points)


@pytest.mark.parametrize("leftover", ["README.txt", "junk.laz", "empty.las", "out/arms.csv"])
@pytest.mark.parametrize("is_new", [False, True])
def test_an_input_with_no_points_left_keeps_its_tiles(tiles, store, tmp_path, leftover, is_new):
    def leave():
        if leftover == "empty.las":
            write_las(tiles / leftover, scatter(10)[:0], offset=(0, 0, 0))
            return
        (tiles / "out").mkdir(exist_ok=True)
        (tiles / "out" / "spokes.gpkg").touch()
        (tiles / leftover).write_text("The disk is not mounted.")

    other = write_las(tmp_path / "c.las", scatter(10))
    if not is_new:
        leave()
    with opened(tiles, other, store=store) as archive:
        points = archive.read_window(*EVERYWHERE)
    for name in ("a.las", "b.las"):
        (tiles / name).unlink()
    if is_new:
        leave()
    for _ in range(2):
        with opened(tiles, other, store=store) as archive:
            assert_same_points(archive.read_window(*EVERYWHERE), points)
            assert named(archive.changes.unreadable) >= {"a.las", "b.las"}
    assert not plan_update([tiles, other], store).removed


@pytest.mark.parametrize("options", [[], ["--mirror"]])
def test_an_ingest_that_fails_changes_nothing(tiles, store, tmp_path, options):
    points = read_all(tiles, store=store)
    mislabeled = write_las(tmp_path / "c.las", scatter(10), "EPSG:4326")
    assert run("ingest", mislabeled, "--store", store, *options).exit_code == 1
    with opened(store) as archive:
        assert_same_points(archive.read_window(*EVERYWHERE), points)
        assert not archive.skipped


def test_whether_notes_are_ignored_does_not_depend_on_earlier_runs(tmp_path, store):
    folder = tmp_path / "tiles"
    folder.mkdir()
    (folder / "notes.txt").write_text("Flown in spring.")
    (folder / "a.xyz").write_text(f"{EAST} {NORTH} 5\n")
    assert run("ingest", folder, "--store", store).exit_code == 3
    write_las(folder / "b.las", scatter(10))
    assert run("ingest", folder, "--store", store).exit_code == 0
    (folder / "b.las").unlink()
    assert run("ingest", folder, "--store", store).exit_code == 3


@pytest.mark.parametrize("fault", ["damaged", "unfinished"])
def test_check_reports_on_a_broken_store_and_on_files_beside_it(tiles, store, fault):
    read_all(tiles, store=store)
    manifest = store / "manifest.json"
    manifest.write_text("{") if fault == "damaged" else manifest.unlink()
    for inputs, status in [([store], 1), ([store, tiles], 3)]:
        outcome = run("check", "--json", *inputs)
        first, *others = json.loads(outcome.stdout)["files"]
        assert (outcome.exit_code, first["file"]) == (status, str(store))
        assert fault in first["problems"][0] and len(others) == 2 * (status == 3)


def test_a_known_bad_file_that_goes_missing_is_still_only_skipped(tiles, store):
    inputs = (tiles / "a.las", cut(tiles / "b.las", 1000))
    assert run("ingest", *inputs, "--store", store).exit_code == 3
    inputs[1].unlink()
    assert run("ingest", *inputs, "--store", store).exit_code == 3
    assert run("ingest", *inputs, tiles / "typo.las", "--store", store).exit_code == 1


def test_a_failed_file_is_read_again_only_by_another_version(tiles, store, monkeypatch):
    cut(tiles / "b.las", 1000)
    for version, kind in [("1", "threads"), ("1", "none"), ("2", "threads")]:
        monkeypatch.setattr(mcda, "__version__", version)
        with open_cluster() as cluster, open_archive([tiles], cluster, store):
            assert cluster.kind == kind


def test_ingest_adds_to_a_store_and_each_file_keeps_its_options(tiles, store, tmp_path):
    (tmp_path / "c.txt").write_text(f"{NORTH} {EAST} 5\n")
    run("ingest", tmp_path / "c.txt", "--store", store, "--columns", "y,x,z", "--crs", CRS)
    assert "201 points in 3 tiles (2 added" in run("ingest", tiles, "--store", store).stderr
    shutil.rmtree(store / "tiles")
    with opened(store) as archive:
        assert not archive.warnings and len(archive.read_window(EAST, NORTH, EAST, NORTH)) == 1
    assert len(read_all(tiles / "a.las", store=store, keep_others=True)) == 100
    assert len(read_all(store)) == 201
    assert "1 removed" in run("ingest", tiles, "--store", store, "--mirror").stderr


def test_a_moved_folder_replaces_its_old_self(tiles, store, tmp_path):
    run("ingest", tiles, "--store", store)
    moved = tiles.rename(tmp_path / "moved")
    run("ingest", moved, "--store", store)
    write_las(moved / "a.las", scatter(7))
    assert "107 points in 2 tiles" in run("ingest", moved, "--store", store).stderr


def test_files_that_it_did_not_make_are_never_touched(tiles, store, tmp_path):
    zarr.create_array(tmp_path / "theirs.zarr", data=np.ones((5, 3)))
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "manifest.json").write_text("{}")
    before = contents(tmp_path)
    for place in (tiles, tiles / "a.las", tmp_path / "theirs.zarr", tmp_path / "theirs"):
        outcome = run("ingest", tiles, "--store", place)
        assert outcome.exit_code == 1 and "name a new or empty folder" in outcome.stderr
    assert contents(tmp_path) == before and not list(tmp_path.rglob("mcda.lock"))

    with opened(tiles, store=store) as archive:
        places = ("", "tiles", f"tiles/{archive.tiles[0].key}")
    for place in places:
        (store / place / "notes.partial").write_text("mine")
    (tiles / "a.las").unlink()
    assert len(read_all(tiles, store=store)) == 100
    assert len(list(store.rglob("notes.partial"))) == 3


def test_another_format_version_is_refused(tiles, store):
    read_all(tiles, store=store)
    marker = store / "zarr.json"
    marker.write_text(marker.read_text().replace('"mcda_store":2', '"mcda_store":9'))
    for inputs, options in [(tiles, {"store": store}), (store, {})]:
        with pytest.raises(InputError, match="format version 9"):
            read_all(inputs, **options)


def test_a_second_run_is_refused_while_the_first_lives(tiles, store):
    with opened(tiles, store=store), pytest.raises(Locked, match="another run"):
        read_all(tiles, store=store)
    assert len(read_all(tiles, store=store)) == 200


def test_a_killed_ingest_leaves_the_last_state_and_the_next_resumes(tiles, store, tmp_path):
    earlier = read_all(tiles, store=store)
    for number in range(60):
        write_las(tiles / f"{number}.las", scatter(2000, number))
    for stored in (8, 25):
        with subprocess.Popen([*INGEST, tiles, "--store", store]) as process:
            while process.poll() is None and len(os.listdir(store / "tiles")) < stored:
                time.sleep(0.001)
            process.kill()
        if process.returncode == -signal.SIGKILL and len(read_archive(str(store)).tiles) < 62:
            assert_same_points(read_all(store), earlier)
    finished = {path: path.stat().st_ino for path in store.glob("tiles/*/zarr.json")}
    read_all(tiles, store=store), read_all(tiles, store=tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")
    assert all(path.stat().st_ino == inode for path, inode in finished.items())


@pytest.mark.parametrize("options", [[], ["--memory-limit", "1GB"]], ids=["threads", "processes"])
def test_ctrl_c_during_ingest_leaves_nothing(tiles, tmp_path, options):
    big = write_las(tiles / "big.las", scatter(1_100_000)).read_bytes()
    (tiles / "copy.las.gz").write_bytes(gzip.compress(big + bytes(28), 0))
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "pipeline.cli", "analyze", tiles, "--out", tmp_path / "out"]
    with subprocess.Popen(
        [*command, "--workers", "1", "--quiet", *options],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        # The third tile to be begun is a large one.
        while process.poll() is None and len(glob.glob(f"{scratch}/.*/points.zarr/tiles/*/")) < 3:
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Error: Interrupted.\n"
    assert not list(scratch.iterdir())


def test_a_full_disk_ends_the_run_in_one_line_and_loses_nothing(tiles, store):
    earlier = read_all(tiles, store=store)
    write_las(tiles / "a.las", scatter(20_000))
    outcome = subprocess.run(
        [*INGEST, "--quiet", tiles, "--store", store],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    (line,) = outcome.stderr.splitlines()
    assert outcome.returncode == 1 and f"Cannot write {store}" in line
    assert_same_points(read_all(store), earlier)
    assert len(read_all(tiles, store=store)) == 20_100
