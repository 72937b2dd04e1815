"""Rasters are indexed east, then north. A place is a complex number, x + iy."""

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats

# Metres. Three cells span the narrowest street, and a cell of the sparsest survey is filled as
# often as not.
CELL = 1.25

Raster = NDArray[np.float32]
Places = NDArray[np.complex128]


def plane(places: Places) -> Floats:
    """Places as rows of x and y."""
    return np.column_stack([places.real, places.imag])
