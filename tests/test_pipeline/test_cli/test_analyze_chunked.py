"""`analyze` on an array too large to be kept in memory."""

import json
import shutil

import numpy as np
import pytest
import zarr

from mcda.clouds.zarr_rows import ZarrRows
from mcda.datasets import PaperDistribution
from pipeline.analysis.cloud import MEMORY_VALUES
from pipeline.outputs import CLOUD_FILES
from tests.commands import assert_refused, run, run_for_result
from tests.dask_processes import dask_processes

SOURCE = PaperDistribution(3, axes=4, tails="student", seed=8)
N_POINTS = MEMORY_VALUES // 3 + 1000


def write_array(path, points, rows):
    zarr.create_array(path, data=points, chunks=(rows, 3), compressors=None)
    return path


def assert_same_files(folder, other):
    for name in CLOUD_FILES:
        assert (folder / name).read_bytes() == (other / name).read_bytes(), name


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    points = SOURCE.draw(N_POINTS).points + np.array([770_000, 6_277_000, 30])
    return write_array(tmp_path_factory.mktemp("array") / "cloud.zarr", points, 400_000)


@pytest.fixture(scope="module")
def on_one_worker(array, tmp_path_factory):
    out = tmp_path_factory.mktemp("one")
    outcome = run("analyze", array, "--workers", 1, "--out", out)
    assert outcome.exit_code == 0 and "Finding spokes: " in outcome.stderr
    return out


def test_the_spokes_are_right(on_one_worker):
    spokes = json.loads((on_one_worker / "result.json").read_bytes())["spokes"]
    cosines = np.array([spoke["direction"] for spoke in spokes]) @ SOURCE.directions.T
    assert len(spokes) == 8 and cosines.max(axis=0).min() > np.cos(0.002)
    assert sum(spoke["n_points"] for spoke in spokes) > N_POINTS / 2


def test_two_workers_give_the_same_bytes(array, on_one_worker, tmp_path):
    run_for_result("analyze", array, "--workers", 2, out=tmp_path)
    assert_same_files(tmp_path, on_one_worker)


def test_worker_processes_give_the_same_bytes(array, on_one_worker, tmp_path):
    run_for_result("analyze", array, "--workers", 2, "--memory-limit", "1GB", out=tmp_path)
    assert_same_files(tmp_path, on_one_worker)


def test_a_real_scheduler_gives_the_same_bytes_and_reads_them(
    array, on_one_worker, tmp_path, monkeypatch
):
    # The workers import the reader afresh, so only a read in this process would fail.
    monkeypatch.delattr(ZarrRows, "__call__")
    with dask_processes(tmp_path, workers=2) as cluster:
        run_for_result("analyze", array, *cluster.options(), out=tmp_path / "out")
    assert_same_files(tmp_path / "out", on_one_worker)


def test_another_chunking_gives_the_same_answer(array, on_one_worker, tmp_path):
    rechunked = write_array(tmp_path / "other.zarr", zarr.open_array(array)[:], 77_777)
    found = run_for_result("analyze", rechunked, out=tmp_path)
    expected = json.loads((on_one_worker / "result.json").read_bytes())
    assert found["center"] == pytest.approx(expected["center"], abs=1e-6, rel=0)
    for spoke, other in zip(found["spokes"], expected["spokes"], strict=True):
        assert spoke.pop("direction") == pytest.approx(other.pop("direction"), abs=1e-6)
        assert spoke == pytest.approx(other, abs=1e-6)


def test_a_fault_deep_in_the_array_is_one_line(array, tmp_path):
    copy, out = shutil.copytree(array, tmp_path / "copy.zarr"), tmp_path / "out"
    zarr.open_array(copy)[2_000_001, 1] = -np.inf
    assert_refused("analyze", copy, out=out, status=1, cause="copy.zarr: Row 2000001")
    (copy / "c" / "5" / "0").unlink()
    assert_refused("analyze", copy, out=out, status=1, cause="c/5/0")
