"""Run a published method on a cloud: its centre from every point, and its climbs on one shard."""

from collections.abc import Callable
from functools import partial
from operator import add

import numpy as np

from mcda.arrays import Indices
from mcda.center import find_median
from mcda.clouds import Block, Cloud, MemoryCloud, draw_block, without_weightless
from mcda.clouds.sample import unweighted
from mcda.spokes.classify import NearestSpoke
from mcda.spokes.detect.detection import locate
from mcda.spokes.fit.tally import count_cloud_gaps, count_gaps
from mcda.spokes.published.paper import paper_spokes
from mcda.spokes.published.quadratic import quadratic_spokes
from mcda.spokes.sampling import require_weight
from mcda.spokes.settings import Settings
from mcda.spokes.star import Coverage, FittedStar, Spoke, kept_rows

# The paper's graph of 2% of the points is quadratic: 200 MB at this size.
SHARD_POINTS, SHARD_VALUES = 50_000, 1 << 27


def run_published(
    cloud: Cloud, settings: Settings, by_default: Callable[[], FittedStar]
) -> FittedStar:
    """The published steps know no vertex and no missing entry; the default method supplies them."""
    seed = settings.random_state
    size = settings.shard_size or min(SHARD_POINTS, max(2, SHARD_VALUES // cloud.n_features))
    drawn = draw_block(cloud, size, seed)
    source = MemoryCloud(*drawn) if len(drawn.points) == cloud.n_points else cloud
    is_vertex = settings.center_kind == "vertex"
    default = by_default() if is_vertex or np.isnan(drawn.points).any() else None
    center = default.center if default and is_vertex else locate(source, settings)
    shard = unweighted(require_weight(drawn), size, seed)
    if default:
        shard = default.classifier.complete(shard[~np.isnan(shard).all(axis=1)])
    if np.isinf(shard).any():
        count_cloud_gaps(source)  # It names the first infinite row.

    method = paper_spokes if settings.method == "paper" else quadratic_spokes
    offsets = shard - center
    mirrored = np.concatenate([offsets, -offsets]) if settings.symmetric else offsets
    directions, radii = method(mirrored, settings.paper)
    classifier = NearestSpoke(center, directions)
    n_incomplete, n_empty, _, *counts = source.reduce(partial(_count, classifier), add).tolist()
    kind = settings.center_kind
    return FittedStar(
        center=center,
        origin=center,
        spokes=list(map(Spoke, directions, radii.tolist(), counts, strict=True)),
        clutter=[],
        n_incomplete=n_incomplete,
        n_empty=n_empty,
        n_sampled=len(shard),
        sample=unweighted(Block(shard), kept_rows(cloud.n_features), seed),
        classifier=classifier,
        steps=settings.paper,
        median=center if kind == "geometric" else find_median(source).center,
        center_kind="geometric" if kind == "norm" else kind,
        coverage=Coverage(len(shard)),
    )


def _count(classifier: NearestSpoke, block: Block) -> Indices:
    gaps = count_gaps(block)
    labels = classifier.label(without_weightless(block).points)
    return np.append(gaps, np.bincount(labels + 1, minlength=len(classifier.directions) + 1))
