"""Clouds larger than the sample, which is made small here: the passes, and the rare spokes."""

import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from mcda import MCDA, geometric_median
from mcda.clouds import as_cloud, cloud
from mcda.clouds.chunked import ChunkedCloud
from mcda.datasets import make_paper
from mcda.errors import ParameterError
from mcda.spokes import sampling
from mcda.spokes.rare import seek
from mcda.spokes.rare.cuts import plan_cuts, route
from tests.clouds import angles_to, rare_spoke, unit

SIZE = 120_000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 4096)
    monkeypatch.setattr(seek, "PART_VALUES", 1 << 16)


def counting(points, reads):
    def read(start, stop):
        reads.append(stop - start)
        return points[start:stop]

    return ChunkedCloud(read, [0, len(points)], points.shape[1])


@pytest.mark.parametrize("n", [2, 3, 16])
def test_a_far_spoke_that_the_sample_lacks_is_found_and_counted(n):
    points, direction = rare_spoke(SIZE, n, 3, seed=n, share=0.001, spread=0.002)
    reads = []
    model = MCDA().fit(counting(points, reads))
    assert (len(model.directions_), sum(reads)) == (1, 3 * SIZE)
    assert angles_to(direction, model.directions_)[0] < 1.5 * model.confidence_angles_[0] < 0.01
    assert model.p_values_[0] < 0.01
    labels = model.predict(points)
    assert 60 < model.counts_[0] == np.sum(labels == 0) < 160
    assert_array_equal(model.predict_proba(points).argmax(axis=1) == 0, labels == 0)
    radii = np.linalg.norm(points - model.center_, axis=1)
    assert np.sum(radii > model.searched_beyond_) <= model.n_searched_ < SIZE / 5
    assert model.far_detection_limit_ < 60 < 120 < model.detection_limit_


@pytest.mark.parametrize("sides", [[10, 1], [10, 1, 1], [30, 30, 1], np.geomspace(10, 1, 16)])
def test_a_far_spoke_along_the_short_axis_of_a_cloud_is_found(sides):
    rng, n = np.random.default_rng(0), len(sides)
    points = rng.standard_normal((SIZE, n))
    lengths = 3 * np.linalg.norm(points[:120], axis=1, keepdims=True)
    points *= sides
    points[:120] = lengths * rng.normal(np.eye(n)[-1], 0.002, (120, n))
    turn = np.linalg.qr(rng.standard_normal((n, n)))[0]
    model = MCDA().fit(points := rng.permutation(points) @ turn + 5)
    [found] = np.flatnonzero(model.directions_ @ turn[-1] > np.cos(0.02))
    assert 60 < model.counts_[found] < 160
    assert np.sum(model.counts_ < 1000) == 1 and model.n_searched_ < SIZE / 5
    again = MCDA().fit(da.from_array(points, (17_000, n)))
    assert_allclose(again.directions_, model.directions_, atol=1e-9)
    assert (again.n_searched_, *again.counts_) == (model.n_searched_, *model.counts_)


def test_the_far_points_are_searched_when_the_sample_is_the_whole_cloud(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2 * SIZE)
    rng = np.random.default_rng(1)
    points = rng.standard_normal((2 * SIZE, 3)) * [10, 1, 1]
    points[:50] = rng.uniform(5, 12, (50, 1)) * rng.normal([0, 0, 1], 0.002, (50, 3))
    model = MCDA().fit(points)
    [found] = np.flatnonzero(model.directions_[:, 2] > 0.999)
    assert model.counts_[found] == pytest.approx(50, abs=5)
    assert (model.n_searched_, model.searched_beyond_) == (2 * SIZE, 0)


@pytest.mark.parametrize("clutter", [0, 0.1])
def test_two_passes_give_the_answer_of_all_the_points(clutter, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 30_000)
    data, reads = make_paper(3, 1, clutter=clutter, n_points=4 * SIZE, seed=1), []
    model = MCDA().fit(counting(data.points, reads))
    assert sum(reads) == 2 * len(data.points)
    assert_allclose(model.median_, geometric_median(data.points), atol=1e-3)
    assert angles_to(data.directions, model.directions_).max() < 2 * model.confidence_angles_.min()
    assert_array_equal(np.bincount(model.predict(data.points) + 1)[1:], model.counts_)


def test_only_the_search_of_all_finds_a_spoke_inside_the_body(monkeypatch):
    points, direction = rare_spoke(SIZE, 3, 1, seed=0, share=0.001, spread=0.002)
    assert len(MCDA().fit(points).directions_) == 0
    model = MCDA(search="all").fit(points)
    assert len(model.directions_) == 1 and angles_to(direction, model.directions_)[0] < 0.005
    assert (model.n_searched_, model.searched_beyond_) == (SIZE, 0)
    monkeypatch.setattr(cloud, "PARTS_A_CORE", 1)
    again = MCDA(search="all").fit(da.from_array(1e9 * points + 3e9, (17_000, 3)))
    assert_allclose(again.directions_, model.directions_, atol=1e-6)
    assert_array_equal(again.counts_, model.counts_)
    with pytest.raises(ParameterError, match="search='all'"):
        MCDA(method="paper", search="all").fit(points)


def test_a_rare_spoke_follows_weights_groups_and_mirror_images():
    points, direction = rare_spoke(SIZE, 3, 3, seed=1, share=0.001, spread=0.002)
    is_own = unit(points) @ direction[0] > np.cos(0.01)
    assert len(MCDA().fit(points, sample_weight=~is_own).directions_) == 0
    assert len(MCDA().fit(points, groups=np.where(is_own, -1, np.arange(SIZE))).directions_) == 0
    weighted = MCDA().fit(points, sample_weight=1e-9 * (1 + np.arange(SIZE) % 3))
    assert angles_to(direction, weighted.directions_)[0] < 0.005
    first, second = MCDA(symmetric=True).fit(points).directions_
    assert_allclose(first, -second)
    assert abs(first @ direction[0]) > 0.9999


def test_a_rare_spoke_takes_its_place_among_the_others():
    rare, direction = rare_spoke(120, 3, 30, seed=3, share=1, spread=0.002)
    points = np.random.default_rng(0).permutation(
        np.vstack([make_paper(3, n_points=SIZE).points, rare])
    )
    model = MCDA().fit(points)
    assert len(model.directions_) == 3 and model.directions_[0] @ direction[0] > 0.9999
    assert_array_equal(np.bincount(model.predict(points) + 1)[1:], model.counts_)
    assert np.sum(model._star.label(model._star.points_to_draw(1000)) == 0) > 50


NO_SPOKE = {
    "normal": lambda X, rng: X,
    "cube": lambda X, rng: rng.uniform(-1, 1, X.shape),
    "slab": lambda X, rng: rng.uniform(-1, 1, X.shape) * [30, 8, 1],
    "cigar": lambda X, rng: X * [10, 1, 1],
    "far disc": lambda X, rng: np.vstack([X, X[:1000] * [9, 9, 0.01]]),
    "lattice": lambda X, rng: np.round(30 * X),
    "near copies": lambda X, rng: np.repeat(X[::60] / X[1::60, :1], 60, axis=0) + 1e-3 * X,
    "far clump": lambda X, rng: np.vstack([X, 20 + 0.1 * X[:100]]),
}


@pytest.mark.parametrize("name", NO_SPOKE)
def test_nothing_rare_is_found_where_there_is_no_spoke(name):
    rng = np.random.default_rng(0)
    points = NO_SPOKE[name](rng.standard_normal((SIZE // 2, 3)), rng)
    assert MCDA([0, 0, 0], search="all").fit(points)._star.rare_points is None


@pytest.mark.parametrize("n", [2, 3, 20])
def test_cuts_give_even_parts_with_slight_margins(n):
    directions = unit(np.random.default_rng(n).standard_normal((50_000, n)) + 0.5)
    cut = plan_cuts(directions[::7], 11, len(directions))
    parts = dict(route(cut, directions, range(11)))
    assert len(np.unique(np.concatenate(list(parts.values())))) == len(directions)
    assert all(1 < len(rows) * 11 / len(directions) < 1.35 for rows in parts.values())
    for part, rows in route(cut, directions, range(4, 7)):
        assert 4 <= part < 7 and np.array_equal(rows, parts[part])


def by_remainder(wanted, block):
    return {part: block.points[block.points[:, 0] % 70 == part, 0] for part in wanted}


@pytest.mark.parametrize("rows", [None, 13, 700])
def test_a_shuffle_brings_each_part_together_in_order(rows):
    points = np.arange(2000.0).repeat(2).reshape(-1, 2)
    given = points if rows is None else da.from_array(points, (rows, 2))
    parts = as_cloud(given).shuffle(by_remainder, np.concatenate, 70)
    assert [part.tolist() for part in parts] == [list(range(k, 2000, 70)) for k in range(70)]


def has_pynndescent():
    import sys

    return os.getpid(), "pynndescent" in sys.modules


def test_every_point_goes_through_pynndescent_on_worker_processes():
    points, direction = rare_spoke(30_000, 10, 1, seed=2, share=0.002)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        model = MCDA(neighbors="pynndescent", search="all").fit(da.from_array(points, (7000, 10)))
        workers = dict(client.run(has_pynndescent).values())
    assert os.getpid() not in workers and list(workers.values()) == [True, True]
    assert len(model.directions_) == 1 and angles_to(direction, model.directions_)[0] < 0.05
    assert model.counts_[0] == pytest.approx(60, abs=5)


DEGENERATE = {
    "one point": lambda X: X[:1],
    "one place": lambda X: 0 * X + 1,
    "three places": lambda X: X[np.arange(len(X)) % 3],
    "a line": lambda X: X[:, :1] * [1, 2, 3],
    "no whole row": lambda X: np.where(np.eye(3)[np.arange(len(X)) % 3], np.nan, X),
    "far outliers": lambda X: np.where(np.arange(len(X))[:, None] % 100, X, 1e100 * X),
    "tiny": lambda X: 1e-100 * X,
}


@pytest.mark.filterwarnings("ignore::mcda.errors.FitWarning")
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_clouds_are_searched_whole_without_a_rare_spoke(name):
    points = DEGENERATE[name](np.random.default_rng(0).standard_normal((9000, 3)))
    model = MCDA(search="all").fit(da.from_array(points, (4000, 3)))
    assert model._star.rare_points is None and np.isfinite(model.median_).all()
