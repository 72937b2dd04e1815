"""The library among other people's containers, threads, clients and file systems."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import zarr
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import mcda
from mcda import L1PCA, MCDA, ProjectionPursuitPCA, geometric_median
from mcda.errors import DataError
from mcda.threads import serial_blas

POINTS = mcda.datasets.make_paper(3, n_points=1000).points
NAMES = list("xyz")


def test_missing_entries_of_arrow_and_pandas_are_nan():
    gappy, objects = POINTS.copy(), POINTS.astype(object)
    gappy[::9, 1], objects[::9, 1] = np.nan, pd.NA
    table = pa.table([pa.array(column, from_pandas=True) for column in gappy.T], NAMES)
    expected = MCDA().fit(gappy)
    for X in (objects, pd.DataFrame(objects), pd.DataFrame(gappy).convert_dtypes(), table):
        assert_array_equal(geometric_median(X), geometric_median(gappy))
        model = MCDA().fit(X)
        assert_array_equal(model.directions_, expected.directions_)
        assert_array_equal(model.predict(X), expected.predict(gappy))
    assert list(model.feature_names_in_) == NAMES


@pytest.mark.parametrize("fit", [geometric_median, MCDA().fit, L1PCA().fit])
def test_sparse_and_text_are_refused_by_name(fit):
    with pytest.raises(DataError, match="toarray"):
        fit(scipy.sparse.csr_array(POINTS))
    with pytest.raises(DataError, match="north"):
        fit(pa.table({"x": [1.0, 2.0], "side": ["north", "south"]}))


@pytest.mark.parametrize("estimator", [MCDA, L1PCA, ProjectionPursuitPCA])
def test_a_series_as_the_centre_is_read_by_name(estimator):
    frame = pd.DataFrame(POINTS, columns=NAMES)
    center = pd.Series({"z": 0.3, "x": 0.1, "y": 0.2})
    assert_allclose(estimator(center=center).fit(frame).center_, [0.1, 0.2, 0.3])
    with pytest.raises(DataError, match="labelled"):
        estimator(center=center.rename({"z": "height"})).fit(frame)


def test_a_rewritten_array_gets_new_labels(tmp_path):
    array = zarr.create_array(tmp_path, data=POINTS, chunks=(400, 3))
    model = MCDA().fit(array)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(processes=False, n_workers=1, **options):
        old = model.predict(array).persist()
        assert_array_equal(old.compute(), model.predict(POINTS))
        array[:] = -POINTS
        assert_array_equal(model.predict(array).compute(), model.predict(-POINTS))


def test_blas_is_restored_when_threads_leave_in_the_order_they_came():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def in_turn():
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            turns = [(first, serial_blas()), (second, serial_blas())]
            for thread, limit in turns:
                thread.submit(limit.__enter__).result()
            assert 1 in counts()
            for thread, limit in turns:
                thread.submit(limit.__exit__, None, None, None).result()

    def set_count(count):
        # From a thread that then ends, since threadpoolctl lets only one living thread set it.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(threadpool_limits, count, "blas").result()

    before = max(counts())
    set_count(2)
    try:
        in_turn()
        assert counts() == {2}
    finally:
        set_count(before)


def test_it_runs_with_nowhere_of_its_own_to_write(tmp_path):
    # A file in place of each folder stops even the superuser from writing there.
    install, scratch = tmp_path / "install", tmp_path / "tmp"
    source = Path(mcda.__file__).parent
    shutil.copytree(source, install / "mcda", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(install.rglob("__init__.py")):
        (package.parent / "__pycache__").touch()
    scratch.mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": os.devnull, "TMPDIR": str(scratch), "PYTHONPATH": str(install)}
    program = (
        "import numba, numpy as np; from mcda.spokes.steps.climb import climb;"
        "print(climb(np.array([[0, 1], [1, 0]], np.int32), np.arange(2.0)))"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=install, env=environment, capture_output=True
    )
    assert run.stdout.strip() == b"[1 1]", run.stderr
    (cache,) = scratch.iterdir()
    assert cache.stat().st_mode & 0o777 == 0o700
    assert list(cache.rglob("*.nbi"))
