"""Search one block: trace its network, and have the spoke finder measure each fork."""

import numpy as np
from msgspec.structs import replace
from scipy import ndimage

from pipeline.analysis.discover.blocks import VERTEX, Block, BlockResult
from pipeline.analysis.discover.corridors import find_corridors
from pipeline.analysis.discover.forks import find_forks
from pipeline.analysis.discover.likeness import street_likeness, structure_likeness
from pipeline.analysis.discover.network import Path
from pipeline.analysis.discover.pruning import cut_at_cliffs, prune, remove_rows
from pipeline.analysis.discover.tally import tally_block
from pipeline.analysis.discover.tracing import trace_network
from pipeline.analysis.site import analyze_site, site_window
from pipeline.analysis.site_list import SiteRequest
from pipeline.analysis.sites import Judged, with_coverage
from pipeline.analysis.surface import seeks_streets
from pipeline.archive.archive import Archive
from pipeline.filters import PointFilter

_CELL = 1.25
# Blocks overlap by this many metres, lest each think that a junction on the border is the other's.
_OVERLAP = 6.0
_SHORTEST_SPUR = 16
_NETWORK_SUPPORT = 25.0


def search_block(
    archive: Archive, block: Block, point_filter: PointFilter, pictures: bool = True
) -> BlockResult:
    """Find a block's junctions and midlines, from the points in its window alone."""
    result = BlockResult(block=block)
    streets = seeks_streets(point_filter)
    cell = _CELL if streets else _CELL / 2
    tally = tally_block(archive.read_window, block, point_filter, archive.unit_m, cell)
    if not tally.counts.any():
        return result
    tally = tally.cropped()
    likeness = (street_likeness if streets else structure_likeness)(tally, point_filter)
    network = trace_network(find_corridors(likeness))
    remove_rows(network)
    cut_at_cliffs(network, tally.elevation())
    prune(network, _SHORTEST_SPUR, _NETWORK_SUPPORT)
    radius = 20.0 if likeness.fill > 0.8 else 30.0
    for fork in find_forks(network, likeness.passable):
        place = tally.corner + tally.cell * fork.place
        if block.depth(place) > -_OVERLAP:
            site, picture = _measure(archive, place, fork.leads, radius, point_filter, pictures)
            if len(site.spokes) > 2:
                result.sites.append(site)
                result.pictures.append(picture)
    for run in network.runs():
        for path in _clipped(tally.corner + tally.cell * network.path(run), block):
            result.midlines.append((path / archive.unit_m).astype(VERTEX).tobytes())
    return result


def _measure(
    archive: Archive,
    place: complex,
    leads: list[complex],
    radius: float,
    point_filter: PointFilter,
    picture: bool,
) -> Judged:
    unit_m = archive.unit_m
    request = SiteRequest("", place.real / unit_m, place.imag / unit_m, radius)
    bearings = ((90 - np.angle(leads, deg=True)) % 360).tolist()
    points = archive.read_window(*site_window(request, unit_m))
    site, drawn = analyze_site(points, request, point_filter, unit_m, picture, bearings)
    site = replace(site, id=f"E{site.x * unit_m:.0f}N{site.y * unit_m:.0f}")
    return with_coverage(site, request, archive), drawn


def _clipped(path: Path, block: Block) -> list[Path]:
    """The stretches of a path in or just beyond a block."""
    inside = np.array([block.depth(place) > -2 * _OVERLAP for place in path.tolist()])
    stretches = ndimage.find_objects(ndimage.label(inside)[0])
    return [path[stretch] for stretch in stretches if len(path[stretch]) > 1]
