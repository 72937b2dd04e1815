"""The commands on a real `dask scheduler` with `dask worker` processes, over mutual TLS."""

import pytest
import zarr

from mcda.datasets import PaperDistribution
from tests.commands import assert_refused, run_for_result
from tests.dask_processes import dask_processes
from tests.nights import results_in, write_surveys


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with dask_processes(tmp_path_factory.mktemp("dask"), workers=2) as processes:
        yield processes


def test_a_zarr_cloud_comes_out_as_the_same_spokes(running, tmp_path):
    points = PaperDistribution(3, axes=4).draw(32_000, 0).points
    cloud = tmp_path / "cloud.zarr"
    zarr.create_array(cloud, data=points, chunks=(5000, 3))
    options = [*running.options(), "--cluster-timeout=120"]
    there = run_for_result("analyze", cloud, *options, out=tmp_path / "there")
    assert len(there["spokes"]) == 8
    assert there == run_for_result("analyze", cloud, "--workers=1", out=tmp_path / "here")


def test_tiles_come_out_as_the_same_arms(running, tmp_path):
    write_surveys(tmp_path, size=200, tile_size=100)
    job = ("sites", tmp_path / "old", "--sites", tmp_path / "sites.csv")
    there = run_for_result(
        *job, *running.options(), "--cluster-timeout=120", out=tmp_path / "there"
    )
    assert any(site["spokes"] for site in there["sites"])
    run_for_result(*job, out=tmp_path / "here")
    assert results_in(tmp_path / "there") == results_in(tmp_path / "here")


def test_a_store_that_only_the_client_sees_is_one_clear_line(running, tmp_path):
    write_surveys(tmp_path, size=100, density=1, tile_size=100)
    job = ("discover", tmp_path / "old", "--store", f"memory:/{tmp_path}", *running.options())
    assert_refused(*job, out=tmp_path / "out", status=1, cause="cannot see memory://")
