"""The default method: explore a sample, then refine and measure the spokes on the whole cloud."""

from dataclasses import replace
from functools import partial

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Block, Cloud, MemoryCloud, draw_sample
from mcda.spokes.centering import Centering
from mcda.spokes.classify import LikeliestSpoke
from mcda.spokes.detect.clutter import Clump, describe_clutter
from mcda.spokes.detect.explore import explore
from mcda.spokes.fit.measure import Extent, gather_members, measure_extent
from mcda.spokes.fit.missing import completed
from mcda.spokes.fit.mixture import CORE, MEMBERS, SHORT, Mixture
from mcda.spokes.fit.precision import Errors
from mcda.spokes.fit.refine import refine
from mcda.spokes.fit.tally import Tally, tally
from mcda.spokes.sampling import search_sample
from mcda.spokes.settings import Settings
from mcda.spokes.star import Spoke, Star, kept_rows

# One Newton step on the whole cloud leaves about this share of the sample's error.
SLIP = 0.1
# The sample is thinned for measuring until the rarest spoke has about this many points.
MEASURED_POINTS = 1 << 15
ELLIPSES_AGREE = 3.0


def analyze_cloud(cloud: Cloud, settings: Settings, unseen: float = 0.0) -> Star:
    """A cloud larger than the sample is read three times: to sample it, and twice to finish.

    If the cloud is a projection, `unseen` is the usual length of what that took from a point.
    """
    seed = settings.random_state
    sample, whole = search_sample(cloud, seed)
    centering = Centering(settings)
    found = explore(sample, centering.of_sample, cloud, settings, unseen)
    refinement = refine(found.peaks, found.dimension, found.center, found.points)
    mixture = refinement.mixture

    measured = refinement.thinned(found.points, MEASURED_POINTS)
    members = gather_members(mixture, completed(mixture, measured, seed))
    norm = settings.radius_norm or 2
    extents = [measure_extent(members, *spoke, norm) for spoke in enumerate(mixture.ratios)]
    cores = np.array(
        [
            [e.core_cosine for e in extents],
            [np.median(e.core_radii) / mixture.unit for e in extents],
        ]
    )

    kernel = partial(_tally_about, mixture, found.clumps, cores)
    if whole is None:
        counted = centering.of_cloud(cloud, found.left_out, kernel)
    else:
        counted = whole.reduce(partial(kernel, found.center), Tally.plus)
    refinement.step(counted.sums)
    directions = refinement.mixture.directions

    thinning = len(measured) / max(len(found.points), 1)
    thinning *= len(sample) / cloud.n_points if whole is None else 1
    # Missing entries cost information twice: in how far out a point is, and in how far aside.
    errors = Errors(mixture, members, centering.doubt, thinning / np.isfinite(sample).mean() ** 2)
    slips = SLIP * (directions - mixture.directions)
    directions, standard_errors, partners = errors.pooled(directions, slips)
    totals = counted.sums.totals
    spokes = [
        Spoke(
            direction=directions[k],
            radius=_core_radius(extents[k], *totals[[CORE, SHORT], k] * (norm == 2)),
            n_points=int(totals[MEMBERS, k]),
            elliptical_radius=_elliptical_radius(extents[k], extents[partners.get(k, k)]),
            width=float(extents[k].width),
            standard_error=float(standard_errors[k]),
            confidence_angle=float(standard_errors[k] * errors.coverage_factor(0.05)),
            p_value=float(peak.p_value),
        )
        for k, peak in enumerate(refinement.peaks)
    ]
    order = np.argsort([-spoke.radius for spoke in spokes], kind="stable")
    mixture = replace(mixture, center=centering.center)
    kept = draw_sample(MemoryCloud(sample), kept_rows(cloud.n_features), seed).copy()
    return Star(
        centering.center,
        centering.center,
        [spokes[k] for k in order],
        describe_clutter(sample, found.clumps, counted.clutter, centering.center),
        n_incomplete=int(counted.gaps[0]),
        n_empty=int(counted.gaps[1]),
        n_sampled=len(sample),
        sample=completed(mixture, kept, seed),
        classifier=LikeliestSpoke(mixture, order, found.clumps),
        steps=settings.paper,
        median=centering.center,
        center_kind=settings.center_kind.replace("auto", "geometric"),
    )


def _tally_about(
    mixture: Mixture, clumps: list[Clump], cores: Floats, center: Floats, block: Block
) -> Tally:
    return tally(replace(mixture, center=center), block, clumps, cores)


def _core_radius(extent: Extent, in_core: float, short: float) -> float:
    """Correct the sample's median by the share of the whole cloud's core that fell short of it."""
    radii = extent.core_radii
    level = 1 - short / in_core if in_core > 2 * len(radii) else 0.5
    return float(np.quantile(radii, level))


def _elliptical_radius(own: Extent, opposite: Extent) -> float:
    """The two halves of one ellipse share their radius."""
    difference = np.log(opposite.elliptical_radius / own.elliptical_radius)
    agree = abs(difference) <= ELLIPSES_AGREE * np.hypot(own.ellipse_error, opposite.ellipse_error)
    return float(own.elliptical_radius * np.exp(difference / 2 if agree else 0))
