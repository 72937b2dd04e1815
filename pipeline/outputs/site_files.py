"""The entry points that `StreetResult` replaces."""

from typing import Any

from pipeline.outputs.street_result import StreetResult
from pipeline.results import SitesResult
from pipeline.streets.findings import Findings
from pipeline.streets.street_map import StreetMap


def _findings(sites: Any, links: Any) -> Findings:
    profiles: list[list[float]] = [[] for _ in sites]
    return Findings(
        sites=sites, links=links, profiles=profiles, street_map=StreetMap([]), warnings=[]
    )


def describe_findings(archive: Any, point_filter: Any, sites: Any, links: Any) -> SitesResult:
    return StreetResult.of(archive, point_filter, _findings(sites, links)).record


def render_site_files(result: SitesResult, *_: Any) -> dict[str, bytes]:
    return StreetResult(record=result, findings=_findings(result.sites, result.links)).render()
