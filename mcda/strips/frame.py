"""Samples as seen from a strip: along its midline, and to the right of it."""

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.model import Samples, Sought, Strip


def frame(samples: Samples, center: Floats, strip: Strip, sought: Sought) -> tuple[Floats, Floats]:
    """Each sample's distance along the strip, and to the right of its midline."""
    along, across = np.empty((2, len(samples.x)))
    line = strip.bearing, strip.offset, strip.bend, sought.chord
    _project(samples.x, samples.y, center, np.array(line), along, across)
    return along, across


def footprint(samples: Samples, center: Floats, strip: Strip, sought: Sought) -> Mask:
    """The samples that a strip covers, and would cover if it ran on."""
    along, across = frame(samples, center, strip, sought)
    return (along > -strip.width / 4) & (np.abs(across) < strip.width / 2)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _project(
    x: Floats, y: Floats, center: Floats, line: Floats, along: Floats, across: Floats
) -> None:
    sine, cosine, offset, bend, chord = np.sin(line[0]), np.cos(line[0]), line[1], line[2], line[3]
    for i in range(len(x)):
        east, north = x[i] - center[0], y[i] - center[1]
        along[i] = east * sine + north * cosine
        part = along[i] / chord
        across[i] = east * cosine - north * sine - offset - 4 * bend * part * (1 - part)
