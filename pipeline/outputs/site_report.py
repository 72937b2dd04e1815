"""The report on a list of sites. The page draws its map, table and pictures from compact data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pipeline.filters import PointFilter
from pipeline.outputs.page import render_page
from pipeline.outputs.rasters import pack_overview, pack_pictures
from pipeline.results import NO_DATA, OK, PARTIAL, SKIPPED_TILE, Link, Site, SitesResult
from pipeline.streets import site_picture
from pipeline.streets.site_picture import SitePicture
from pipeline.streets.surface import seeks_streets

if TYPE_CHECKING:
    from pyproj import Transformer

    from pipeline.store.overview import Overview

LOW_CONFIDENCE = 0.7

# In the order in which they need a look.
_STATUS_DOUBTS = {SKIPPED_TILE: "tile skipped", NO_DATA: "no data", PARTIAL: "partly covered"}


def describe_doubt(site: Site) -> str:
    """Why a person should look at this site, or nothing."""
    if site.status != OK:
        return _STATUS_DOUBTS.get(site.status, site.status.replace("_", " "))
    if len(site.spokes) < 2:
        # Few people ask about a dead end, so the other arms were more likely missed.
        return "one arm" if site.spokes else "no arms"
    return "weak arm" if _confidence(site) < LOW_CONFIDENCE else ""


def render_site_report(
    result: SitesResult,
    pictures: Sequence[SitePicture | None],
    overview: Overview | None,
    projection: Transformer | None = None,
) -> bytes:
    """`report.html`, with the doubtful sites first. `projection` gives longitude and latitude."""
    order = sorted(range(len(result.sites)), key=lambda index: _urgency(result.sites[index]))
    sites = [result.sites[index] for index in order]
    data = {
        "unit": result.unit_m,
        "lowConfidence": LOW_CONFIDENCE,
        "onGround": _is_on_ground(result.settings),
        "codes": {
            name.lower(): getattr(site_picture, name) for name in ("BUILDING", "COVER", "SHADES")
        },
        "sites": [_site_row(site) for site in sites],
        "degrees": _degrees(sites, projection) if projection else [],
        "links": [_link_row(link) for link in result.links],
        "overview": pack_overview(overview, result.unit_m) if overview else None,
    }
    return render_page(
        "sites.html",
        result=result,
        data=data,
        pictures="\n".join(pack_pictures([pictures[index] for index in order] if pictures else [])),
        n_arms=sum(len(site.spokes) for site in sites),
        n_doubtful=sum(bool(describe_doubt(site)) for site in sites),
        kinds=Counter(_kind(site) for site in sites if site.spokes).most_common(),
    )


def _is_on_ground(settings: dict[str, str]) -> bool:
    """Whether the pictures shade the ground, rather than a structure that the filters chose."""
    return seeks_streets(PointFilter.parse(settings.get("classes"), height=settings.get("height")))


def _confidence(site: Site) -> float:
    return min((arm.confidence for arm in site.spokes), default=0.0)


def _urgency(site: Site) -> tuple[int, bool, float]:
    statuses = [*_STATUS_DOUBTS, OK]
    rank = statuses.index(site.status) if site.status in statuses else 0
    return rank, not describe_doubt(site), _confidence(site)


def _site_row(site: Site) -> tuple[Any, ...]:
    arms = [(arm.bearing, arm.radius, arm.width, arm.confidence) for arm in site.spokes]
    doubt = describe_doubt(site)
    return site.id, site.x, site.y, site.radius, _kind(site), site.status, doubt, site.note, arms


def _degrees(sites: list[Site], projection: Transformer) -> list[tuple[float, float]]:
    places = projection.transform([site.x for site in sites], [site.y for site in sites])
    return [(round(north, 6), round(east, 6)) for east, north in zip(*places, strict=True)]


def _link_row(link: Link) -> tuple[Any, ...]:
    path = [round(value, 1) for point in link.path for value in point]
    return link.source, link.source_arm, link.target, link.target_arm, round(link.length), path


def _kind(site: Site) -> str:
    return "5+ arms" if site.kind == "more" else site.kind
