"""Damage to the store is found when it is read, and mended from the tile's file."""

import shutil

import numpy as np
import pytest

from pipeline.analysis.cloud import open_cloud
from pipeline.cluster import open_cluster
from pipeline.errors import InputError
from pipeline.store.layout import open_tile
from pipeline.store.repair import run_on_intact
from tests.commands import run
from tests.lidar_files import (
    EAST,
    EVERYWHERE,
    NORTH,
    assert_same_points,
    check,
    cut,
    opened,
    read_all,
    scatter,
    write_las,
)

POINTS = [scatter(10_000, number, EAST + 200 * number) for number in range(2)]


def flip(path, _):
    data = bytearray(path.read_bytes())
    data[len(data) * 4 // 5] ^= 1
    path.write_bytes(data)


FAULTS = {
    "missing": lambda path, _: path.unlink(),
    "emptied": lambda path, _: cut(path, 0),
    "truncated": lambda path, _: cut(path, path.stat().st_size // 2),
    "swapped": lambda path, other: shutil.copy(other / path.name, path),
    "flipped": flip,
}


@pytest.fixture
def stored(tmp_path):
    """The tiles, their store, and each tile's folder in it."""
    for number, points in enumerate(POINTS):
        write_las(tmp_path / "tiles" / f"{number}.las", points)
    with opened(tmp_path / "tiles", store=tmp_path / "store") as archive:
        folders = [tmp_path / "store" / "tiles" / tile.key for tile in archive.tiles]
    open_tile.cache_clear()
    return tmp_path / "tiles", tmp_path / "store", folders


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["c.0.0", "zarr.json"])
def test_damage_is_reported_by_check_and_mended_by_a_read(stored, caplog, name, fault):
    _, store, (first, second) = stored
    sound = (first / name).read_bytes()
    FAULTS[fault](first / name, second)
    assert [report["status"] for report in check(store)] == ["skipped", "ok"]
    with opened(store) as archive:
        assert_same_points(archive.read_window(*EVERYWHERE), np.concatenate(POINTS))
    assert (first / name).read_bytes() == sound and "Rebuilt" in caplog.text


@pytest.mark.parametrize("fate", ["deleted", "changed"])
def test_a_tile_that_cannot_be_rebuilt_is_skipped_by_name(stored, fate):
    tiles, store, (first, _) = stored
    flip(first / "c.0.0", None)
    (tiles / "0.las").unlink() if fate == "deleted" else write_las(tiles / "0.las", scatter(5))
    with open_cluster() as cluster, opened(store) as archive:
        archive, points = run_on_intact(archive, cluster, lambda a: a.read_window(*EVERYWHERE))
        with open_cloud([store], cluster) as found:
            assert (found.n_points, found.skipped) == (10_000, archive.skipped)
    assert_same_points(points, POINTS[1])
    (lost,) = archive.skipped_under(EAST, NORTH, EAST + 10, NORTH + 10)
    assert lost.file == str(tiles / "0.las") and "cannot be rebuilt" in lost.reason


def test_verify_mends_what_no_analysis_has_read(stored):
    tiles, store, (first, _) = stored
    flip(first / "c.0.0", None)
    assert run("ingest", tiles, "--store", store, "--verify").exit_code == 0
    assert run("check", store).exit_code == 0


@pytest.mark.parametrize("fault", ["missing", "truncated", "flipped"])
@pytest.mark.parametrize("name", ["manifest.json", "zarr.json"])
def test_the_stores_own_records_are_made_again(stored, name, fault):
    tiles, store, _ = stored
    sound = (store / name).read_bytes()
    FAULTS[fault](store / name, None)
    if name == "manifest.json":
        with pytest.raises(InputError, match=r"ingest.* again"):
            read_all(store)
    assert_same_points(read_all(tiles, store=store), np.concatenate(POINTS))
    assert (store / name).read_bytes() == sound
