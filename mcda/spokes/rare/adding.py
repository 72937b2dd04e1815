"""Add the rare spokes to a star, and say how faint a one could still have been missed."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Cloud, Reduction
from mcda.norms import lengths
from mcda.spokes.classify import LikeliestSpoke
from mcda.spokes.detect.detection import Detection
from mcda.spokes.detect.propose import NEIGHBORS
from mcda.spokes.detect.shards import largest_shard
from mcda.spokes.fit.precision import coverage_factor
from mcda.spokes.rare.cones import fewest_found
from mcda.spokes.rare.rays import Measures, RareRay, fit_ray, probabilities
from mcda.spokes.rare.regions import Haul, Region, Viewpoint, add_hauls, gather, join_hauls
from mcda.spokes.rare.seek import Known, Seeker, Verified
from mcda.spokes.sampling import Sample
from mcda.spokes.settings import Settings
from mcda.spokes.star import Coverage, FittedStar, Spoke
from mcda.views import thin

# Searching this share of the points costs about a tenth as much as reading them all twice.
FAR_SHARE, FEWEST_FAR, MOST_FAR_VALUES = 1 / 1024, 1 << 13, 1 << 23
KEPT_POINTS = 500


def gather_farthest(sample: Sample, found: Detection, settings: Settings) -> Reduction | None:
    """The job of gathering the cloud's farthest points, unless the sample's search had them all."""
    if sample.rows_each == 1 and settings.search != "all":
        return None
    view = Viewpoint(found.center, found.scale, found.clumps, settings.symmetric)
    radii, cloud = view.radii(found.sample.points), sample.source
    count = min(max(FAR_SHARE * cloud.n_points, FEWEST_FAR), MOST_FAR_VALUES / cloud.n_features)
    rank = int(count / sample.rows_each) + 1
    floor = float(np.partition(radii, -rank)[-rank]) if rank < len(radii) else 0.0
    return Reduction(partial(gather, [Region(view, floor)], int(2 * count)), add_hauls)


def sample_coverage(sample: Sample, settings: Settings) -> Coverage:
    """A spoke must fill a neighbourhood of the largest shard to be a summit, and then be tested."""
    size, n_points = len(sample.rows.points), sample.source.n_points
    shard = min(settings.shard_size or largest_shard(n_points), size / 2)
    limit = float(np.ceil(NEIGHBORS * sample.rows_each * size / shard))
    return Coverage(size, 0.0, limit, limit)


def add_rare_spokes(
    star: FittedStar, cloud: Cloud, sample: Sample, found: Detection, far: Haul, settings: Settings
) -> FittedStar:
    """Search the `far` points, or all of them, about the star's centre."""
    view = far.region.view._replace(center=star.center)
    directions = np.reshape([spoke.direction for spoke in star.spokes], (-1, cloud.n_features))
    known = Known(directions, np.array([spoke.width for spoke in star.spokes]))
    seeker = Seeker(cloud, found.sample, sample.rows_each, view, settings)
    summits = seeker.climb_far(far, known) + (
        seeker.climb_all() if settings.search == "all" else []
    )
    star = replace(star, coverage=_coverage(star, sample, found, far, settings))
    if not (verified := seeker.test(summits, known)):
        return star
    shift = _center_error(found, seeker.radii, sample.rows_each)
    rays, spokes = [], []
    for each in verified:
        ray, measures = fit_ray(each, view, settings.radius_norm or 2)
        for side in (ray, ray.opposite())[: 1 + settings.symmetric]:
            rays.append(side)
            spokes.append(_spoke(side, measures, each, shift))
    return _joined(star, rays, spokes, join_hauls([each.haul for each in verified]).points)


def _coverage(
    star: FittedStar, sample: Sample, found: Detection, far: Haul, settings: Settings
) -> Coverage:
    n_points, limit = sample.source.n_points, star.coverage.detection_limit
    far_limit = min(limit, fewest_found(max(len(far.rows.points), 1), settings.significance))
    if settings.search == "all":
        limit = min(limit, fewest_found(n_points, settings.significance))
        # Incomplete rows have no direction, so only those in the sample were searched.
        unseen = round(star.n_incomplete * (1 - 1 / sample.rows_each))
        return Coverage(n_points - star.n_empty - unseen, 0.0, limit, limit)
    further = max(len(far.rows.points) - int(far.region.holds(found.sample.points).sum()), 0)
    view = far.region.view
    beyond = far.region.floor * view.unit + lengths((star.center - view.center)[None])[0]
    return Coverage(star.n_sampled + further, float(beyond), limit, far_limit)


def _center_error(found: Detection, radii: Floats, rows_each: float) -> float:
    """The root mean square error of the centre across any direction, in the radii's unit."""
    n = len(found.center)
    if found.covariance is not None:
        return float(np.sqrt(np.trace(found.covariance) * (n - 1) / n) / found.scale)
    if found.center_kind == "given":
        return 0.0
    # That of the geometric median of a round cloud.
    return float(np.sqrt(n / (n - 1) / (len(radii) * rows_each)) / np.mean(1 / radii[radii > 0]))


def _spoke(ray: RareRay, measures: Measures, verified: Verified, shift: float) -> Spoke:
    error = float(np.hypot(measures.error, measures.leverage * shift))
    return Spoke(
        direction=ray.direction,
        radius=measures.radius * ray.cone.view.unit,
        n_points=0,
        width=measures.width,
        standard_error=error,
        confidence_angle=float(error * coverage_factor(len(ray.direction), 0.05)),
        p_value=verified.p_value,
    )


def _joined(star: FittedStar, rays: list[RareRay], rare: list[Spoke], near: Floats) -> FittedStar:
    """All the spokes, longest first. Only the points `near` the rays can change their label."""
    old, spokes = cast(LikeliestSpoke, star.classifier), star.spokes + rare
    order = np.append(old.order, np.arange(len(star.spokes), len(spokes)))
    new = old._replace(order=order, rare=partial(probabilities, rays))
    labels = new.label(near)
    before, after = (
        np.bincount(each + 1, minlength=len(spokes) + 1) for each in (old.label(near), labels)
    )
    spokes = [
        spoke._replace(n_points=spoke.n_points + change)
        for spoke, change in zip(spokes, (after - before)[1:].tolist(), strict=True)
    ]
    ranking = np.argsort([-spoke.radius for spoke in spokes], kind="stable")
    own = [thin(near[labels == k], KEPT_POINTS) for k in range(len(star.spokes), len(spokes))]
    return replace(
        star,
        spokes=[spokes[k] for k in ranking],
        classifier=new._replace(order=order[ranking]),
        rare_points=np.concatenate(own),
    )
