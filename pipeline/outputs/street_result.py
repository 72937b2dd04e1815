"""The result of `sites`, `discover` and `nightly`, in memory and as files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

lazy import geopandas
lazy import networkx

from pipeline.filters import GROUND, PointFilter
from pipeline.outputs import MAP_FILE, SITE_FILES
from pipeline.outputs.arms_csv import render_csv
from pipeline.outputs.changes import ChangeReport
from pipeline.outputs.folder import ResultFolder
from pipeline.outputs.geojson import NO_CRS, find_projection, horizontal_crs, render_geojson
from pipeline.outputs.geopackage import render_geopackage
from pipeline.outputs.graph import render_graphml, to_networkx
from pipeline.outputs.layers import Layer, arm_layer, change_layers, link_layer, site_layer
from pipeline.outputs.page import render_json
from pipeline.outputs.site_report import render_site_report
from pipeline.results import NO_DATA, SitesResult, Skipped
from pipeline.streets.changes.map_file import encode_map
from pipeline.streets.findings import Findings
from pipeline.wording import counted
lazy from pipeline.store.archive import Archive


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StreetResult:
    """Sites, their arms, the links between them, and what changed.

    `record` is the content of `result.json`, and needs no geopandas. The frames are made from it
    and have the fields of the GeoPackage's layers. Editing them changes nothing that is written.
    """

    record: SitesResult
    findings: Findings
    inputs: Sequence[str] = ()
    change_report: ChangeReport | None = None
    writes_map: bool = False

    @classmethod
    def of(
        cls,
        archive: Archive,
        point_filter: PointFilter,
        findings: Findings,
        inputs: Sequence[str] = (),
        change_report: ChangeReport | None = None,
    ) -> StreetResult:
        """The result of analysing `archive`, which the user named as `inputs`."""
        record = _describe(archive, point_filter, findings)
        return cls(record=record, findings=findings, inputs=inputs, change_report=change_report)

    @cached_property
    def sites(self) -> geopandas.GeoDataFrame:
        return self._frame(site_layer(self.record))

    @cached_property
    def arms(self) -> geopandas.GeoDataFrame:
        return self._frame(arm_layer(self.record))

    @cached_property
    def links(self) -> geopandas.GeoDataFrame:
        return self._frame(link_layer(self.record))

    @cached_property
    def changes(self) -> geopandas.GeoDataFrame | None:
        """A point a change, surest first; None if nothing was compared."""
        return self._frame(change_layers(self.change_report)[0]) if self.change_report else None

    @property
    def warnings(self) -> list[str]:
        return self.record.warnings

    @property
    def skipped(self) -> list[Skipped]:
        return self.record.skipped

    def to_networkx(self) -> networkx.MultiDiGraph:
        """The network as OSMnx expects it. Node i is row i of `sites`."""
        return to_networkx(self.record)

    def write(self, out: str | os.PathLike[str]) -> None:
        """Write what the command writes, in a folder or at a URL."""
        ResultFolder(out).publish(self.render())

    def render(self) -> dict[str, bytes]:
        """Each file's content by its name, in the order in which they are published."""
        record, compared = self.record, self.change_report
        arms = arm_layer(record)
        layers = [site_layer(record), arms, link_layer(record)]
        about = f"l1-mcda format {record.format_version}; lengths in metres, bearings in degrees"
        changes = change_layers(compared) if compared else ()
        contents = (
            render_geopackage([*layers, *changes], horizontal_crs(record.crs), about),
            render_geojson(layers, find_projection(record.crs)),
            render_graphml(record),
            render_csv(arms),
            render_site_report(record, self.findings, self.inputs, compared),
            render_json(record),
        )
        more = compared.files() if compared else {}
        if self.writes_map:
            more[MAP_FILE] = encode_map(self.findings.street_map, contents[-1])
        return more | dict(zip(SITE_FILES, contents, strict=True))

    def __repr__(self) -> str:
        counts = {
            "site": len(self.record.sites),
            "arm": sum(len(site.spokes) for site in self.record.sites),
            "link": len(self.record.links),
            "change": len(self.change_report.changes) if self.change_report else 0,
            "warning": len(self.warnings),
            "skipped input": len(self.skipped),
        }
        told = [counted(n, noun) for noun, n in counts.items() if n or noun == "site"]
        return f"<StreetResult: {', '.join(told)}>"

    def _frame(self, layer: Layer) -> geopandas.GeoDataFrame:
        try:
            frame = geopandas.GeoDataFrame
        except ImportError as error:
            raise ImportError(
                f"`{layer.name}` is a GeoDataFrame, so it needs geopandas: pip install geopandas. "
                "Without it, `record` holds the sites and links as plain objects."
            ) from error
        crs = horizontal_crs(self.record.crs)
        return frame(layer.columns(), geometry=layer.geometries(), crs=crs)


def _describe(archive: Archive, point_filter: PointFilter, findings: Findings) -> SitesResult:
    """What was found, with all that its reader should be told."""
    warnings = [*archive.warnings, *findings.warnings]
    if find_projection(archive.crs_name) is None:
        warnings.append(NO_CRS)
    if findings.sites and all(site.status == NO_DATA for site in findings.sites):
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
        sites=findings.sites,
        links=findings.links,
        skipped=list(archive.skipped),
        warnings=warnings,
    )
