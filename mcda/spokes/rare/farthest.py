"""Choose the farthest points of a cloud, which are all searched.

In a long cloud those lie at its ends. So as many again are taken beyond an ellipsoid of the cloud's
own shape, which a spoke along a short axis also crosses.
"""

from functools import partial

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Reduction
from mcda.spokes.detect.detection import Detection
from mcda.spokes.rare.regions import Region, Viewpoint, add_hauls, gather
from mcda.spokes.sampling import Sample
from mcda.spokes.settings import Settings

# Searching this share of the points costs about a tenth as much as reading them all twice.
FAR_SHARE, FEWEST_FAR, MOST_FAR_VALUES = 1 / 1024, 1 << 13, 1 << 23
# Below this many points, the shards of the sample's own search hold a fair share of them.
SMALL = 1 << 17
# An ellipsoid serves between these ratios of its longest axis to its shortest.
LEAST_RATIO, MOST_RATIO = 1.4, 1e6
# It costs n² products a point. It is fitted to this many, of which the farthest are drawn in.
MOST_SHAPED_FEATURES, SHAPE_POINTS, DRAWN_IN = 64, 1 << 15, 0.01


def gather_farthest(sample: Sample, found: Detection, settings: Settings) -> Reduction | None:
    """The job of gathering them, the sphere's first. A small cloud needs none."""
    if sample.rows_each == 1 and sample.source.n_points < SMALL and settings.search != "all":
        return None
    view = Viewpoint(found.center, found.scale, found.clumps, settings.symmetric)
    points, cloud = found.sample.points, sample.source
    radii, regions = view.radii(points), [Region(view)]
    count = min(max(FAR_SHARE * cloud.n_points, FEWEST_FAR), MOST_FAR_VALUES / cloud.n_features)
    if (rank := int(count / sample.rows_each) + 1) < np.count_nonzero(radii):
        rows = np.flatnonzero(radii)
        rows = rows[:: 1 + len(rows) // SHAPE_POINTS]
        if (squeeze := _squeeze(view.offsets(points[rows]), radii[rows])) is not None:
            regions.append(Region(view, squeeze=squeeze))
        regions = [
            each._replace(floor=float(np.partition(each.reaches(points, radii), -rank)[-rank]))
            for each in regions
        ]
    return Reduction(partial(gather, regions, int(2 * count)), add_hauls)


def _squeeze(offsets: Floats, radii: Floats) -> Floats | None:
    """The matrix that shrinks every axis of the points to the shortest, unless they are round."""
    if offsets.shape[1] > MOST_SHAPED_FEATURES:
        return None
    offsets = offsets / np.maximum(radii, np.quantile(radii, 1 - DRAWN_IN))[:, None]
    squares, axes = np.linalg.eigh(offsets.T @ offsets)
    sides = np.sqrt(np.maximum(squares / squares[-1], MOST_RATIO**-2))
    return np.ascontiguousarray((axes * sides[0] / sides).T) if LEAST_RATIO * sides[0] < 1 else None
