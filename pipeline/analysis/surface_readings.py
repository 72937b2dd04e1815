"""Turn a site's cells into samples of the surface, learning its intensity if none is given."""

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.model import Samples
from pipeline.analysis.surface import Role
from pipeline.analysis.surface_cells import Cells
from pipeline.filters import PointFilter, within

# Observations closer than this, per square metre, are not independent.
_MAX_DENSITY = 0.5
# How much a cell of each role counts; the last entry is for a void.
_STREET_WEIGHTS = np.array([1.0, 0.4, 1.3, 1.0, 0.3, 0.1, 1.0])


def read_surface(
    cells: Cells, point_filter: PointFilter, streets: bool, reach: float
) -> list[Samples]:
    from scipy.ndimage import maximum_filter, uniform_filter

    occupied = cells.role >= 0
    total = cells.counts.sum(0)
    near = uniform_filter(occupied.astype(float), int(5 / cells.size) | 1)
    fill = float(np.median(near[occupied]))
    per_cell = fill * float(np.median(total[occupied]))
    void = ~maximum_filter(occupied, int(np.sqrt(8 / per_cell)) | 1)
    weight = (_STREET_WEIGHTS if streets else np.array([1, 1, 1, 1, 1, 0.1, 1.0]))[cells.role]
    weight *= occupied + void * fill
    weight *= min(1.0, _MAX_DENSITY * cells.size**2 / fill) if streets else 1.0
    keep = (weight > 0) & (cells.x**2 + cells.y**2 < reach**2)
    x, y, weight, intensity = cells.x[keep], cells.y[keep], weight[keep], cells.intensity[keep]
    chosen = (cells.counts[Role.OPEN] + cells.counts[Role.SHADED])[keep]
    share = chosen / np.maximum(chosen + cells.counts[Role.BUILDING][keep], 1)
    lit = cells.role[keep] == Role.OPEN
    if point_filter.intensity is None:
        return [Samples(x, y, weight, share)]
    if point_filter.intensity == "auto":
        likes = _likenesses(intensity, lit, np.hypot(x, y))
    else:
        likes = [within(intensity, point_filter.intensity).astype(np.float64)]
    return [Samples(x, y, weight, share * like) for like in likes]


def _likenesses(intensity: Floats, lit: Mask, distance: Floats) -> list[Floats]:
    out = [np.ones(len(intensity))]
    near = intensity[lit & (distance < 6)]
    if len(near) < 3:
        return out
    dark = np.quantile(near, 0.25)
    level = np.log(intensity + 1)
    for ratio, soft in ((1.25, 0.15), (1.6, 0.25), (2.1, 0.3)):
        out.append(np.clip(0.5 - (level - np.log((dark + 1) * ratio)) / (2 * soft), 0, 1))
    return out
