"""Search one block: propose its junctions, and have the spoke finder measure each."""

import numpy as np
from msgspec.structs import replace
from scipy import ndimage

from pipeline.analysis.discover.blocks import OVERLAP, VERTEX, Block, BlockResult
from pipeline.analysis.discover.grid import CELL, Places
from pipeline.analysis.discover.hubs import Hub, find_hubs
from pipeline.analysis.discover.likeness import street_likeness, structure_likeness
from pipeline.analysis.discover.midlines import trace_midlines
from pipeline.analysis.discover.quarry import STREETS, STRUCTURES, Quarry
from pipeline.analysis.discover.tally import Tally, tally_block
from pipeline.analysis.discover.terrain import read_terrain
from pipeline.analysis.discover.ways import Ways
from pipeline.analysis.site import analyze_site, site_window
from pipeline.analysis.site_list import SiteRequest
from pipeline.analysis.sites import Judged
from pipeline.analysis.surface import seeks_streets
from pipeline.archive.archive import Archive
from pipeline.filters import PointFilter


def search_block(
    archive: Archive, block: Block, point_filter: PointFilter, pictures: bool = True
) -> BlockResult:
    """Find a block's junctions and midlines, from the points in its window alone."""
    result = BlockResult(block=block)
    if (tally := tally_block(archive, block, point_filter)) is None:
        return result
    quarry = STREETS if seeks_streets(point_filter) else STRUCTURES
    hubs, midlines, fill = _trace(tally, point_filter, quarry)
    # A sparse survey needs longer arms for as many points.
    radius = quarry.radius * (1 if fill > 0.8 else 1.5)
    for hub in hubs:
        place = tally.corner + CELL * hub.place
        if block.depth(place) > -OVERLAP:
            site, picture = _measure(archive, place, hub, radius, point_filter, pictures)
            if len(site.spokes) >= quarry.fewest_arms and site.kind != "straight":
                result.sites.append(site)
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
    hubs = find_hubs(ways, quarry.fewest_arms)
    return hubs, trace_midlines(ways.through(), terrain.cliffs(), hubs), likeness.fill


def _measure(
    archive: Archive,
    place: complex,
    hub: Hub,
    radius: float,
    point_filter: PointFilter,
    picture: bool,
) -> Judged:
    unit_m = archive.unit_m
    # On whole metres, so that a slight change to the points seldom changes the request.
    request = SiteRequest("", round(place.real) / unit_m, round(place.imag) / unit_m, radius)
    leads = np.round(90 - np.angle(hub.sights - hub.place, deg=True)) % 360
    points = archive.read_window(*site_window(request, unit_m))
    site, drawn = analyze_site(points, request, point_filter, unit_m, picture, leads.tolist())
    return replace(site, id=f"E{site.x * unit_m:.0f}N{site.y * unit_m:.0f}"), drawn


def _clipped(path: Places, block: Block) -> list[Places]:
    """The stretches of a path in or just beyond a block."""
    inside = np.array([block.depth(place) > -3 * OVERLAP for place in path.tolist()])
    stretches = ndimage.find_objects(ndimage.label(inside)[0])
    return [path[stretch] for stretch in stretches if len(path[stretch]) > 1]
