"""The places that a user asks about."""

from msgspec import Struct

DEFAULT_RADIUS = 25.0
MIN_RADIUS = 1.0
MAX_RADIUS = 200.0


class SiteRequest(Struct, frozen=True):
    """A rough position in the cloud's CRS, and how far to look from it, in metres."""

    id: str
    x: float
    y: float
    radius: float = DEFAULT_RADIUS
