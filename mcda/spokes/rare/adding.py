"""Add the rare spokes to a star, and say how faint a one could still have been missed."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Cloud
from mcda.norms import lengths
from mcda.spokes.classify import LikeliestSpoke
from mcda.spokes.detect.detection import Detection
from mcda.spokes.detect.propose import NEIGHBORS
from mcda.spokes.detect.shards import largest_shard
from mcda.spokes.fit.precision import coverage_factor
from mcda.spokes.rare.cones import fewest_found
from mcda.spokes.rare.rays import Measures, RareRay, fit_ray, probabilities
from mcda.spokes.rare.regions import Haul, join_hauls
from mcda.spokes.rare.seek import Known, Seeker, Verified
from mcda.spokes.sampling import Sample
from mcda.spokes.settings import Settings
from mcda.spokes.star import Coverage, FittedStar, Spoke
from mcda.views import thin

KEPT_POINTS = 500


def sample_coverage(sample: Sample, settings: Settings) -> Coverage:
    """A spoke must fill a neighbourhood of the largest shard to be a summit, and then be tested."""
    size, n_points = len(sample.rows.points), sample.source.n_points
    shard = min(settings.shard_size or largest_shard(n_points), size / 2)
    limit = float(np.ceil(NEIGHBORS * sample.rows_each * size / shard))
    return Coverage(size, 0.0, limit, limit)


def add_rare_spokes(
    star: FittedStar,
    cloud: Cloud,
    sample: Sample,
    found: Detection,
    far: list[Haul],
    settings: Settings,
) -> FittedStar:
    """Search the `far` points, or all of them, about the star's centre."""
    view = far[0].region.view._replace(center=star.center)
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
    star: FittedStar, sample: Sample, found: Detection, far: list[Haul], settings: Settings
) -> Coverage:
    n_points, limit = sample.source.n_points, star.coverage.detection_limit
    if settings.search == "all":
        limit = min(limit, fewest_found(n_points, settings.significance))
        # Incomplete rows have no direction, so only those in the sample were searched.
        unseen = round(star.n_incomplete * (1 - 1 / sample.rows_each))
        return Coverage(n_points - star.n_empty - unseen, 0.0, limit, limit)
    if sample.rows_each == 1:
        return star.coverage
    count, (view, floor, *_) = len(join_hauls(far).points), far[0].region
    far_limit = min(limit, fewest_found(max(count, 1), settings.significance))
    is_far = np.any([haul.region.holds(found.sample.points) for haul in far], axis=0)
    further = max(count - int(is_far.sum()), 0)
    beyond = floor * view.unit + lengths((star.center - view.center)[None])[0]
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
