"""The shape of the points about the peaks: how many ways they spread, and whether they are long."""

import numpy as np

from mcda.spokes.detect.shards import Ranked
from mcda.spokes.detect.verdict import Peak

# An estimate this near to the number of coordinates differs from it by chance or by little.
NEARLY_ALL = 0.7
POINTS, FEWEST_POINTS = 4096, 8
# Lengths are in standard deviations across. A half Gaussian twice as long as wide gives 1.4.
ROUND, FARTHEST = 1.25, 4.0
QUARTILE = 0.6745


def spread_dimension(ranked: Ranked, peaks: list[Peak]) -> int:
    """One more than the number of sideways directions: less than the cloud's, if they are flat."""
    n_features = ranked.directions.shape[1]
    if n_features == 2 or not peaks:
        return n_features
    lateral = np.median([_lateral_dimension(ranked, peak) for peak in peaks])
    return n_features if lateral >= NEARLY_ALL * (n_features - 1) else 1 + max(1, round(lateral))


def without_blobs(ranked: Ranked, peaks: list[Peak], unseen: float) -> list[Peak]:
    """Leave out each peak that is only a round mass of points, seen from beside its middle.

    `unseen` is the points' usual distance from the space that they were projected on.
    """
    if not peaks:
        return peaks
    few = ranked.thinned(POINTS)
    owners = (np.array([p.proposal.direction for p in peaks]) @ few.directions.T).argmax(axis=0)
    owned = (few.take(np.flatnonzero(owners == k)) for k in range(len(peaks)))
    return [p for p, own in zip(peaks, owned, strict=True) if not _is_blob(p, own, unseen)]


def _is_blob(peak: Peak, own: Ranked, unseen: float) -> bool:
    """Whether the points nearest to a peak are no longer than wide, and would make such a peak."""
    if len(own.radii) < FEWEST_POINTS:
        return False
    cosines = own.directions @ peak.proposal.direction
    along = own.radii * cosines
    middle, outer = np.sort(along)[[len(along) // 2, 3 * len(along) // 4]]
    rows = np.flatnonzero(along >= middle)
    radii, cosines = own.radii[rows], cosines[rows]
    sideways = own.directions[rows] - np.outer(cosines, peak.proposal.direction)
    width = np.median(radii * np.sqrt(np.abs(1 - cosines**2)))
    if middle >= 2 * np.hypot(width, unseen):
        return False
    # Half of the points find the widest way across, and the others measure it.
    widest = np.linalg.eigh(sideways[::2].T @ sideways[::2])[1][:, -1]
    deviation = np.median(np.abs(radii[1::2] * (sideways[1::2] @ widest))) / QUARTILE
    return (
        outer - middle < QUARTILE * ROUND * deviation
        and peak.half_width > 0.4 * np.arctan2(deviation, outer)
        and peak.proposal.radius < np.hypot(middle + FARTHEST * deviation, width)
    )


def _lateral_dimension(ranked: Ranked, peak: Peak) -> float:
    """In d dimensions, the mean squared cosine between random steps is 1/d."""
    steps = np.diff(peak.members(ranked).directions, axis=0)[::2]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    squares = np.square(steps @ steps.T)
    between = squares.sum() - squares.trace()
    return len(steps) * (len(steps) - 1) / between if between > 0 else 1.0
