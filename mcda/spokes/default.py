"""The default method: search a sample, then finish the centre and the spokes on the whole cloud."""

from functools import partial

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.center import MedianSearch
from mcda.center.entries import refuse_empty_columns
from mcda.center.geometric import find_median
from mcda.clouds import (
    Block,
    Cloud,
    MappedCloud,
    MemoryCloud,
    draw_block,
    draw_sample,
    without_weightless,
)
from mcda.spokes import sampling
from mcda.spokes.detect.clutter import Clump, clump_labels, describe_clutter
from mcda.spokes.detect.findings import Findings, detect, locate
from mcda.spokes.fit.missing import completed
from mcda.spokes.fit.tally import Model, Tally, count_cloud_gaps, tally
from mcda.spokes.fitting import finish, fit_spokes
from mcda.spokes.settings import Settings
from mcda.spokes.star import Star, kept_rows


def analyze_cloud(cloud: Cloud, settings: Settings, unseen: float = 0.0) -> Star:
    """A cloud larger than the sample is read three times: to sample it, and twice to finish.

    If the cloud is a projection, `unseen` is the usual length of what that took from a point.
    """
    seed = settings.random_state
    size = min(sampling.MOST_ROWS, sampling.MOST_VALUES // cloud.n_features)
    drawn = draw_block(cloud, size, seed)
    sample = _usable(drawn, cloud)
    found = detect(sample, cloud, settings, unseen)
    fit = fit_spokes(found, settings)
    if len(drawn.points) == cloud.n_points:
        center, median = found.center, found.median
        counted = MemoryCloud(*drawn).reduce(partial(tally, fit.model), Tally.plus)
    else:
        center, median, counted = _read_whole(cloud, found, fit.model, settings)
    spokes, classifier, warnings = finish(fit, counted, center, len(drawn.points) / cloud.n_points)
    kept = draw_sample(MemoryCloud(sample.points), kept_rows(cloud.n_features), seed).copy()
    return Star(
        center,
        center,
        spokes,
        describe_clutter(sample.points, found.clumps, counted.clutter, center),
        n_incomplete=int(counted.gaps[0]),
        n_empty=int(counted.gaps[1]),
        n_sampled=len(sample.points),
        sample=completed(classifier.model.ellipses, kept, seed),
        classifier=classifier,
        steps=settings.paper,
        median=median,
        center_kind="geometric" if found.center_kind == "norm" else found.center_kind,
        warnings=warnings,
    )


def _usable(drawn: Block, cloud: Cloud) -> Block:
    """The rows that have a weight and a value."""
    sample = without_weightless(drawn)
    if np.isfinite(sample.points).all():
        return sample
    if np.isinf(sample.points).any():
        count_cloud_gaps(cloud)  # It names the first infinite row.
    known = ~np.isnan(sample.points)
    refuse_empty_columns(np.asarray(known.any(axis=0)))
    return sample.take(known.any(axis=1))


def _read_whole(
    cloud: Cloud, found: Findings, model: Model, settings: Settings
) -> tuple[Floats, Floats, Tally]:
    """Give the cloud's centre, its geometric median, and its tally about the centre."""
    center, left_out = found.center, found.left_out
    if found.center_kind == "geometric":
        keep = partial(_outside, left_out) if left_out else None
        search = MedianSearch(cloud, center, found.scale, keep)
        search.step()
        counted = search.step_with(partial(tally, model.about(search.center)), Tally.plus)
        center = search.finish()
        return center, find_median(cloud).center if left_out else center, counted
    if found.center_kind in ("coordinate", "norm"):
        blanked = MappedCloud(cloud, partial(_blank, left_out), cloud.n_features)
        center = locate(blanked if left_out else cloud, settings)
    search = MedianSearch(cloud, found.median, found.scale)
    counted = search.step_with(partial(tally, model.about(center)), Tally.plus)
    return center, search.finish(), counted


def _outside(clumps: list[Clump], block: Block) -> Mask:
    return clump_labels(block.points, clumps) < 0


def _blank(clumps: list[Clump], block: Block) -> Floats:
    return np.where(_outside(clumps, block)[:, None], block.points, np.nan)
