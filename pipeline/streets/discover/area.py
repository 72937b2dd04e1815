"""Discovery over a whole archive: plan the blocks, search them on the cluster, and join them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pipeline.cluster import Cluster
from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import Link, Site
from pipeline.store.archive import Archive
from pipeline.streets.discover.blocks import BLOCK_SIZE, Block, BlockResult
from pipeline.streets.discover.links import link_sites
from pipeline.streets.discover.search import search_block
from pipeline.streets.site_picture import SitePicture
from pipeline.streets.sites import with_coverage

# In metres: junctions this close are one.
_SAME_PLACE = 10.0
_SECONDS_A_BLOCK, _SECONDS_A_POINT = 0.7, 1e-7


class Discovery(NamedTuple):
    """A street graph. `pictures` runs parallel to `sites`."""

    sites: list[Site]
    links: list[Link]
    pictures: list[SitePicture | None]


def discover_sites(
    archive: Archive, point_filter: PointFilter, cluster: Cluster, pictures: bool = True
) -> Discovery:
    """Find an archive's junctions, their arms, and the links between them."""
    results = discover_blocks(archive, plan_blocks(archive), point_filter, cluster, pictures)
    return join_blocks(results, archive)


def plan_blocks(archive: Archive) -> list[Block]:
    """The blocks that may hold points."""
    return [Block(int(i), int(j)) for i, j in archive.occupied_blocks(BLOCK_SIZE / archive.unit_m)]


def discover_blocks(
    archive: Archive,
    blocks: Sequence[Block],
    point_filter: PointFilter,
    cluster: Cluster,
    pictures: bool = True,
) -> Iterator[BlockResult]:
    """Search each block as a task of its own, and yield the results in order."""
    tasks = [(archive.within(*block.window(archive.unit_m)), block) for block in blocks]
    n_points = sum({t.name: t.count for part, _ in tasks for t in part.tiles}.values())
    seconds = len(blocks) * _SECONDS_A_BLOCK + n_points * _SECONDS_A_POINT
    work = partial(_search, point_filter=point_filter, pictures=pictures)
    return cluster.map(work, tasks, label="Finding junctions", seconds=seconds)


def join_blocks(results: Iterable[BlockResult], archive: Archive) -> Discovery:
    """Make one graph of all the blocks' results, in whatever order they come. Reads no points.

    The blocks know nothing of skipped files or of the survey's edge; statuses are set here.
    """
    unit_m = archive.unit_m
    ordered = sorted(results, key=lambda result: result.block)
    found = [
        (site, picture, result.block)
        for result in ordered
        for site, picture in zip(result.sites, result.pictures, strict=True)
    ]
    kept = _distinct([site for site, _, _ in found], [block for _, _, block in found], unit_m)
    kept.sort(key=lambda index: found[index][0].id)
    sites = [
        with_coverage(site, SiteRequest(site.id, site.x, site.y, site.radius), archive)
        for site in (found[index][0] for index in kept)
    ]
    return Discovery(sites, link_sites(sites, ordered, unit_m), [found[index][1] for index in kept])


def _search(task: tuple[Archive, Block], point_filter: PointFilter, pictures: bool) -> BlockResult:
    return search_block(*task, point_filter, pictures)


def _distinct(sites: list[Site], blocks: list[Block], unit_m: float) -> list[int]:
    """Of the sightings of one junction, keep that which lies deepest in its own block."""
    places = np.array([(site.x, site.y) for site in sites]).reshape(-1, 2) * unit_m
    depths = [float(block.depth(complex(*at))) for block, at in zip(blocks, places, strict=True)]
    neighbors = KDTree(places).query_ball_point(places, _SAME_PLACE)
    kept: set[int] = set()
    for i in sorted(range(len(sites)), key=lambda i: -depths[i]):
        if kept.isdisjoint(neighbors[i]):
            kept.add(i)
    return list(kept)
