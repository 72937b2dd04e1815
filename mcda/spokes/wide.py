"""The default method in very many dimensions: analyse a subspace, and lift the spokes from it."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from mcda.arrays import Floats
from mcda.center.geometric import find_median
from mcda.clouds import Block, Cloud, MappedCloud, MemoryCloud, draw_block
from mcda.clouds.rowwise import map_rows
from mcda.clouds.sample import unweighted
from mcda.norms import lengths
from mcda.spokes.classify import Classifier, LikeliestSpoke
from mcda.spokes.default import analyze_cloud
from mcda.spokes.detect.detection import locate
from mcda.spokes.fit.tally import count_cloud_gaps
from mcda.spokes.sampling import require_weight
from mcda.spokes.settings import Settings
from mcda.spokes.star import FittedStar, Spoke, kept_rows
from mcda.spokes.subspace import Subspace, find_subspace


def analyze_wide_cloud(cloud: Cloud, settings: Settings) -> FittedStar:
    """Under "auto" the spokes start at their vertex, if they have one, as in few dimensions.

    Noise in so many dimensions makes a median all but the mean, which lies far off one-sided arms.
    So they start there under the other named centres too, which are only reported.
    """
    kind, center = settings.center_kind, locate(cloud, settings)
    median = center if kind in ("auto", "vertex", "geometric") else find_median(cloud).center
    size, seed = kept_rows(cloud.n_features), settings.random_state
    subspace = find_subspace(cloud, center, seed)
    sample = unweighted(require_weight(draw_block(cloud, size, seed)), size, seed)
    sample = sample[~np.isnan(sample).all(axis=1)]
    noise = float(np.median(map_rows(MemoryCloud(sample), subspace.distances)))
    star, classifier = _analyze_within(cloud, subspace, settings, noise)
    is_vertex = kind in ("auto", "vertex") and star.center_kind == "vertex"
    is_dragged = 0 < sum(group.n_points for group in star.clutter) < cloud.n_points / 2
    if is_dragged and kind != "given" and not is_vertex:
        rest = MappedCloud(cloud, partial(_without_clutter, classifier), cloud.n_features)
        center = locate(rest, settings)

    origin, basis = subspace
    named = kind if kind in ("given", "coordinate") else "geometric"
    vertex = origin + star.center @ basis
    n_incomplete, n_empty = count_cloud_gaps(cloud).tolist()
    return replace(
        star,
        center=vertex if is_vertex else center,
        origin=center if kind in ("auto", "vertex") and not is_vertex else vertex,
        median=median,
        center_kind="vertex" if is_vertex else named,
        spokes=[_lift(star, k, basis, noise) for k in range(len(star.spokes))],
        clutter=[group._replace(direction=group.direction @ basis) for group in star.clutter],
        n_incomplete=n_incomplete,
        n_empty=n_empty,
        sample=classifier.complete(sample),
        rare_points=None if star.rare_points is None else origin + star.rare_points @ basis,
        classifier=classifier,
        steps=settings.paper,
    )


def _analyze_within(
    cloud: Cloud, subspace: Subspace, settings: Settings, noise: float
) -> tuple[FittedStar, Classifier]:
    dimension = len(subspace.basis)
    center = np.zeros(dimension) if settings.center_kind == "given" else "auto"
    settings = replace(
        settings,
        center=center,
        center_norm=2,
        center_power=False,
        radius_norm=None,
        angle_norm=None,
    )
    star = analyze_cloud(MappedCloud(cloud, subspace.project_block, dimension), settings, noise)
    return star, cast(LikeliestSpoke, star.classifier)._replace(subspace=subspace)


def _without_clutter(classifier: Classifier, block: Block) -> Floats:
    return np.where(classifier.is_clutter(block.points)[:, None], np.nan, block.points)


def _lift(star: FittedStar, index: int, basis: Floats, noise: float) -> Spoke:
    """Restore `noise`, a point's usual distance from the subspace, to the radius and the errors."""
    spoke = star.spokes[index]
    labels = star.label(star.sample)
    radii = lengths(star.sample[labels == index] - star.center)
    reach = np.sqrt(np.mean((radii / spoke.radius) ** 2)) if len(radii) else 1.0
    slip = noise / spoke.radius / reach / np.sqrt(max(spoke.n_points, 1))
    return spoke._replace(
        direction=spoke.direction @ basis,
        radius=float(np.hypot(spoke.radius, noise)),
        elliptical_radius=np.nan,
        standard_error=float(np.hypot(spoke.standard_error, slip)),
        confidence_angle=float(np.hypot(spoke.confidence_angle, 1.25 * slip)),
    )
