"""Copies, groups, weights, rounding and mirror images; probabilities and scores."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from mcda import MCDA
from mcda.datasets import make_paper, make_star
from mcda.errors import FitWarning
from tests.clouds import angles_to, near_copies, random_walks, unit


def corner(seed=0, count=3000):
    """An L of two tubes, 10 long, along the axes."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 10, (count, 1)) * np.resize(np.eye(2), (count, 2)) + rng.normal(
        0, 0.2, (count, 2)
    )


@pytest.mark.parametrize("blur", [0.001, 0.01])
@pytest.mark.parametrize("n", [2, 3, 10])
def test_near_copies_are_no_evidence(n, blur):
    assert not any(len(MCDA().fit(near_copies(n, blur, seed)).radii_) for seed in range(4))


def test_copies_whose_clusters_overlap_are_no_evidence():
    assert not any(len(MCDA().fit(near_copies(2, 0.05, seed)).radii_) for seed in range(8))


def test_arms_made_of_overlapping_clusters_are_found():
    rng = np.random.default_rng(0)
    points = np.repeat(corner(count=600), 15, axis=0) + rng.normal(0, 0.07, (9000, 2))
    found = MCDA().fit(points).directions_
    assert len(found) == 2
    assert angles_to(np.eye(2), found).max() < 0.02


@pytest.mark.parametrize("count", [1, 4])
def test_too_few_groups_to_show_a_spoke_are_reported(count):
    with pytest.warns(FitWarning, match=f"only {count}"):
        model = MCDA().fit(corner(), groups=np.arange(3000) // 2 % count)
    assert not len(model.radii_)


def test_mirror_images_do_not_cancel_the_error_of_a_vertex():
    plain, mirrored = MCDA().fit(corner()), MCDA(symmetric=True).fit(corner())
    np.testing.assert_allclose(mirrored.standard_errors_, plain.standard_errors_.mean(), rtol=0.2)


def test_copies_do_not_shrink_the_errors():
    points = make_paper(3, n_points=1000).points
    copied = np.repeat(points, 16, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (16_000, 3))
    plain, model = MCDA().fit(points), MCDA().fit(copied)
    np.testing.assert_allclose(model.standard_errors_, plain.standard_errors_, rtol=0.3)


def test_random_walks_have_spokes_only_if_taken_as_independent():
    walks = [random_walks(3, seed) for seed in range(3)]
    assert any(len(MCDA([0, 0, 0]).fit(points).radii_) for points, _ in walks)
    assert not any(len(MCDA().fit(points, groups=groups).radii_) for points, groups in walks)


def test_groups_that_lean_alike_widen_the_errors():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 100)
    axes = unit(np.eye(3)[0] + rng.normal(0, 0.05, (40, 3)))
    points = rng.normal(0, 10, (4000, 1)) * axes[groups] + rng.standard_normal((4000, 3))
    plain, model = MCDA().fit(points), MCDA().fit(points, groups=groups)
    assert len(model.radii_) == 2
    assert (model.confidence_angles_ > 1.5 * plain.confidence_angles_).all()
    assert (
        angles_to(model.directions_, np.eye(3)[:1] * [[1], [-1]]) < model.confidence_angles_
    ).all()


def test_weights_make_a_spoke_but_their_scale_is_no_evidence():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((20_000, 3))
    assert not len(MCDA().fit(points, sample_weight=1e6 * rng.lognormal(size=20_000)).radii_)
    weights = 1 + 30 * (np.abs(unit(points)[:, 0]) > 0.99)
    found = MCDA().fit(points, sample_weight=weights).directions_
    assert angles_to(found, np.eye(3)[:1] * [[1], [-1]]) == pytest.approx([0, 0], abs=0.03)


@pytest.mark.parametrize("step", [0.1, 0.25])
def test_rounding_keeps_radii_and_counts(step):
    points = make_paper(3, 4).points
    plain, model = MCDA().fit(points), MCDA().fit(step * np.round(points / step))
    same = (plain.directions_[:4] @ model.directions_.T).argmax(axis=1)
    np.testing.assert_allclose(model.radii_[same], plain.radii_[:4], rtol=0.1)
    np.testing.assert_allclose(model.counts_[same], plain.counts_[:4], rtol=0.1)


@pytest.mark.parametrize("center", ["auto", [0, 0, 0]])
def test_signs_mean_nothing_to_symmetric_spokes(center):
    data = make_paper(3, 4, n_points=6000)
    folded = data.points * np.sign(data.points @ [1, 2, 3])[:, None]
    for points in (data.points, folded):
        model = MCDA(center, symmetric=True).fit(points)
        assert len(model.radii_) == 8
        assert angles_to(-model.directions_, model.directions_).max() < 1e-7
        assert angles_to(data.directions, model.directions_).max() < 0.03


def test_close_spokes_in_a_long_cloud():
    rng = np.random.default_rng(0)
    angles = np.radians([0, 6, 12])
    axes = np.column_stack([np.cos(angles), np.sin(angles)])
    points = rng.laplace(size=(20_000, 3)) * (rng.random((20_000, 3)) < 0.5) @ axes
    found = MCDA().fit(points + rng.normal(0, 0.01, points.shape)).directions_
    assert len(found) == 6
    assert angles_to(np.vstack([axes, -axes]), found).max() < 0.005


def test_a_point_between_spokes_or_far_from_all_is_in_none():
    model = MCDA().fit(corner())
    chances = model.predict_proba(np.array([[7, 0], [0, 7], [5, 5], [-6, -1], [500, 0]]))
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (chances[:2, :-1].max(axis=1) > 0.95).all()
    assert (chances[2:, -1] > 0.9).all()


def test_the_score_is_a_log_density_that_prefers_the_vertex():
    noise, fresh = np.random.default_rng(0).standard_normal((2, 5000, 3))
    truth = multivariate_normal(np.zeros(3)).logpdf(fresh).mean()
    assert truth - 0.05 < MCDA().fit(noise).score(fresh) < truth + 0.01
    with pytest.warns(UserWarning, match="center='auto'"):
        dragged = MCDA("geometric").fit(corner())
    assert MCDA().fit(corner()).score(corner(1)) > dragged.score(corner(1)) + 0.3


def test_a_group_that_a_spoke_points_at_is_part_of_it():
    star = make_star(3, 3, background=0, seed=4)
    far = star.center + 60 * star.directions[0] + np.random.default_rng(0).normal(0, 1, (200, 3))
    model = MCDA().fit(np.vstack([star.points, far]))
    assert (len(model.radii_), len(model.clutter_counts_)) == (3, 0)
    assert (model.predict(far) >= 0).all()


@pytest.mark.filterwarnings("ignore:The cloud is not a star")
def test_clutter_is_never_most_of_a_cloud():
    rng = np.random.default_rng(0)
    blobs = np.repeat(rng.normal(0, 30, (6, 5)), 500, axis=0) + rng.standard_normal((3000, 5))
    assert 0 < MCDA().fit(blobs).clutter_counts_.sum() < 1500
