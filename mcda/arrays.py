"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Graph = NDArray[np.int32]
"""Row i lists the neighbours of node i, itself included, nearest first, padded with -1."""
