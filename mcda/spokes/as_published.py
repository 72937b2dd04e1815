"""Run a published method on a cloud: its centre from every point, and its climbs on one shard."""

from collections.abc import Callable
from functools import partial
from operator import add

import numpy as np

from mcda.arrays import Indices
from mcda.clouds import Block, Cloud, MemoryCloud, draw_sample
from mcda.spokes.centering import locate
from mcda.spokes.classify import NearestSpoke
from mcda.spokes.fit.tally import count_cloud_gaps, count_gaps
from mcda.spokes.published.paper import paper_spokes
from mcda.spokes.published.quadratic import quadratic_spokes
from mcda.spokes.settings import Settings
from mcda.spokes.star import Spoke, Star, kept_rows

# The paper's graph of 2% of the points is quadratic: 200 MB at this size.
SHARD_POINTS, SHARD_VALUES = 50_000, 1 << 27


def run_published(cloud: Cloud, settings: Settings, by_default: Callable[[], Star]) -> Star:
    """The published steps know no vertex and no missing entry; the default method supplies them."""
    seed = settings.random_state
    size = settings.shard_size or min(SHARD_POINTS, max(2, SHARD_VALUES // cloud.n_features))
    shard = draw_sample(cloud, size, seed)
    source = MemoryCloud(shard) if len(shard) == cloud.n_points else cloud
    is_vertex = settings.center_kind == "vertex"
    default = by_default() if is_vertex or np.isnan(shard).any() else None
    center = default.center if default and is_vertex else locate(source, settings)
    if default:
        shard = default.classifier.complete(shard[~np.isnan(shard).all(axis=1)])
    if np.isinf(shard).any():
        count_cloud_gaps(source)  # It names the first infinite row.

    method = paper_spokes if settings.method == "paper" else quadratic_spokes
    directions, radii = method(shard - center, settings.paper)
    classifier = NearestSpoke(center, directions)
    n_incomplete, n_empty, _, *counts = source.reduce(partial(_count, classifier), add).tolist()
    spokes = list(map(Spoke, directions, radii.tolist(), counts))
    kept = draw_sample(MemoryCloud(shard), kept_rows(cloud.n_features), seed).copy()
    return Star(
        center,
        center,
        spokes,
        [],
        n_incomplete,
        n_empty,
        len(shard),
        kept,
        classifier,
        settings.paper,
        center,
        settings.center_kind,
    )


def _count(classifier: NearestSpoke, block: Block) -> Indices:
    gaps = count_gaps(block)
    labels = classifier.label(block.points)
    return np.append(gaps, np.bincount(labels + 1, minlength=len(classifier.directions) + 1))
