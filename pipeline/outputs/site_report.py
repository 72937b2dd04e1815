"""The report on sites and streets. The page draws its map, table and pictures from compact data."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from pipeline.filters import PointFilter
from pipeline.inputs.boxes import Box
from pipeline.outputs.change_pictures import flatten, picture_changes
from pipeline.outputs.geojson import find_projection
from pipeline.outputs.page import render_page
from pipeline.outputs.rasters import pack_map, pictured_box
from pipeline.outputs.styles import CHANGE_COLORS, LOW_CONFIDENCE
from pipeline.results import NO_DATA, OK, PARTIAL, SKIPPED_TILE, Link, Site, SitesResult
from pipeline.streets.street_map import BUILDING, CHOSEN, COVER, SHADES
lazy from pipeline.outputs.changes import ChangeReport
lazy from pipeline.streets.findings import Findings

# A site's picture reaches this many times its radius.
_PICTURE_REACH = 1.3
# In the order in which they need a look.
_STATUS_DOUBTS = {SKIPPED_TILE: "tile skipped", NO_DATA: "no data", PARTIAL: "partly covered"}
# What a search takes as a filter, even where no site is of that kind or status.
_KINDS = ("none", "dead end", "straight", "corner", "T", "Y", "cross", "roundabout")
_TERMS = (*_KINDS, OK, *_STATUS_DOUBTS)


def describe_doubt(site: Site, is_network: bool) -> str:
    """Why a person should look at this site, or nothing."""
    # In a network every street ends somewhere, blind or at the survey's edge.
    is_end = is_network and len(site.spokes) == 1
    if site.status != OK and not (is_end and site.kind == site.status == PARTIAL):
        return _STATUS_DOUBTS.get(site.status, site.status.replace("_", " "))
    if len(site.spokes) < 2 and not is_end:
        # Few people ask about a dead end, so the other arms were more likely missed.
        return "one arm" if site.spokes else "no arms"
    return "weak arm" if _confidence(site) < LOW_CONFIDENCE else ""


def render_site_report(
    result: SitesResult,
    findings: Findings,
    inputs: Sequence[str] = (),
    change_report: ChangeReport | None = None,
) -> bytes:
    """`report.html`, with the changes first, and the doubtful sites before the others."""
    unit_m, street_map = result.unit_m, findings.street_map
    doubts = [describe_doubt(site, bool(result.links)) for site in result.sites]
    order = sorted(range(len(doubts)), key=lambda i: _urgency(result.sites[i], doubts[i]))
    sites = [result.sites[i] for i in order]
    ranks = {site.id: rank for rank, site in enumerate(sites)}
    data = {
        "unit": unit_m,
        "lowConfidence": LOW_CONFIDENCE,
        "pictureReach": _PICTURE_REACH,
        "seeksStreets": _seeks_streets(result.settings),
        "codes": {"building": BUILDING, "cover": COVER, "chosen": CHOSEN, "shades": SHADES},
        "changeColors": CHANGE_COLORS,
        # Listed sites are framed by themselves.
        "survey": pictured_box(street_map) if result.links or not sites else None,
        "terms": _TERMS,
        "sites": [_site_row(result.sites[i], doubts[i], findings.profiles[i]) for i in order],
        "degrees": _degrees(sites, result.crs),
        "links": [_link_row(link, ranks, unit_m) for link in result.links],
    }
    patches = pack_map(street_map, (_picture_box(site, unit_m) for site in sites))
    return render_page(
        "sites.html",
        inputs=inputs,
        result=result,
        data=data,
        changes=change_report and picture_changes(change_report, street_map, unit_m),
        patches=Markup("\n".join(patches)),
        n_arms=sum(len(site.spokes) for site in sites),
        n_doubtful=sum(map(bool, doubts)),
        length=sum(link.length for link in result.links),
        kinds=Counter(_kind(site) for site in sites if site.spokes).most_common(),
    )


def _seeks_streets(settings: dict[str, str]) -> bool:
    """Whether the links are streets, rather than structures that the filters chose."""
    return PointFilter.parse(settings.get("classes"), height=settings.get("height")).seeks_streets


def _confidence(site: Site) -> float:
    return min((arm.confidence for arm in site.spokes), default=0.0)


def _urgency(site: Site, doubt: str) -> tuple[int, float]:
    """The doubtful by their cause, then junctions, then streets' ends; of each, the least sure."""
    causes = [*_STATUS_DOUBTS.values(), "no arms", "one arm", "weak arm"]
    if doubt:
        return causes.index(doubt) if doubt in causes else 0, _confidence(site)
    return len(causes) + (len(site.spokes) == 1), _confidence(site)


def _picture_box(site: Site, unit_m: float) -> Box:
    x, y, reach = site.x * unit_m, site.y * unit_m, _PICTURE_REACH * site.radius
    return x - reach, y - reach, x + reach, y + reach


def _site_row(site: Site, doubt: str, profile: Sequence[float]) -> tuple[Any, ...]:
    arms = [(arm.bearing, arm.radius, arm.width, arm.confidence) for arm in site.spokes]
    # In 255ths of the site's radius.
    steps = (np.fmax(profile, 0) * (255 / site.radius)).clip(0, 255).round() if profile else []
    packed = b64encode(np.array(steps, np.uint8).tobytes()).decode()
    place = site.x, site.y, site.z, site.radius
    return site.id, *place, _kind(site), site.skew, site.status, doubt, site.note, arms, packed


def _degrees(sites: list[Site], crs_name: str | None) -> list[tuple[float, float]]:
    if (projection := find_projection(crs_name)) is None:
        return []
    places = projection.transform([site.x for site in sites], [site.y for site in sites])
    return [(round(north, 6), round(east, 6)) for east, north in zip(*places, strict=True)]


def _link_row(link: Link, ranks: dict[str, int], unit_m: float) -> tuple[Any, ...]:
    ends = ranks[link.source], link.source_arm, ranks[link.target], link.target_arm
    measures = link.length, link.width, link.gradient, link.confidence
    return link.id, *ends, *measures, +link.bridge, +link.divided, flatten(link.path, unit_m)


def _kind(site: Site) -> str:
    return "5+ arms" if site.kind == "more" else site.kind
