"""What the street finder gives to the outputs and to the comparison of surveys."""

from dataclasses import dataclass

from pipeline.results import Link, Site
from pipeline.streets.street_map import StreetMap


@dataclass(frozen=True, kw_only=True)
class Findings:
    """`profiles` runs parallel to `sites`. Of a profile, item i is the median radius in metres at
    the bearing `360 * i / len(profile)`; it may be empty.

    `street_map` covers the whole survey for discovery, and otherwise the blocks about the sites.
    """

    sites: list[Site]
    links: list[Link]
    profiles: list[list[float]]
    street_map: StreetMap
    warnings: list[str]
