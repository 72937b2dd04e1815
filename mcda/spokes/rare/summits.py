"""What a worker does with its part of a cloud: cut shards, climb their graphs, keep the summits."""

from collections.abc import Iterator

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.propose import Proposal, propose
from mcda.spokes.detect.shards import Ranked
from mcda.spokes.rare.cones import FEWEST_POINTS, Cone, Spray, clearest_cone
from mcda.spokes.rare.cuts import plan_cuts, route
from mcda.spokes.settings import Settings

# A tree's cost a point hardly grows with the shard. Above its dimensions the cost is in proportion
# to the shard, and a small exact graph is quicker than pynndescent's on a large one.
TREE_SHARD, PRODUCT_SHARD, TREE_FEATURES = 1 << 15, 1 << 12, 4
# A cone holds at most this many of a shard's points. Thinner layers show the larger spokes.
MOST_IN_CONE, THINNING = 512, 16
ANGLE_STEPS = 1.5 ** np.arange(-1, 20)
# A landscape is left after this many of its summits in a row have shown nothing.
PATIENCE = 3


def cut_shards(offsets: Floats, settings: Settings) -> Iterator[Ranked]:
    """Shards of all the distinct points, then of ever fewer, then of ever farther ones."""
    size = settings.shard_size or (
        TREE_SHARD if offsets.shape[1] <= TREE_FEATURES else PRODUCT_SHARD
    )
    for directions, radii in _layers(_distinct(offsets)):
        n_shards = -(-len(radii) // size)
        for _, rows in route(
            plan_cuts(directions, n_shards, len(radii)), directions, range(n_shards)
        ):
            if len(rows) >= 2 * FEWEST_POINTS:
                yield Ranked(directions.take(rows, axis=0), radii[rows])


def climb_shard(settings: Settings, shard: Ranked) -> list[Cone]:
    """Climb from every point, and give the summits that stand out within the shard."""
    cones: list[Cone] = []
    for summits in propose(shard, settings):
        misses = 0
        for summit in summits:
            if any(summit.direction @ cone.direction > np.cos(cone.angle) for cone in cones):
                continue
            if cone := _cone_about(summit, shard):
                cones.append(cone)
            if (misses := 0 if cone else misses + 1) == PATIENCE:
                break
    return cones


def climb_part(settings: Settings, pieces: list[Floats]) -> list[Cone]:
    """Search the pieces of one part, which came from every block of the cloud."""
    shards = cut_shards(np.concatenate(pieces, dtype=np.float64), settings) if pieces else ()
    return [cone for shard in shards for cone in climb_shard(settings, shard)]


def _distinct(offsets: Floats) -> tuple[Floats, Floats]:
    """Directions and radii, farthest first. Copies would fill their own neighbourhoods."""
    radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    order = np.argsort(-radii)[: np.count_nonzero(radii)]
    tied = np.flatnonzero(np.diff(radii[order]) == 0)
    if len(tied):
        tied = np.union1d(tied, tied + 1)
        rows = order[tied]
        order[tied] = rows = rows[np.lexsort((*offsets[rows].T, -radii[rows]))]
        order = np.delete(order, tied[1:][(offsets[rows[1:]] == offsets[rows[:-1]]).all(axis=1)])
    radii = radii[order]
    return offsets.take(order, axis=0) / radii[:, None], radii


def _layers(points: tuple[Floats, Floats]) -> Iterator[tuple[Floats, Floats]]:
    directions, radii = points
    yield points
    step = 1
    while len(radii) // step > 4 * MOST_IN_CONE:
        step *= THINNING
        yield directions[::step], radii[::step]
        yield directions[: len(radii) // step], radii[: len(radii) // step]


def _cone_about(summit: Proposal, shard: Ranked) -> Cone | None:
    cosines = shard.directions @ summit.direction
    # A cone that held most of a shard would stand out from the nothing beyond the shard's edge.
    most = min(MOST_IN_CONE, len(cosines) // 4)
    widest = np.arccos(min(np.partition(cosines, -most - 1)[-most - 1], 1))
    angles = summit.spread * ANGLE_STEPS
    if not len(angles := angles[angles <= widest]):
        return None
    near = np.flatnonzero(cosines >= np.cos(min(4 * angles[-1], np.pi)))
    points = Spray(shard.directions[near], shard.radii[near])
    return clearest_cone(points, summit.direction, angles, follow=True)
