"""The second pass: finish the centre, tally every point, and gather the farthest ones."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.center import MedianSearch
from mcda.center.geometric import NEWTON_FEATURES_IN_MEMORY
from mcda.center.pull import Pull
from mcda.center.sums import COINCIDENT
from mcda.clouds import Block, Cloud, MappedCloud, MemoryCloud, Reduction, reduce_together
from mcda.norms import lengths
from mcda.spokes.detect.clutter import Clump, clump_labels
from mcda.spokes.detect.detection import Detection, locate
from mcda.spokes.fit.mixture import MEMBERS, Sums
from mcda.spokes.fit.tally import Model, Tally, tally
from mcda.spokes.rare.regions import Haul
from mcda.spokes.sampling import Sample
from mcda.spokes.settings import Settings

# A step of the median that is within this many of the sample's standard errors is its last.
USUAL_STEP = 10.0
# The sample corrects a tally for a shift of the centre by up to this share of a spoke's width.
SLIGHT_SHIFT = 0.25


class Whole(NamedTuple):
    """What all the points say. `model` labels them just as they were `counted`."""

    center: Floats
    median: Floats
    model: Model
    counted: Tally
    far: list[Haul] | None


def read_whole(
    sample: Sample, found: Detection, model: Model, settings: Settings, far: Reduction | None
) -> Whole:
    """Read the cloud once more, or more often for a centre that one Newton step cannot finish."""
    cloud, center = sample.source, found.center
    searches = []
    if sample.rows_each > 1:
        searches.append(MedianSearch(cloud, found.median, found.scale))
        if found.center_kind == "geometric" and found.left_out:
            keep = partial(_outside, found.left_out)
            searches.append(MedianSearch(cloud, center, found.scale, keep))
        elif found.center_kind in ("coordinate", "norm"):
            center = locate(_blanked(cloud, found.left_out), settings)
            model = model.about(center)

    jobs = [_tallying(model), far, *(search.reduction() for search in searches)]
    counted, hauls, *pulls = reduce_together(cloud, jobs)
    n_sampled = len(sample.rows.points)
    medians = [_finish(*each, n_sampled) for each in zip(searches, pulls, strict=True)]
    if medians and found.center_kind == "geometric":
        center = medians[-1]
        if _is_slight(center - found.center, model):
            counted = _shifted(counted, model, center, sample)
        else:
            model = model.about(center)
            counted = cloud.reduce(*_tallying(model))
    return Whole(center, medians[0] if medians else found.median, model, counted, hauls)


def _tallying(model: Model) -> Reduction:
    return Reduction(partial(tally, model), Tally.plus)


def _finish(search: MedianSearch, pull: Pull, n_sampled: int) -> Floats:
    """One Newton step from a sample's median leaves far less than the whole cloud's own error."""
    start = search.center
    search.advance(pull)
    step = lengths((search.center - start)[None] / search.scale)[0]
    is_usual = step <= USUAL_STEP * np.sqrt(len(start) / n_sampled)
    is_newton = len(start) <= NEWTON_FEATURES_IN_MEMORY and not pull.totals[COINCIDENT]
    return search.center if is_newton and is_usual else search.finish()


def _is_slight(shift: Floats, model: Model) -> bool:
    mixture = model.mixture
    radii = np.maximum(mixture.floors, 0.5)[:, None]
    sharpest = (mixture.ratios / radii).max(initial=0)
    return bool(lengths(shift[None] / mixture.unit)[0] * sharpest <= SLIGHT_SHIFT)


def _shifted(counted: Tally, model: Model, center: Floats, sample: Sample) -> Tally:
    """Add what moving to `center` does to the sample's sums. The counts of rows stay exact."""
    if not len(model.mixture.directions):
        return counted
    rows = MemoryCloud(*sample.rows)
    new, old = reduce_together(rows, [_tallying(model.about(center)), _tallying(model)])

    def corrected(sums: Sums, after: Sums, before: Sums) -> Sums:
        change = Sums(*(sample.rows_each * (a - b) for a, b in zip(after, before, strict=True)))
        change.totals[:, MEMBERS:] = 0
        return sums.plus(change)

    return counted._replace(
        sums=corrected(counted.sums, new.sums, old.sums),
        incomplete=corrected(counted.incomplete, new.incomplete, old.incomplete),
    )


def _outside(clumps: list[Clump], block: Block) -> Mask:
    return clump_labels(block.points, clumps) < 0


def _blanked(cloud: Cloud, clumps: list[Clump]) -> Cloud:
    return MappedCloud(cloud, partial(_blank, clumps), cloud.n_features) if clumps else cloud


def _blank(clumps: list[Clump], block: Block) -> Floats:
    return np.where(_outside(clumps, block)[:, None], block.points, np.nan)
