"""From verified peaks to measured spokes: fit them on the sample, then finish on a cloud's sums."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Block, join_blocks
from mcda.norms import lengths
from mcda.spokes.classify import LikeliestSpoke
from mcda.spokes.detect.detection import Detection
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.fit.bands import Combined, combine_bands, newton_terms
from mcda.spokes.fit.density import RadialLaw, fit_radial_law
from mcda.spokes.fit.measure import Extent, Members, gather_members, measure_extent
from mcda.spokes.fit.missing import completed
from mcda.spokes.fit.mixture import CORE, MEMBERS, SHORT, weigh
from mcda.spokes.fit.modes import towards_modes
from mcda.spokes.fit.precision import Doubt, coverage_factor, estimate
from mcda.spokes.fit.refine import Leash, band_floors, best_taper, converge, start_mixture, thinned
from mcda.spokes.fit.tally import Model, Tally
from mcda.spokes.settings import Settings
from mcda.spokes.star import Spoke

# The sample is thinned until the rarest spoke has about this many points.
MEASURED_POINTS = 1 << 15
# A spoke left with less of its peak's points than this, or likeliest for none, is explained by
# the others.
NEEDLESS = 0.1
# One Newton step on the whole cloud leaves about this share of the sample's error.
SLIP = 0.1
ELLIPSES_AGREE = 3.0
# The imbalance beyond which a median is no centre of a star. An L has 0.3 or more.
LOPSIDED = 0.1
# A spoke is hollow if it ends within this factor of where it starts; an even arm has 9. A vertex
# is in doubt if such spokes hold this share of all the spokes' points.
HOLLOW, HOLLOW_SHARE = 2.0, 0.2
# Half of the groups are held out, and Student's test on under five passes little.
FEWEST_GROUPS = 10


class Fit(NamedTuple):
    """The spokes of a sample. `model` is all that the workers need.

    The sampling variance of the `members` is `thinning` times that of the sample.
    """

    found: Detection
    settings: Settings
    model: Model
    leash: Leash
    law: RadialLaw
    members: Members
    extents: list[Extent]
    thinning: float


class Finished(NamedTuple):
    """The spokes, longest first, and the reasons if they describe the cloud badly."""

    spokes: list[Spoke]
    classifier: LikeliestSpoke
    warnings: tuple[str, ...]


def fit_spokes(found: Detection, settings: Settings) -> Fit:
    """Fit and measure a spoke for each peak that the others do not explain."""
    sample, peaks, seed = found.sample, found.peaks, settings.random_state
    if sample.weights is not None:
        sample = sample._replace(weights=sample.weights / sample.weights.mean())
    if settings.symmetric:
        images = sample._replace(points=2 * found.center - sample.points)
        sample, peaks = join_blocks([sample, images]), _paired(peaks)
    peaks, model, leash, filled = _fit_mixtures(peaks, sample, found, seed)

    law = fit_radial_law(lengths(filled.points - found.center), filled.weights)
    measured = thinned(filled, MEASURED_POINTS / min([peak.share for peak in peaks], default=1))
    members = gather_members(model.mixture, model.ellipses, measured)
    norm = settings.radius_norm or 2
    ratios = model.ellipses.ratios[0]
    extents = members.for_each_spoke(lambda k: measure_extent(members, k, ratios[k], norm))
    cores = np.array([(e.core_cosine, e.radius() / model.mixture.unit) for e in extents])
    model = model._replace(cores=np.ascontiguousarray(cores.reshape(-1, 2).T))
    # Missing entries cost information twice: in how far out a point is, and in how far aside.
    known = np.isfinite(found.sample.points).mean()
    thinning = found.copies * len(measured.points) / len(found.sample.points) / known**2
    return Fit(found._replace(peaks=peaks), settings, model, leash, law, members, extents, thinning)


def finish(fit: Fit, counted: Tally, center: Floats, sampled: float) -> Finished:
    """Correct the fit by the tally of a whole cloud about `center`.

    The sample was the share `sampled` of that cloud.
    """
    found, mixture, extents = fit.found, fit.model.mixture, fit.extents
    if not found.peaks:
        order = np.zeros(0, np.int64)
        return Finished(
            [], LikeliestSpoke(fit.model.about(center), order, fit.law), _too_few_groups(found)
        )
    combined = _combine(fit, counted)
    directions = fit.leash.directions(mixture.directions + combined.steps)
    slips = SLIP**2 * ((directions - mixture.directions) ** 2).sum(axis=1)
    totals = counted.sums.totals.sum(axis=0) + counted.incomplete.totals[0]
    doubt = Doubt(
        found.center_kind not in ("given", "vertex"),
        found.covariance,
        _net_shares(totals[MEMBERS], directions) if fit.settings.symmetric else np.ones(len(slips)),
        fit.thinning * sampled,
        combined.trust,
        combined.excess + slips,
    )
    estimates = estimate(mixture, fit.members, doubt, directions, fit.settings.symmetric)
    copies = found.copies * (1 + fit.settings.symmetric)
    estimates = towards_modes(estimates, found.peaks, fit.members, mixture, copies, sampled)
    # The rows of a grid fill a core as spread points do not.
    corrects = sampled < 0.5 and not found.is_rounded and (fit.settings.radius_norm or 2) == 2
    spokes = []
    for k, (direction, error, partner) in enumerate(estimates):
        in_core, short = totals[[CORE, SHORT], k]
        spoke = Spoke(
            direction=direction,
            radius=extents[k].radius(1 - short / in_core if corrects and in_core else 0.5),
            n_points=int(totals[MEMBERS, k]),
            elliptical_radius=_elliptical_radius(extents[k], extents[partner]),
            width=float(extents[k].width),
            standard_error=float(error),
            confidence_angle=float(error * coverage_factor(mixture.dimension, 0.05)),
            p_value=float(found.peaks[k].p_value),
        )
        spokes.append(spoke)
    order = np.argsort([-spoke.radius for spoke in spokes], kind="stable")
    spokes = [spokes[k] for k in order]
    classifier = LikeliestSpoke(fit.model.about(center), order, fit.law)
    return Finished(spokes, classifier, _warnings(fit, totals[MEMBERS] * sampled))


def _net_shares(counts: Floats, directions: Floats) -> Floats:
    """A centre's error turns a spoke's own points one way, and its partner's images the other."""
    others = counts[(directions @ directions.T).argmin(axis=1)]
    return (counts - others) / np.maximum(counts + others, 1)


def _too_few_groups(found: Detection) -> tuple[str, ...]:
    groups = found.sample.groups
    if groups is None or (count := len(np.unique(groups))) >= FEWEST_GROUPS:
        return ()
    return (
        f"No spoke is significant, but that takes about {FEWEST_GROUPS} groups, and there"
        f" {'is' if count == 1 else 'are'} only {count}. Give smaller groups, or none if the rows"
        " do not depend on each other.",
    )


def _warnings(fit: Fit, counts: Floats) -> tuple[str, ...]:
    """Why the cloud is no star, if it is not. `counts` are the spokes' in the sample."""
    found = fit.found
    if found.imbalance > LOPSIDED:
        advice = (
            "Use center='auto' to look for a vertex."
            if fit.settings.center_kind == "geometric"
            else "No vertex fits better. It may be a cone or a skewed mass; if you know where its"
            " spokes start, give that point as the center."
        )
        return (
            "The cloud is not a star about its geometric median: its near and far points lie on"
            f" different sides, so the directions may err by more than stated. {advice}",
        )
    is_hollow = np.array([extent.end < HOLLOW * extent.start for extent in fit.extents])
    if found.center_kind == "vertex" and counts @ is_hollow > HOLLOW_SHARE * counts.sum():
        return (
            f"The cloud is not a star: {is_hollow.sum()} of its {len(counts)} spokes lie far from"
            " the center and do not reach it. They may be clusters, whose directions depend on"
            " where they are seen from; try a clustering method.",
        )
    return ()


def _paired(peaks: list[Peak]) -> list[Peak]:
    """One peak for each axis, the surest first, and each followed by its exact opposite."""
    pairs: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: peak.p_value):
        direction = peak.proposal.direction
        if all(p.proposal.direction @ direction < np.cos(min(p.reach, peak.reach)) for p in pairs):
            pairs += [peak, peak._replace(proposal=peak.proposal._replace(direction=-direction))]
    return pairs


def _fit_mixtures(
    peaks: list[Peak], sample: Block, found: Detection, seed: int
) -> tuple[list[Peak], Model, Leash, Block]:
    """Give the peaks that are needed, their model and leash, and the sample with no gaps."""
    size, rarest = len(sample.points), min([peak.share for peak in peaks], default=1)
    ellipses, leash = start_mixture(peaks, found.center, found.dimension, size)
    if peaks:
        ellipses = converge(ellipses, leash, thinned(sample, MEASURED_POINTS / rarest), rarest)
    filled = sample._replace(points=completed(ellipses, sample.points, seed))
    if not peaks:
        return peaks, Model(ellipses, ellipses, found.clumps), leash, filled
    floors = band_floors(lengths(filled.points - found.center))
    mixture, leash = start_mixture(peaks, found.center, found.dimension, size, floors, ellipses)
    mixture = best_taper(converge(mixture, leash, filled, rarest), leash, filled, rarest)
    sums = weigh(mixture, measured := thinned(filled, MEASURED_POINTS / rarest))[0]
    size = len(measured.points)
    is_needed = sums.counts[:, :-2].sum(axis=0) > [NEEDLESS * peak.share * size for peak in peaks]
    is_needed &= sums.totals[:, MEMBERS].sum(axis=0) > 0
    # Of two spokes that end on one peak, the smaller goes.
    totals, cosines = sums.counts[:, :-2].sum(axis=0), mixture.directions @ mixture.directions.T
    halves = np.array([peak.half_width for peak in peaks])
    is_same = cosines > np.cos(np.minimum.outer(halves, halves))
    is_needed &= ~(is_same & (totals[:, None] < totals)).any(axis=1)
    if not is_needed.all():
        return _fit_mixtures(list(compress(peaks, is_needed)), sample, found, seed)
    ellipses = replace(ellipses, directions=mixture.directions)
    return peaks, Model(mixture, ellipses, found.clumps), leash, filled


def _combine(fit: Fit, counted: Tally) -> Combined:
    """One step for each direction, from the complete rows and the incomplete ones."""
    mixture, ellipses, *_ = fit.model
    sums, incomplete = counted[:2]
    if fit.settings.symmetric:
        opposites = (mixture.directions @ mixture.directions.T).argmin(axis=1)
        sums, incomplete = sums.folded(opposites), incomplete.folded(opposites)
    combined = combine_bands(mixture, sums, fit.leash.shows, fit.found.copies)
    grips = (combined.trust * newton_terms(mixture, sums)[1]).sum(axis=0)[:, None]
    [slopes], [curvatures] = newton_terms(ellipses, incomplete)
    steps = (grips * combined.steps + slopes) / (grips + curvatures[:, None])
    return combined._replace(steps=steps)


def _elliptical_radius(own: Extent, opposite: Extent) -> float:
    """The two halves of one ellipse share their radius."""
    difference = np.log(opposite.elliptical_radius / own.elliptical_radius)
    agree = abs(difference) <= ELLIPSES_AGREE * np.hypot(own.ellipse_error, opposite.ellipse_error)
    return float(own.elliptical_radius * np.exp(difference / 2 if agree else 0))
