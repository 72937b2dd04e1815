"""Link the arms that lead to one another, along the midlines of all blocks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from mcda.arrays import Indices
from pipeline.results import Link, Site
from pipeline.streets.discover.blocks import VERTEX, BlockResult
from pipeline.streets.discover.grid import Places, plane
from pipeline.streets.discover.routes import find_routes

# In metres: how far apart two blocks may draw the same street,
_SEAM = 5.0
# how much of a midline is lost in the junction at its end,
_MOUTH = 8.0
# and how far along it to look for the arm that it follows, to within this many degrees.
_SIGHT, _WIDEST_ANGLE = 15.0, 35.0
_EVERY_NTH_VERTEX = 2


def link_sites(sites: Sequence[Site], results: Sequence[BlockResult], unit_m: float) -> list[Link]:
    """Give each arm at most one link: the shortest way along midlines to another site."""
    if len(sites) < 2 or not any(result.midlines for result in results):
        return []
    places, edges = _graph(results, unit_m)
    starts = KDTree(plane(places)).query([(site.x, site.y) for site in sites])[1]
    site_at = dict(zip(starts.tolist(), sites, strict=True))
    lengths = np.abs(places[edges[:, 0]] - places[edges[:, 1]])
    links = []
    taken: set[tuple[str, int]] = set()
    for route in find_routes(edges, lengths, len(places), np.unique(starts), all_meetings=True):
        if site_at[route[0]].id > site_at[route[-1]].id:
            route.reverse()
        if link := _link(site_at[route[0]], site_at[route[-1]], places[route], unit_m):
            arms = {(link.source, link.source_arm), (link.target, link.target_arm)}
            if taken.isdisjoint(arms):
                taken |= arms
                links.append(link)
    return sorted(links, key=lambda link: (link.source, link.source_arm))


def _graph(results: Sequence[BlockResult], unit_m: float) -> tuple[Places, Indices]:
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


def _link(source: Site, target: Site, midline: Places, unit_m: float) -> Link | None:
    start, end = complex(source.x, source.y), complex(target.x, target.y)
    clear = np.minimum(abs(midline - start), abs(midline - end)) * unit_m > _MOUTH
    path = np.concatenate([[start], midline[clear][::_EVERY_NTH_VERTEX], [end]])
    source_arm = _arm_along(source, path, unit_m)
    target_arm = _arm_along(target, path[::-1], unit_m)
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


def _arm_along(site: Site, path: Places, unit_m: float) -> int | None:
    """The arm by which `path` leaves the site, if any does."""
    offsets = path - path[0]
    sighted = next((offset for offset in offsets if abs(offset) * unit_m > _SIGHT), offsets[-1])
    headings = np.exp(1j * np.radians([90 - arm.bearing for arm in site.spokes]))
    angles = np.abs(np.angle(sighted / headings, deg=True))
    return int(angles.argmin()) if angles.min() < _WIDEST_ANGLE else None
