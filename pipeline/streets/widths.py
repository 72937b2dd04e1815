"""Widths measured from the tone. The model's need no kerb in view, but lean to the usual."""

import numpy as np

from pipeline.streets.grids import Raster, blur, dilate
from pipeline.streets.model import MAP_CELL
from pipeline.streets.street_map import Window

# A cross-section is sampled at these metres from the centre line, and averaged at these along it.
_ACROSS, _ALONG = np.arange(0.0, 17.0), np.arange(-4.0, 5.0, 2.0)
# A kerb is clear if the verge is this much paler than the carriageway, on a range of 2.
_CLEAR = 0.6
# A cell that a kerb cuts has nearly the rank of the carriageway, which widens it by this much.
_CUT_CELLS = 0.5
# A measure that differs from the model's by more than this factor is of something else.
_AGREEING = 1.6


def refine_widths(street: Raster, width: Raster, tone: Raster) -> Raster:
    """Where both kerbs are clear, the distance between them. `tone` has cells of 1 m."""
    rows, columns = np.nonzero(street > np.maximum(0.9 * dilate(street, 1), 0.5))
    north, east = np.array(np.gradient(street))
    double_angle = (
        blur(part, 1.5)[rows, columns] for part in (2 * east * north, east**2 - north**2)
    )
    normals = np.exp(0.5j * np.arctan2(*double_angle))
    offsets = np.array([_ACROSS, -_ACROSS])[..., None] + 1j * _ALONG
    middles = (columns + 1j * rows + 0.5 + 0.5j) * MAP_CELL
    places = middles[:, None, None, None] + normals[:, None, None, None] * offsets
    sections = Window(tone.copy(), 0, 0, 1).at(places[..., None].view(np.float64)).mean(axis=3)

    guess = width[rows, columns]
    reach = _ACROSS - np.minimum(guess[:, None, None] / 2, _ACROSS[-1] - 3)
    is_road = guess[:, None, None] / 5 >= _ACROSS
    road = sections.mean(axis=(1, 2), where=is_road, keepdims=True)
    contrast = (sections - road).mean(axis=2, where=(reach > 1.5) & (reach < 5.5))
    rise = (sections - road) / np.maximum(contrast, _CLEAR)[..., None]
    beyond = (rise > 0.5).argmax(axis=2)[..., None]
    inner, outer = (np.take_along_axis(rise, at, 2)[..., 0] for at in (beyond - 1, beyond))
    kerbs = beyond[..., 0] - (outer - 0.5) / np.maximum(outer - inner, 1e-3)
    measured = kerbs.sum(axis=1) - _CUT_CELLS
    is_clear = ((contrast > _CLEAR) & (beyond[..., 0] > 0)).all(axis=1)
    is_clear &= (measured > guess / _AGREEING) & (measured < guess * _AGREEING)

    sums, counts = np.zeros((2, *street.shape), np.float32)
    sums[rows, columns], counts[rows, columns] = np.where(is_clear, measured, guess), 1
    # Away from the centre lines the model's width stands.
    return (blur(sums, 1.5) + 0.002 * width) / (blur(counts, 1.5) + np.float32(0.002))
