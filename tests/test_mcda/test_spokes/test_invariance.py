"""Rotation, scale, shift, order, type, threads and chunks must not change an answer."""

import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

from mcda import MCDA
from mcda.datasets import make_paper, make_star
from mcda.spokes import sampling
from mcda.spokes.detect import verify
from mcda.spokes.fit import measure
from mcda.threads import limit_threads
from tests.clouds import angles_to

FIGURES = ("center_", "directions_", "radii_", "elliptical_radii_", "standard_errors_", "counts_")


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    n=st.sampled_from([3, 6]),
    scale=st.sampled_from([1e-100, 0.3, 1e100]),
    center=st.sampled_from(["geometric", "auto"]),
)
def test_moving_and_shuffling_the_points(seed, n, scale, center):
    if center == "auto":
        points = make_star(4, n, n_points=2000, seed=seed).points
    else:
        points = make_paper(n, 4, "student", 0.1, n_points=4000, seed=seed).points
    rng = np.random.default_rng(seed)
    turn, shift = ortho_group.rvs(n, random_state=rng), rng.uniform(-1000, 1000, n)
    before = MCDA(center=center).fit(points)
    after = MCDA(center=center).fit(scale * (rng.permutation(points) @ turn + shift))
    np.testing.assert_allclose(after.center_ / scale, before.center_ @ turn + shift, atol=1e-6)
    np.testing.assert_allclose(after.directions_, before.directions_ @ turn, atol=1e-6)
    np.testing.assert_allclose(after.radii_ / scale, before.radii_, rtol=1e-6)
    np.testing.assert_allclose(after.standard_errors_, before.standard_errors_, rtol=1e-4)


@pytest.fixture
def larger_than_the_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 20_000)
    return make_paper(3, 4, "student", 0.1, n_points=400_000, seed=3)


@pytest.mark.parametrize("center", ["geometric", "coordinate", [0, 0, 0]])
def test_chunks_and_threads(larger_than_the_sample, tmp_path, center):
    data = larger_than_the_sample
    model = MCDA(center=center).fit(data.points)
    assert model.n_sampled_ == 20_000
    # The sample alone would err four times as much.
    assert angles_to(data.directions, model.directions_).mean() < 0.0012
    assert model.counts_.sum() > 340_000
    np.testing.assert_allclose(model.radii_, data.radii, rtol=0.15)

    with limit_threads(1):
        alone = MCDA(center=center).fit(data.points)
    stored = zarr.create_array(tmp_path / "a", data=data.points, chunks=(33_333, 3))
    uneven = da.from_array(data.points, chunks=((1, 150_000, 0, 249_999), 2))
    others = [MCDA(center=center).fit(X) for X in (stored, uneven, np.asfortranarray(data.points))]
    for name in FIGURES:
        np.testing.assert_array_equal(getattr(alone, name), getattr(model, name))
        for other in others:
            np.testing.assert_allclose(getattr(other, name), getattr(model, name), atol=1e-6)
    np.testing.assert_array_equal(model.predict(stored).compute(), model.predict(data.points))


def test_a_wide_cloud_in_chunks():
    data = make_paper(600, n_points=1000, seed=2)
    whole, chunked = (MCDA().fit(X) for X in (data.points, da.from_array(data.points, (300, 250))))
    np.testing.assert_allclose(chunked.directions_, whole.directions_, atol=1e-6)


def test_proposals_and_spokes_handled_side_by_side_give_the_same_bits(monkeypatch):
    points = make_paper(3, 4, "student", 0.1, 20_000, seed=4).points
    alone = MCDA().fit(points)
    for module in (verify, measure):
        monkeypatch.setattr(module, "FEWEST_THREADED_ROWS", 0)
    with limit_threads(4):
        together = MCDA().fit(points)
    assert len(alone.directions_) == 8
    for name in ("directions_", "p_values_", "confidence_angles_", "radii_"):
        assert np.array_equal(getattr(together, name), getattr(alone, name))
