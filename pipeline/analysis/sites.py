"""Many sites of an archive, as tasks that each take the sites of one neighbourhood."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from pipeline.analysis.site import Box, analyze_site, site_window
from pipeline.analysis.site_list import SiteRequest
from pipeline.analysis.site_picture import SitePicture
from pipeline.archive.archive import Archive
from pipeline.cluster import Cluster
from pipeline.filters import PointFilter
from pipeline.results import OK, PARTIAL, SKIPPED_TILE, Site

Judged = tuple[Site, SitePicture | None]

_NEIGHBORHOOD = 500.0
_SITES_A_TASK = 64
_SECONDS_A_SITE = 0.01
# Tiles' bounds stop short of one another by up to the spacing of their points, in metres.
_SEAM = 2.0
_WELL_COVERED = 0.95


def analyze_sites(
    archive: Archive,
    requests: Sequence[SiteRequest],
    point_filter: PointFilter,
    cluster: Cluster,
    pictures: bool = True,
) -> tuple[list[Site], list[SitePicture | None]]:
    """Analyse each site; give the sites and their pictures in the order of `requests`."""
    batches = _batches(requests, archive.unit_m)
    tasks = [_task(archive, [requests[i] for i in batch]) for batch in batches]
    work = partial(_analyze_batch, point_filter=point_filter, pictures=pictures)
    seconds = len(requests) * _SECONDS_A_SITE
    judged: dict[int, Judged] = {}
    results = cluster.map(work, tasks, label="Analysing sites", seconds=seconds)
    for batch, result in zip(batches, results, strict=True):
        judged.update(zip(batch, result, strict=True))
    ordered = [judged[i] for i in range(len(requests))]
    return [site for site, _ in ordered], [picture for _, picture in ordered]


def with_coverage(site: Site, request: SiteRequest, archive: Archive) -> Site:
    """Correct a site's status for tiles that were skipped, and for the edge of the survey."""
    if skipped := archive.skipped_under(*site_window(request, archive.unit_m)):
        names = ", ".join(sorted(tile.file for tile in skipped))
        return replace(site, status=SKIPPED_TILE, note=f"Arms may be missing: skipped {names}.")
    if site.status == OK and (covered := _covered(request, archive)) < _WELL_COVERED:
        note = f"Arms may be missing: the tiles cover {covered:.0%} of the disc."
        return replace(site, status=PARTIAL, note=note)
    return site


def _batches(requests: Sequence[SiteRequest], unit_m: float) -> list[list[int]]:
    """Group the sites by neighbourhood, in an order that keeps near ones together."""
    places = np.array([(r.x, r.y) for r in requests]).reshape(-1, 2) * unit_m
    groups = defaultdict(list)
    for i in np.lexsort((places[:, 0], places[:, 1] // (_NEIGHBORHOOD / 4))).tolist():
        groups[tuple(places[i] // _NEIGHBORHOOD)].append(i)
    return [
        group[start : start + _SITES_A_TASK]
        for group in groups.values()
        for start in range(0, len(group), _SITES_A_TASK)
    ]


def _task(archive: Archive, requests: list[SiteRequest]) -> tuple[Archive, list[SiteRequest]]:
    windows = np.array([site_window(request, archive.unit_m) for request in requests])
    box: Box = (*windows[:, :2].min(axis=0).tolist(), *windows[:, 2:].max(axis=0).tolist())
    return archive.within(*box), requests


def _analyze_batch(
    task: tuple[Archive, list[SiteRequest]], *, point_filter: PointFilter, pictures: bool
) -> list[Judged]:
    archive, requests = task
    judged = []
    for request in requests:
        points = archive.read_window(*site_window(request, archive.unit_m))
        site, picture = analyze_site(points, request, point_filter, archive.unit_m, pictures)
        judged.append((with_coverage(site, request, archive), picture))
    return judged


def _covered(request: SiteRequest, archive: Archive) -> float:
    """The part of a site's disc that lies within the bounds of some tile."""
    steps = np.linspace(-1, 1, 21)
    east, north = np.meshgrid(steps, steps)
    disc = np.hypot(east, north) <= 1
    radius, seam = request.radius / archive.unit_m, _SEAM / archive.unit_m
    x, y = request.x + radius * east[disc], request.y + radius * north[disc]
    covered = np.zeros(len(x), bool)
    for tile in archive.within(*site_window(request, archive.unit_m)).tiles:
        xmin, ymin, xmax, ymax = tile.bounds
        covered |= (x > xmin - seam) & (x < xmax + seam) & (y > ymin - seam) & (y < ymax + seam)
    return float(covered.mean())
