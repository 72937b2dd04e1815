"""What a configuration asks for: the files to read, and all that the results depend on."""

from dataclasses import dataclass
from typing import Literal

from pipeline.config import Config
from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteList, load_sites
from pipeline.inputs.sources import Listing, find_sources
from pipeline.nightly.answers import digest_of
from pipeline.nightly.summary import versions
from pipeline.store.archive import Archive


@dataclass(frozen=True)
class Job:
    """`site_list` is None when the junctions are to be discovered."""

    listing: Listing
    site_list: SiteList | None
    point_filter: PointFilter

    @classmethod
    def of(cls, config: Config) -> "Job":
        site_list = load_sites(config.sites, config.radius) if config.sites else None
        listing = find_sources(config.inputs)
        if config.sites:
            listing.leave_out(config.sites)
        return cls(listing, site_list, config.point_filter())

    @property
    def unit(self) -> Literal["sites", "blocks"]:
        """What the work is counted in."""
        return "sites" if self.site_list else "blocks"

    def method(self, archive: Archive) -> str:
        """The digest of what every answer depends on, wherever it lies."""
        return digest_of(versions(), self.point_filter, archive.crs_name, archive.unit_m)

    def fingerprint(self, archive: Archive) -> str:
        """Equal fingerprints mean equal result files."""
        tiles = [(tile.name, tile.digest) for tile in archive.tiles]
        sites = self.site_list and (self.site_list.sites, self.site_list.crs)
        return digest_of(self.method(archive), sites, tiles, archive.gaps, archive.warnings)
