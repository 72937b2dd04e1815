"""Inputs and stores on S3, served by moto."""

import numpy as np
import pytest
import zarr

from pipeline.analysis.cloud import open_cloud
from pipeline.cluster import open_cluster
from pipeline.errors import Locked, McdaError
from pipeline.store import lock
from tests.lidar_files import (
    EVERYWHERE,
    assert_same_points,
    check,
    opened,
    read_all,
    scatter,
    write_las,
)
from tests.s3 import s3_bucket


@pytest.fixture(scope="module")
def service():
    with s3_bucket() as service:
        yield service


@pytest.fixture
def s3(service):
    return service[1]


@pytest.fixture
def place(service, tmp_path):
    return f"{service[0]}/{tmp_path.name}"


@pytest.fixture
def upload(s3, place, tmp_path):
    def put(name, points):
        s3.put_file(write_las(tmp_path / name, points), f"{place}/tiles/{name}")
        return points

    return put


def test_tiles_are_added_changed_removed_and_mended(s3, place, upload):
    tiles, store = f"{place}/tiles", f"{place}/store"
    a, b = upload("a.las", scatter(100)), upload("deep/b.laz", scatter(20_000, 1))
    assert_same_points(read_all(tiles, store=store), np.concatenate([a, b]))
    assert [report["n_points"] for report in check(f"{tiles}/*.las")] == [100]

    a = upload("a.las", scatter(100, 2))
    with opened(tiles, store=store) as archive:
        assert (len(archive.changes.changed), archive.changes.unchanged) == (1, 1)
        first, second = (f"{store}/tiles/{tile.key}/c.0.0" for tile in archive.tiles)
        s3.rm_file(first)
        s3.pipe_file(second, b"")
        assert_same_points(archive.read_window(*EVERYWHERE), np.concatenate([a, b]))

    s3.rm_file(f"{tiles}/deep/b.laz")
    assert_same_points(read_all(tiles, store=store), a)
    assert_same_points(read_all(store), a)
    assert not s3.exists(second) and not s3.exists(f"{store}/mcda.lock")


def test_a_live_lease_blocks_and_a_dead_one_does_not(s3, place, upload, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.05)
    upload("a.las", scatter(10))
    tiles, store = f"{place}/tiles", f"{place}/store"
    with opened(tiles, store=store), pytest.raises(Locked):
        read_all(tiles, store=store)
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0.2)
    s3.pipe_file(f"{store}/mcda.lock", b"left by a dead run")
    assert len(read_all(tiles, store=store)) == 10


def test_a_run_whose_lease_was_taken_learns_of_it(s3, place, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 60)
    with lock.lock_store(place) as confirm:
        confirm()
        s3.pipe_file(f"{place}/mcda.lock", b"another run")
        with pytest.raises(Locked):
            confirm()
    assert s3.cat_file(f"{place}/mcda.lock") == b"another run"


def test_another_programs_array(s3, place):
    rows = np.random.default_rng(0).normal(size=(100, 4))
    zarr.create_array(f"{place}/a.zarr", data=rows, chunks=(40, 4))
    with open_cluster() as cluster:
        with open_cloud([f"{place}/a.zarr"], cluster) as found:
            np.testing.assert_array_equal(found.cloud.points, rows)
        s3.rm_file(f"{place}/a.zarr/c/1/0")
        with pytest.raises(McdaError, match="c/1/0"), open_cloud([f"{place}/a.zarr"], cluster):
            pass


def test_a_mistyped_bucket_is_not_made(s3, place, upload):
    upload("a.las", scatter(10))
    with pytest.raises(McdaError, match="s3://mistyped/store"):
        read_all(f"{place}/tiles", store="s3://mistyped/store")
    assert not s3.exists("mistyped")


def test_a_folder_that_holds_only_its_own_key_is_free_for_a_store(s3, place, upload):
    bucket, key = place.removeprefix("s3://").split("/", 1)
    s3.call_s3("put_object", Bucket=bucket, Key=f"{key}/store/", Body=b"")
    points = upload("a.las", scatter(100))
    assert_same_points(read_all(f"{place}/tiles", store=f"{place}/store"), points)
