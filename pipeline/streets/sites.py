"""Many sites of an archive, as tasks that each take the sites of one neighbourhood."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from pipeline.cluster import Cluster
from pipeline.filters import PointFilter
from pipeline.inputs.boxes import enclose
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import OK, PARTIAL, SKIPPED_TILE, Site, Skipped
from pipeline.store.archive import Archive
from pipeline.streets.site import analyze_site, site_window
from pipeline.streets.site_picture import SitePicture
from pipeline.wording import name_some

Judged = tuple[Site, SitePicture | None]

# A task's sites lie in one square of this many metres, so that it needs few tiles.
_NEIGHBORHOOD = 500.0
# Enough to hide a task's own cost, and few enough to share out evenly.
_SITES_A_TASK = 64
_SECONDS_A_SITE = 0.008
# Tiles' bounds stop short of one another by up to the spacing of their points, in metres.
_SEAM = 2.0
_WELL_COVERED = 0.95
_NAMES_IN_A_NOTE = 3
# Places spread evenly over the unit disc.
_DISC = np.indices((21, 21)).reshape(2, -1) / 10 - 1
_DISC = _DISC[:, np.hypot(*_DISC) <= 1]


def analyze_sites(
    archive: Archive,
    requests: Sequence[SiteRequest],
    point_filter: PointFilter,
    cluster: Cluster,
    pictures: bool = True,
) -> tuple[list[Site], list[SitePicture | None]]:
    """Analyse each site; give the sites and their pictures in the order of `requests`."""
    judged = dict(stream_sites(archive, requests, point_filter, cluster, pictures))
    ordered = [judged[i] for i in range(len(requests))]
    return [site for site, _ in ordered], [picture for _, picture in ordered]


def stream_sites(
    archive: Archive,
    requests: Sequence[SiteRequest],
    point_filter: PointFilter,
    cluster: Cluster,
    pictures: bool = True,
) -> Iterator[tuple[int, Judged]]:
    """Yield each site, with its index in `requests`, as its neighbourhood is finished.

    A site's result depends on nothing but its request and the tiles under its window.
    """
    batches = _batches(requests, archive.unit_m)
    tasks = [_task(archive, [requests[i] for i in batch]) for batch in batches]
    work = partial(_analyze_batch, point_filter=point_filter, pictures=pictures)
    seconds = len(requests) * _SECONDS_A_SITE
    results = cluster.map(work, tasks, label="Analysing sites", seconds=seconds)
    for batch, result in zip(batches, results, strict=True):
        yield from zip(batch, result, strict=True)


def with_coverage(site: Site, request: SiteRequest, archive: Archive) -> Site:
    """Correct a site's status for the edge of the survey, and for tiles that were skipped."""
    window = site_window(request, archive.unit_m)
    if site.status == OK and (covered := _covered(request, archive)) < _WELL_COVERED:
        note = f"Arms may be missing: the tiles cover {covered:.0%} of the disc."
        site = replace(site, status=PARTIAL, note=note)
    if skipped := archive.skipped_under(*window):
        note = f"Arms may be missing: skipped {_names(skipped)}."
        return replace(site, status=SKIPPED_TILE, note=note)
    if site.status != OK and archive.unplaced:
        note = f"Points are missing here, and may be those of {_names(archive.unplaced)}."
        return replace(site, status=SKIPPED_TILE, note=note)
    if site.status == OK and (stale := archive.stale_under(*window)):
        return replace(site, note=f"Uses the points stored earlier from {_names(stale)}.")
    return site


def _names(skipped: Sequence[Skipped]) -> str:
    return name_some(sorted(tile.file for tile in skipped), _NAMES_IN_A_NOTE)


def _batches(requests: Sequence[SiteRequest], unit_m: float) -> list[list[int]]:
    """Group the sites by neighbourhood, in an order that keeps near ones together."""
    places = np.array([(r.x, r.y) for r in requests]).reshape(-1, 2) * unit_m
    squares = (places // _NEIGHBORHOOD).tolist()
    groups = defaultdict(list)
    for i in np.lexsort((places[:, 0], places[:, 1] // (_NEIGHBORHOOD / 4))).tolist():
        groups[tuple(squares[i])].append(i)
    return [
        group[start : start + _SITES_A_TASK]
        for group in groups.values()
        for start in range(0, len(group), _SITES_A_TASK)
    ]


def _task(archive: Archive, requests: list[SiteRequest]) -> tuple[Archive, list[SiteRequest]]:
    windows = [site_window(request, archive.unit_m) for request in requests]
    return archive.within(*enclose(windows)), requests


def _analyze_batch(
    task: tuple[Archive, list[SiteRequest]], *, point_filter: PointFilter, pictures: bool
) -> list[Judged]:
    """Only one site's points are in memory at a time."""
    archive, requests = task
    judged = []
    for request in requests:
        points = archive.read_window(*site_window(request, archive.unit_m))
        site, picture = analyze_site(points, request, point_filter, archive.unit_m, pictures)
        judged.append((with_coverage(site, request, archive), picture))
    return judged


def _covered(request: SiteRequest, archive: Archive) -> float:
    """The part of a site's disc that lies within the bounds of some tile."""
    radius, seam = request.radius / archive.unit_m, _SEAM / archive.unit_m
    x, y = request.x + radius * _DISC[0], request.y + radius * _DISC[1]
    covered = np.zeros(len(x), bool)
    for tile in archive.within(*site_window(request, archive.unit_m)).tiles:
        xmin, ymin, xmax, ymax = tile.bounds
        covered |= (x > xmin - seam) & (x < xmax + seam) & (y > ymin - seam) & (y < ymax + seam)
    return float(covered.mean())
