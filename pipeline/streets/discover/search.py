"""Search one block: propose its junctions, and have the spoke finder measure each."""

import numpy as np
from msgspec.structs import replace

from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import Site
from pipeline.store.archive import Archive
from pipeline.streets.discover.blocks import OVERLAP, VERTEX, Block, BlockResult
from pipeline.streets.discover.grid import CELL, Places
from pipeline.streets.discover.hubs import find_hubs
from pipeline.streets.discover.likeness import street_likeness, structure_likeness
from pipeline.streets.discover.merging import Hub
from pipeline.streets.discover.midlines import trace_midlines
from pipeline.streets.discover.quarry import STREETS, STRUCTURES, Quarry
from pipeline.streets.discover.rings import find_rings
from pipeline.streets.discover.tally import Tally, tally_block
from pipeline.streets.discover.terrain import read_terrain
from pipeline.streets.discover.ways import Ways
from pipeline.streets.site import analyze_site, kind_of, site_window
from pipeline.streets.sites import Judged
from pipeline.streets.surface import seeks_streets

# An arm has two witnesses: its way, which sees far, and the spoke finder, which sees finely. A way
# of this worth convinces alone, and the spoke finder's full confidence makes up for this much.
_CONVINCING, _CONFIDENCE_WORTH = 0.68, 0.2
# A true junction is seen from all of the cells where its streets cross, and a chance alignment
# from few. Each doubling or halving of the cells where two lanes cross is worth this much.
_CROSSING, _DOUBLING_WORTH = 9, 0.04
# An arm that spans this much of a site's radius stands clear of any other.
_WIDEST_BODY = 2 / 3
# A survey that fills fewer of its cells than this needs longer arms for as many points.
_DENSE, _SPARSE_REACH = 0.8, 1.5
# In metres. Names are coarse, so that a resurvey seldom changes one, but junctions are over 10 m
# apart and never share one.
_NAME_STEP = 5


def search_block(
    archive: Archive, block: Block, point_filter: PointFilter, pictures: bool = True
) -> BlockResult:
    """Find a block's junctions and midlines, from the points in its window alone."""
    result = BlockResult(block=block)
    if (tally := tally_block(archive, block, point_filter)) is None:
        return result
    quarry = STREETS if seeks_streets(point_filter) else STRUCTURES
    hubs, midlines, fill = _trace(tally, point_filter, quarry)
    radius = quarry.radius * (1 if fill > _DENSE else _SPARSE_REACH)
    for hub in hubs:
        place = tally.corner + CELL * hub.place
        if block.depth(place) > -OVERLAP:
            leads, reach = _leads(hub, quarry), radius + round(CELL * hub.ring)
            site, picture = _measure(archive, place, leads, reach, point_filter, pictures)
            if hub.ring:
                # Exits are seldom radial, so their lines need not meet at the island's middle.
                x, y = (round(part / archive.unit_m, 3) for part in (place.real, place.imag))
                site = replace(site, x=x, y=y)
            if _is_confirmed(hub, site, quarry):
                result.sites.append(_named(site, archive.unit_m))
                result.pictures.append(picture)
    for midline in midlines:
        for part in _clipped(tally.corner + CELL * midline, block):
            result.midlines.append((part / archive.unit_m).astype(VERTEX).tobytes())
    return result


def _trace(
    tally: Tally, point_filter: PointFilter, quarry: Quarry
) -> tuple[list[Hub], list[Places], float]:
    on_ground = quarry is STREETS
    likeness = (street_likeness if on_ground else structure_likeness)(tally, point_filter)
    terrain = read_terrain(tally, on_ground)
    ways = Ways(likeness, terrain, quarry)
    hubs = find_hubs(ways, quarry.fewest_arms, find_rings(likeness, tally) if on_ground else [])
    return hubs, trace_midlines(ways.through(), terrain.cliffs(), hubs), likeness.fill


def _leads(hub: Hub, quarry: Quarry) -> list[float]:
    """The bearings that the spoke finder must keep. It may find the hub's other arms for itself."""
    count = max(quarry.fewest_arms, np.sum(hub.worths > _CONVINCING))
    return (np.round(90 - np.angle(hub.sights[:count] - hub.place, deg=True)) % 360).tolist()


def _is_confirmed(hub: Hub, site: Site, quarry: Quarry) -> bool:
    """Judge a junction by the weakest arm that it needs."""
    # An arm shorter than another is wide is only a corner of that other, as at the end of a wing.
    body = min(max((arm.width for arm in site.spokes), default=0), _WIDEST_BODY * site.radius)
    arms = sorted((a for a in site.spokes if a.radius >= body), key=lambda arm: -arm.confidence)
    needed = quarry.fewest_arms
    if kind_of([arm.bearing for arm in arms[:needed]]) == "straight":
        needed += 1
    if len(arms) < needed:
        return False
    worth = hub.worths[quarry.fewest_arms - 1]
    worth += _CONFIDENCE_WORTH * arms[needed - 1].confidence
    return bool(worth + _DOUBLING_WORTH * np.log2(hub.n_cells / _CROSSING) > _CONVINCING)


def _measure(
    archive: Archive,
    place: complex,
    leads: list[float],
    radius: float,
    point_filter: PointFilter,
    picture: bool,
) -> Judged:
    unit_m = archive.unit_m
    # On whole metres, so that a slight change to the points seldom changes the request.
    request = SiteRequest("", round(place.real) / unit_m, round(place.imag) / unit_m, radius)
    points = archive.read_window(*site_window(request, unit_m))
    return analyze_site(points, request, point_filter, unit_m, picture, leads)


def _named(site: Site, unit_m: float) -> Site:
    east, north = (_NAME_STEP * round(part * unit_m / _NAME_STEP) for part in (site.x, site.y))
    return replace(site, id=f"E{east}N{north}")


def _clipped(path: Places, block: Block) -> list[Places]:
    """The stretches of a path in or just beyond a block."""
    inside = np.flatnonzero(block.depth(path) > -3 * OVERLAP)
    stretches = np.split(path[inside], np.flatnonzero(np.diff(inside) > 1) + 1)
    return [stretch for stretch in stretches if len(stretch) > 1]
