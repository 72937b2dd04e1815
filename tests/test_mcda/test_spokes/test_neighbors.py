from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mcda.datasets import make_paper
from mcda.errors import ParameterError
from mcda.spokes.steps.neighbors import NeighborSearch, choose_search, neighbor_graph
from mcda.spokes.steps.polar import to_polar
from mcda.threads import limit_threads
from tests import naive


def directions(n, size, spread=1.0):
    points = np.random.default_rng(size).standard_normal((size, n))
    points[:, 1:] *= spread
    return to_polar(points).directions


@pytest.mark.parametrize("n", [2, 3, 10, 300])
@pytest.mark.parametrize(("size", "k"), [(1, 1), (5, 9), (300, 1), (300, 40), (300, 300)])
def test_graph_is_the_naive_one(n, size, k):
    theta = directions(n, size)
    assert_array_equal(neighbor_graph(theta, k), naive.neighborhoods(theta, k))


@pytest.mark.parametrize("n", [2, 3, 10])
@pytest.mark.parametrize("spread", [1e-3, 1e-7])
def test_thin_spokes_are_searched_exactly(n, spread):
    theta = directions(n, 500, spread)
    assert_array_equal(neighbor_graph(theta, 12), naive.neighborhoods(theta, 12))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize(("n", "size", "k"), [(3, 1100, 2), (8, 200, 15)])
def test_any_norm_by_tree_or_by_brute_force(p, n, size, k):
    theta = directions(n, size)
    expected = naive.neighborhoods(theta, k, norm=p)
    assert_array_equal(neighbor_graph(theta, k, norm=p), expected)
    function = neighbor_graph(theta, k, norm=lambda v: np.linalg.norm(v, p, axis=-1))
    assert_array_equal(function, expected)


@pytest.mark.parametrize(("n", "k"), [(1, 5), (2, 20), (3, 3), (3, 50), (6, 20)])
def test_ties_keep_each_point_first_on_any_number_of_threads(n, k):
    theta = to_polar(np.random.default_rng(0).integers(-2, 3, (2500, n)).astype(float)).directions
    graph = neighbor_graph(theta, k)
    assert_array_equal(graph[:, 0], np.arange(len(theta)))
    assert (np.diff(np.sort(graph, axis=1)) > 0).all()
    for node in range(0, len(theta), 97):
        distances = np.linalg.norm(theta - theta[node], axis=1)
        assert_allclose(distances[graph[node]], np.sort(distances)[:k], atol=1e-12)
    with limit_threads(1):
        assert_array_equal(neighbor_graph(theta, k), graph)


def test_queries_need_not_be_among_the_directions():
    theta, queries = directions(5, 400), directions(5, 7)
    expected = [naive.neighborhood(theta, query, 9) for query in queries]
    assert_array_equal(NeighborSearch(theta).nearest(queries, 9), expected)


def test_a_graph_too_large_for_memory_is_refused():
    with pytest.raises(ParameterError, match=r"need 3\.2 GB"):
        neighbor_graph(directions(3, 200_000), 4000)


def test_auto_takes_pynndescent_only_where_it_wins():
    assert choose_search(10**6, 20, 30, "auto") == "pynndescent"
    for size, n, k in [(10**4, 20, 30), (10**6, 3, 30), (10**6, 20, 400)]:
        assert choose_search(size, n, k, "auto") == "exact"
    with pytest.raises(ParameterError, match="neighbors='tree'"):
        choose_search(10, 3, 3, "tree")


def test_pynndescent_is_nearly_exact_and_repeats_across_threads():
    theta = to_polar(make_paper(10, 4, n_points=3000).points).directions
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: neighbor_graph(theta, 20, "pynndescent"), range(2))
    assert_array_equal(first, second)
    assert_array_equal(first[:, 0], np.arange(3000))
    assert (first[:, :, None] == neighbor_graph(theta, 20)[:, None]).any(axis=1).mean() > 0.97
