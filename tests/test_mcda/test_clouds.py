from operator import add

import dask.array as da
import numpy as np
import pytest
import zarr

from mcda.clouds import as_cloud, draw_sample
from mcda.errors import DataError

POINTS = np.random.default_rng(0).normal(size=(10_007, 3))


def containers():
    lazy = da.from_array(POINTS, chunks=(777, 2))
    return {
        "fortran": np.asfortranarray(POINTS),
        "dask": lazy,
        "dask of unknown size": lazy[lazy[:, 0] < np.inf],
        "uneven dask": da.from_array(POINTS, chunks=((1, 0, 10_000, 6), 3)),
        "zarr": zarr.create_array({}, data=POINTS, chunks=(500, 3)),
    }


@pytest.mark.parametrize("name", containers())
def test_blocks_come_in_order_with_their_row_numbers(name):
    blocks = as_cloud(containers()[name]).reduce(lambda block: [block], add)
    assert np.array_equal(np.concatenate([block.points for block in blocks]), POINTS)
    for block in blocks:
        assert np.array_equal(block.points, POINTS[block.first_row :][: len(block.points)])


@pytest.mark.parametrize("name", containers())
@pytest.mark.parametrize("size", [1, 333, 7_000, 10_006, 20_000])
def test_a_sample_does_not_depend_on_chunking(name, size):
    sample = draw_sample(as_cloud(containers()[name]), size, seed=5)
    assert len(np.unique(sample, axis=0)) == min(size, len(POINTS))
    assert np.array_equal(sample, draw_sample(as_cloud(POINTS), size, seed=5))


@pytest.mark.parametrize(
    ("points", "cause"),
    [(np.zeros(3), "shape"), (np.zeros((0, 3)), "empty"), ([["a", "b"]], "numbers")],
)
def test_unusable_points_are_refused(points, cause):
    with pytest.raises(DataError, match=cause):
        as_cloud(points)


def test_a_zarr_group_is_refused_with_a_remedy(tmp_path):
    with pytest.raises(DataError, match="group's arrays"):
        as_cloud(zarr.open_group(tmp_path))
