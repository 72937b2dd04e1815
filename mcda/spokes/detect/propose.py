"""Propose spokes on one shard: the paper's steps 3 to 5, from every start, merged by prominence.

Two landscapes are climbed. The median radius shows where the cloud reaches farthest, and the
density of directions shows spokes that are short beside their neighbours.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mcda.arrays import Floats, Graph
from mcda.spokes.detect.shards import Ranked, Shard, plan_shards
from mcda.spokes.settings import Settings
from mcda.spokes.steps.merge import prominent_summits
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.radius import median_radius

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Any]
"""`map`, or a `Cloud.map`."""

FEWEST_POINTS = 16
NEIGHBORS, FEWEST_NEIGHBORS, MOST_NEIGHBORS, OUTER_NEIGHBORHOODS = 12, 4, 60, 100
# In standard errors. Proposals are cheap and are tested later, so the bar is low.
LEAST_PROMINENCE = 2.0
MOST_PROPOSALS = 256
FINEST_ANGLE = 1e-4


class Proposal(NamedTuple):
    """A summit's neighbourhood: its mean direction, angular radius and median radius."""

    direction: Floats
    spread: float
    radius: float


class Landscape(NamedTuple):
    """The summits of one height over one shard, the most prominent first."""

    shard: Shard
    proposals: list[Proposal]


def climb_shards(
    ranked: Ranked, largest: int, settings: Settings, spread: Mapper = map
) -> list[Landscape]:
    """Propose on shards of up to `largest` points, wherever `spread` runs its tasks."""
    size = len(ranked.radii)
    shards = plan_shards(size, largest) if size >= FEWEST_POINTS else []
    tasks = [(shard.points(ranked), shard.stop < size) for shard in shards]
    found = spread(partial(_propose_on, settings), tasks)
    return [Landscape(s, each) for s, both in zip(shards, found, strict=True) for each in both]


def _propose_on(settings: Settings, task: tuple[Ranked, bool]) -> list[list[Proposal]]:
    shard, is_outer = task
    # Whole shards come in every size. An outer one has a single size, so it smooths more.
    count = max(NEIGHBORS, len(shard.radii) // OUTER_NEIGHBORHOODS) if is_outer else NEIGHBORS
    return propose(shard, settings, min(count, MOST_NEIGHBORS))


def propose(shard: Ranked, settings: Settings, count: int = NEIGHBORS) -> list[list[Proposal]]:
    """Give each landscape's summits, the most prominent first, in a graph of `count` neighbours."""
    size = len(shard.radii)
    count = min(count, size // 6)
    if settings.n_neighbors != "auto":
        count = settings.paper.neighbor_count(size)
    directions = np.ascontiguousarray(shard.directions)
    graph = neighbor_graph(
        directions,
        max(count, FEWEST_NEIGHBORS),
        settings.neighbors,
        settings.random_state,
        settings.angle_norm or 2,
    )
    spreads = _chords(directions, graph[:, -1])
    landscapes = (
        _density_heights(graph, spreads, _chords(directions, graph[:, graph.shape[1] // 2])),
        _radius_heights(graph, np.log(shard.radii), settings.levels),
    )
    proposals = []
    for heights in landscapes:
        summits, prominences = prominent_summits(graph, heights, depth=LEAST_PROMINENCE)
        leading = np.clip(np.count_nonzero(prominences >= LEAST_PROMINENCE), 2, MOST_PROPOSALS)
        near = graph[summits[:leading]]
        means = directions[near].sum(axis=1) + 1e-9 * directions[near[:, 0]]
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        # Rows are in order of radius, so the middle row has the median.
        radii = shard.radii[np.sort(near, axis=1)[:, near.shape[1] // 2]]
        proposals.append(
            list(map(Proposal, means, spreads[near[:, 0]].tolist(), radii.tolist(), strict=True))
        )
    return proposals


def proposal_at(direction: Floats, shard: Ranked) -> Proposal:
    """Propose a direction that need not be a summit."""
    cosines = shard.directions @ direction
    near = np.argsort(-cosines)[:NEIGHBORS]
    spread = max(np.sqrt(abs(2 - 2 * cosines[near[-1]])), FINEST_ANGLE)
    return Proposal(direction, spread, np.sort(shard.radii[near])[len(near) // 2])


def _chords(directions: Floats, others: Graph) -> Floats:
    steps = directions - directions[others]
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", steps, steps)), FINEST_ANGLE)


def _density_heights(graph: Graph, whole: Floats, half: Floats) -> Floats:
    """The log density in standard errors, from the chords that hold all and half the neighbours."""
    dimension = np.log(2) / max(np.abs(np.log(whole / half)).mean(), 0.01)
    return -np.log(whole) * max(dimension, 1) * np.sqrt(graph.shape[1])


def _radius_heights(graph: Graph, log_radii: Floats, levels: int) -> Floats:
    """The log median radius in standard errors of one median."""
    heights = median_radius(graph, log_radii, levels)
    deviation = 1.25 * np.abs(log_radii - heights).mean()
    return heights * np.sqrt(graph.shape[1]) / max(1.25 * deviation, 1e-9)
