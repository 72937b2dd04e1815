"""The paper's step 1: each point as a direction and a radius."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.norms import Norm, lengths


class Polar(NamedTuple):
    directions: Floats
    """Euclidean unit vectors, whatever the norm of the radii."""
    radii: Floats
    rows: Indices
    """The row of each; points at the centre have no direction and are left out."""


def to_polar(centered: Floats, norm: Norm = 2) -> Polar:
    """Split complete, centred points into directions and radii in `norm`."""
    euclidean = lengths(centered)
    rows = np.flatnonzero(euclidean > 0)
    if len(rows) < len(centered):
        centered, euclidean = centered[rows], euclidean[rows]
    radii = euclidean if norm == 2 else lengths(centered, norm)
    return Polar(centered / euclidean[:, None], radii, rows)
