"""A compact record of what a site looked like, for the report."""

import numpy as np
from msgspec import Struct

from mcda.arrays import Floats
from pipeline.inputs.site_list import SiteRequest
from pipeline.streets.surface import Role
from pipeline.streets.surface_cells import EMPTY, Cells

# Codes of a picture's pixels. From SHADES upward: ground, from dark to pale.
NOTHING, BUILDING, COVER, SHADES = 0, 1, 2, 8
_MAX_SIZE = 96
# How far, in metres, a point's colour spreads over the empty cells of a sparse survey.
_SPREAD = 1.5


class SitePicture(Struct, frozen=True, kw_only=True):
    """A north-up square plan view about (`x`, `y`), and the radius profile about the centre.

    `pixels` holds `size` × `size` codes, one byte each, row by row from the north-west corner; the
    square reaches `half_width` metres from (`x`, `y`), which is in the cloud's CRS. `profile[i]` is
    the median radius in metres at the bearing `360 * i / len(profile)`; it may be empty.
    """

    x: float
    y: float
    half_width: float
    size: int
    pixels: bytes
    profile: list[float]


def draw_site(cells: Cells, request: SiteRequest, unit_m: float, profile: Floats) -> SitePicture:
    """Picture a site's cells, with the surface sought shaded by its intensity."""
    codes = np.where(cells.role == Role.BUILDING, BUILDING, COVER).astype(np.uint8)
    surface = (cells.role == Role.OPEN) | (cells.role == Role.SHADED)
    if surface.any():
        dark, pale = np.quantile(cells.intensity[surface], [0.02, 0.98])
        shades = np.interp(cells.intensity[surface], [dark - 0.5, pale + 0.5], [SHADES, 255])
        codes[surface] = shades
    codes[cells.role == EMPTY] = NOTHING
    for _ in range(round(_SPREAD / cells.size)):
        padded = np.pad(codes, 1)
        for beside in (padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2], padded[:-2, 1:-1]):
            codes = np.where(codes == NOTHING, beside, codes)
    size = min(len(codes), _MAX_SIZE)
    picks = ((np.arange(size) + 0.5) * len(codes) / size).astype(int)
    return SitePicture(
        x=request.x + float(cells.middle[0]) / unit_m,
        y=request.y + float(cells.middle[1]) / unit_m,
        half_width=len(codes) * cells.size / 2,
        size=size,
        pixels=codes[np.ix_(picks[::-1], picks)].tobytes(),
        profile=np.round(profile, 1).tolist(),
    )
