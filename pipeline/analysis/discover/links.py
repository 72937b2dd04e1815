"""Link the arms that lead to one another, along the midlines of all blocks."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from mcda.arrays import Indices
from pipeline.analysis.discover.blocks import VERTEX, BlockResult
from pipeline.analysis.discover.network import Path, plane
from pipeline.results import Link, Site

# In metres: how far apart two blocks may draw the same street,
_SEAM = 5.0
# how much of a midline is lost in the junction at its end,
_MOUTH = 5.0
# and how far along it to look for the arm that it follows.
_SIGHT = 15.0
_WIDEST_ANGLE = 35.0
_EVERY_NTH_VERTEX = 3


def link_sites(sites: Sequence[Site], results: Sequence[BlockResult], unit_m: float) -> list[Link]:
    """Give each arm at most one link: the shortest way along midlines to another site."""
    if len(sites) < 2 or not any(result.midlines for result in results):
        return []
    places, edges = _graph(results, unit_m)
    centers = np.array([complex(site.x, site.y) for site in sites])
    candidates = []
    for source, target, path in _routes(places, edges, centers):
        if link := _link(sites[source], sites[target], path, unit_m):
            candidates.append(link)
    links = []
    taken: set[tuple[str, int]] = set()
    for link in sorted(candidates, key=lambda link: (link.length, link.path)):
        arms = {(link.source, link.source_arm), (link.target, link.target_arm)}
        if taken.isdisjoint(arms):
            taken |= arms
            links.append(link)
    return sorted(links, key=lambda link: (link.source, link.source_arm))


def _graph(results: Sequence[BlockResult], unit_m: float) -> tuple[Path, Indices]:
    """Every vertex, and the edges along midlines and across the seams between blocks."""
    lines = [np.frombuffer(line, VERTEX) for result in results for line in result.midlines]
    places, numbers = np.unique(np.concatenate(lines), return_inverse=True)
    steps = np.column_stack([numbers[:-1], numbers[1:]])
    along = np.delete(steps, np.cumsum([len(line) for line in lines[:-1]], dtype=int) - 1, axis=0)
    sizes = [sum(map(len, result.midlines)) // places.itemsize for result in results]
    blocks = np.empty(len(places), int)
    blocks[numbers] = np.repeat(np.arange(len(results)), sizes)
    near = KDTree(plane(places)).query_pairs(_SEAM / unit_m, output_type="ndarray")
    across = near[blocks[near[:, 0]] != blocks[near[:, 1]]]
    return places, np.unique(np.sort(np.concatenate([along, across]), axis=1), axis=0)


def _routes(places: Path, edges: Indices, centers: Path) -> Iterator[tuple[int, int, Path]]:
    """Share the vertices out to their nearest site by road; where two shares touch is a route."""
    lengths = np.abs(places[edges[:, 0]] - places[edges[:, 1]])
    graph = coo_array((lengths, edges.T.astype(np.int32)), shape=(len(places), len(places)))
    starts = KDTree(plane(places)).query(plane(centers))[1]
    _, previous, origins = dijkstra(
        graph, directed=False, indices=np.unique(starts), return_predecessors=True, min_only=True
    )
    site_at = {start: site for site, start in enumerate(starts.tolist())}

    def way_home(vertex: int) -> list[int]:
        way = [vertex]
        while previous[way[-1]] >= 0:
            way.append(previous[way[-1]])
        return way

    for edge in edges[origins[edges[:, 0]] != origins[edges[:, 1]]].tolist():
        a, b = sorted(edge, key=lambda vertex: site_at[origins[vertex]])
        yield site_at[origins[a]], site_at[origins[b]], places[way_home(a)[::-1] + way_home(b)]


def _link(source: Site, target: Site, midline: Path, unit_m: float) -> Link | None:
    start, end = complex(source.x, source.y), complex(target.x, target.y)
    clear = np.minimum(abs(midline - start), abs(midline - end)) * unit_m > _MOUTH
    path = np.concatenate([[start], midline[clear][1::_EVERY_NTH_VERTEX], [end]])
    source_arm, target_arm = (
        _arm_along(source, path, unit_m),
        _arm_along(target, path[::-1], unit_m),
    )
    if source_arm is None or target_arm is None:
        return None
    return Link(
        source=source.id,
        target=target.id,
        source_arm=source_arm,
        target_arm=target_arm,
        length=round(float(np.abs(np.diff(path)).sum() * unit_m), 2),
        path=[(round(place.real, 3), round(place.imag, 3)) for place in path.tolist()],
    )


def _arm_along(site: Site, path: Path, unit_m: float) -> int | None:
    """The arm by which `path` leaves the site, if any does."""
    offsets = path - path[0]
    sighted = next((offset for offset in offsets if abs(offset) * unit_m > _SIGHT), offsets[-1])
    headings = np.exp(1j * np.radians([90 - arm.bearing for arm in site.spokes]))
    angles = np.abs(np.angle(sighted / headings, deg=True))
    return int(angles.argmin()) if angles.min() < _WIDEST_ANGLE else None
