from operator import add

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr

from mcda.clouds import as_cloud, draw_block, draw_sample, label_numbers, split_columns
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


WEIGHTS = np.abs(POINTS[:, 0])
LABELS = np.where(POINTS[:, 1] > 0, "north", "south")


def columns(values):
    return {
        "list": values.tolist(),
        "pandas": pd.Series(values),
        "dask": da.from_array(values, chunks=1234),
    }


@pytest.mark.parametrize("name", containers())
@pytest.mark.parametrize("kind", columns(WEIGHTS))
def test_weights_and_groups_stay_with_their_rows(name, kind):
    cloud = as_cloud(containers()[name], columns(WEIGHTS)[kind], columns(LABELS)[kind])
    points, _, weights, groups = draw_block(cloud, 500, seed=1)
    assert np.array_equal(points, draw_sample(as_cloud(POINTS), 500, seed=1))
    assert np.array_equal(weights, np.abs(points[:, 0]))
    assert np.array_equal(groups, np.where(points[:, 1] > 0, *label_numbers(["north", "south"])))
    assert len(set(groups)) == 2


@pytest.mark.parametrize("chunked", [False, True])
def test_the_last_columns_may_hold_weights_and_groups(chunked):
    table = np.column_stack([POINTS, WEIGHTS, label_numbers(LABELS)])
    cloud = split_columns(as_cloud(da.from_array(table, 999) if chunked else table), True, True)
    expected = draw_block(as_cloud(POINTS, WEIGHTS, LABELS), 300, seed=0)
    for own, other in zip(draw_block(cloud, 300, seed=0), expected, strict=True):
        assert np.array_equal(own, other)


@pytest.mark.parametrize("name", ["fortran", "zarr"])
@pytest.mark.parametrize(
    ("key", "value"),
    [("weights", -1.0), ("weights", np.nan), ("weights", np.inf), ("groups", None)],
)
def test_a_bad_weight_or_group_is_named_by_its_row(name, key, value):
    values = [1] * 9000 + [value] + [1] * 1006
    with pytest.raises(DataError, match="Row 9000 "):
        draw_block(as_cloud(containers()[name], **{key: values}), 10, seed=0)
    with pytest.raises(DataError, match="one value a row"):
        as_cloud(containers()[name], **{key: values[1:]})
