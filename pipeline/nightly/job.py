"""What a configuration asks for: the files to read, and all that the results depend on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pipeline.config import Config
from pipeline.filters import PointFilter
from pipeline.inputs.listing import Listing
from pipeline.inputs.site_list import SiteList, SiteRequest, load_sites
from pipeline.inputs.sources import find_sources
from pipeline.nightly.answers import digest_of
from pipeline.nightly.summary import as_recorded, versions
from pipeline.store.archive import Archive


@dataclass(frozen=True)
class Assignment:
    """`site_list` is None when the junctions are to be discovered."""

    inputs: list[str]
    listing: Listing
    site_list: SiteList | None
    point_filter: PointFilter
    columns: Sequence[str] | None

    @classmethod
    def of(cls, config: Config) -> Assignment:
        site_list = load_sites(config.sites, config.radius) if config.sites else None
        listing = find_sources(config.inputs)
        if config.sites:
            listing.leave_out(config.sites)
        return cls(
            as_recorded(config.inputs),
            listing,
            site_list,
            config.point_filter(),
            config.column_names(),
        )

    @property
    def unit(self) -> Literal["sites", "blocks"]:
        """What the work is counted in."""
        return "sites" if self.site_list else "blocks"

    def requests(self, archive: Archive) -> list[SiteRequest] | None:
        if self.site_list is None:
            return None
        return self.site_list.place(archive.crs, archive.bounds, archive.input_crs)

    def method(self, archive: Archive) -> str:
        """The digest of what every answer depends on, wherever it lies."""
        area = None if archive.area is None else archive.area.wkb
        settings = self.point_filter, self.columns, area
        return digest_of(versions(), settings, archive.crs_name, archive.unit_m)

    def fingerprint(self, archive: Archive) -> str:
        """Equal fingerprints mean equal result files."""
        tiles = [(tile.name, tile.digest, tile.date) for tile in archive.tiles]
        sites = self.site_list and (self.site_list.sites, self.site_list.crs or archive.input_crs)
        told = self.inputs, archive.gaps, archive.warnings
        return digest_of(self.method(archive), sites, tiles, told)
