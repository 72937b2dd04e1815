"""In how many directions the spokes spread: fewer than the cloud has, if it or they are flat."""

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.shards import Ranked
from mcda.spokes.detect.verify import Peak

# An estimate this near to the number of coordinates differs from it by chance or by little.
NEARLY_ALL = 0.7


def spread_dimension(ranked: Ranked, peaks: list[Peak]) -> int:
    """One more than the number of sideways directions, as the dimension of a cloud is."""
    n_features = ranked.directions.shape[1]
    if n_features == 2 or not peaks:
        return n_features
    lateral = np.median([_lateral_dimension(peak.members(ranked).directions) for peak in peaks])
    return n_features if lateral >= NEARLY_ALL * (n_features - 1) else 1 + max(1, round(lateral))


def _lateral_dimension(directions: Floats) -> float:
    """In d dimensions, the mean squared cosine between random steps is 1/d."""
    steps = np.diff(directions, axis=0)[::2]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    squares = np.square(steps @ steps.T)
    between = squares.sum() - squares.trace()
    return len(steps) * (len(steps) - 1) / between if between > 0 else 1.0
