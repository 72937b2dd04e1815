"""`discover` and `sites` for Python, and the course that they share with their commands."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

lazy import pyproj

from pipeline.cluster import Execution, open_cluster
from pipeline.filters import PointFilter
lazy from pipeline.against import compare_with, read_counterpart
lazy from pipeline.inputs.site_list import SiteList, load_sites
lazy from pipeline.inputs.sources import find_sources
lazy from pipeline.outputs.street_result import StreetResult
lazy from pipeline.store.archive import Archive
lazy from pipeline.store.opening import open_archive
lazy from pipeline.store.repair import run_on_intact
lazy from pipeline.streets.finder import find_streets
lazy from pipeline.streets.findings import Findings

Location = str | os.PathLike[str]

_FILTER_KEYS = [field.name for field in fields(PointFilter)]
_EXECUTION_KEYS = [field.name for field in fields(Execution)]
_FILE_KEYS = ["area", "crs", "columns", "store", "scratch"]


def discover(
    inputs: Location | Iterable[Location], against: Any = None, **options: Any
) -> StreetResult:
    """Find the street network in lidar.

    Parameters
    ----------
    inputs
        A file, folder, glob or store, local or a URL; or several.
    against
        Streets to compare with: a layer of lines, a GeoDataFrame, or an earlier result or its
        folder. The differences are the result's `changes`.
    **options
        The options of `mcda discover`, with `_` for `-`: `area`, `classes`, `crs`, `store`,
        `workers` and so on. Ranges and lists may be text as typed, or sequences.
    """
    return _run("discover", inputs, None, options, against)


def sites(
    inputs: Location | Iterable[Location], sites: Any, radius: float | None = None, **options: Any
) -> StreetResult:
    """Find the arms of the junctions at given places.

    Parameters
    ----------
    inputs, **options
        As for `discover`.
    sites
        A sites file, a GeoDataFrame of points, or a DataFrame with columns x and y.
    radius
        Metres to look from each site that gives no radius of its own; 25 by default.
    """
    return _run("sites", inputs, load_sites(sites, radius), options)


def survey_streets(
    inputs: Sequence[str],
    point_filter: PointFilter,
    execution: Execution,
    site_list: SiteList | None = None,
    *,
    against: Any = None,
    area: Any = None,
    crs: str | None = None,
    columns: Sequence[str] | None = None,
    store: Location | None = None,
    scratch: Location | None = None,
) -> StreetResult:
    """Read the inputs, and find the sites of `site_list` or else the whole network."""

    def find(archive: Archive) -> Findings:
        placing = archive.crs, archive.bounds, archive.input_crs
        requests = site_list.place(*placing) if site_list else None
        return find_streets(archive, point_filter, cluster, requests)

    other = None
    if against is not None:
        other = read_counterpart(against)
    listing = find_sources(inputs)
    if other:
        listing.leave_out(other.streets.name)
    if site_list:
        listing.leave_out(site_list.path)
    with (
        open_cluster(execution) as cluster,
        open_archive(
            listing,
            cluster,
            store=store,
            crs=crs,
            scratch=scratch,
            columns=columns,
            keep_others=True,
            area=area,
        ) as opened,
    ):
        if other:
            other.place(opened)
        archive, findings = run_on_intact(opened, cluster, find)
        result = StreetResult.of(archive, point_filter, findings, inputs)
        report = compare_with(other, result, archive, cluster) if other else None
    return replace(result, change_report=report, writes_map=site_list is None)


def _run(
    name: str,
    inputs: Location | Iterable[Location],
    site_list: SiteList | None,
    options: dict[str, Any],
    against: Any = None,
) -> StreetResult:
    groups = _FILTER_KEYS, _EXECUTION_KEYS, _FILE_KEYS
    if unknown := set(options).difference(*groups):
        known = ", ".join(sorted(key for keys in groups for key in keys))
        raise TypeError(f"{name}() has no option {min(unknown)!r}; its options are {known}.")
    filters, execution, files = ({k: options[k] for k in keys if k in options} for keys in groups)
    if isinstance(files.get("columns"), str):
        files["columns"] = [column.strip() for column in files["columns"].split(",")]
    if files.get("crs") is not None and not isinstance(files["crs"], str):
        files["crs"] = pyproj.CRS(files["crs"]).to_string()
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return survey_streets(
        [os.fspath(location) for location in given],
        PointFilter.parse(**filters, streets=True),
        Execution(**execution),
        site_list,
        against=against,
        **files,
    )
