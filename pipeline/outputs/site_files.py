"""The files that `sites`, `discover`, `demo` and `nightly` write."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyproj import CRS

from pipeline.filters import GROUND, PointFilter
from pipeline.outputs import SITE_FILES
from pipeline.outputs.changes import Change, with_changes
from pipeline.outputs.geojson import NO_CRS, find_projection, render_geojson
from pipeline.outputs.geopackage import render_geopackage
from pipeline.outputs.layers import Layer, Value, arm_layer, link_layer, site_layer
from pipeline.outputs.page import render_json
from pipeline.outputs.site_report import render_site_report
from pipeline.results import NO_DATA, Link, Site, SitesResult
from pipeline.streets.site_picture import SitePicture

if TYPE_CHECKING:
    from pipeline.store.archive import Archive
    from pipeline.store.overview import Overview

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def describe_findings(
    archive: Archive, point_filter: PointFilter, sites: list[Site], links: list[Link]
) -> SitesResult:
    """The result of analysing `archive`, with all that its reader should be told."""
    warnings = list(archive.warnings)
    if find_projection(archive.crs) is None:
        warnings.append(NO_CRS)
    if sites and all(site.status == NO_DATA for site in sites):
        warnings.append("No site has points about it; check that the sites are in the cloud's CRS.")
    settings = point_filter.describe()
    # Without its class, the ground is found from the lowest points.
    if point_filter.classes and {GROUND, *archive.classes}.isdisjoint(point_filter.classes):
        present = ", ".join(map(str, archive.classes))
        warnings.append(f"No point is in class {settings['classes']} (classes present: {present}).")
    # Nearly every survey has some noise, so its count is no cause for a warning.
    if remarks := archive.left_out(point_filter):
        settings["note"] = "; ".join(remarks)
    return SitesResult(
        crs=archive.crs_name,
        unit_m=archive.unit_m,
        n_points=archive.n_points,
        settings=settings,
        sites=sites,
        links=links,
        skipped=list(archive.skipped),
        warnings=warnings,
    )


def render_site_files(
    result: SitesResult,
    pictures: Sequence[SitePicture | None],
    overview: Overview | None = None,
    changes: Sequence[Change] | None = None,
) -> dict[str, bytes]:
    """Each of `SITE_FILES` by name. `pictures` are in the order of the sites, or empty.

    `changes` lists the differences from an earlier run, when there was one.
    """
    crs = CRS(result.crs).to_2d() if result.crs else None
    projection = find_projection(crs)
    arms = arm_layer(result)
    layers = [site_layer(result), arms, link_layer(result)]
    description = f"l1-mcda format {result.format_version}; lengths in metres, bearings in degrees"
    contents = (
        render_geopackage(layers, crs, description),
        render_geojson(layers, projection),
        _render_csv(arms),
        with_changes(render_site_report(result, pictures, overview, projection), changes),
        render_json(result),
    )
    return dict(zip(SITE_FILES, contents, strict=True))


def _render_csv(arms: Layer) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*arms.fields, "x", "y", "end_x", "end_y"])
    for row, (start, end) in zip(arms.rows, arms.shapes, strict=True):
        writer.writerow(map(_as_cell, (*row, *start, *end)))
    return text.getvalue().encode()


def _as_cell(value: Value) -> Value:
    if isinstance(value, str):
        # The apostrophe makes a spreadsheet show the name, where it would run it.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return round(value, 4)
