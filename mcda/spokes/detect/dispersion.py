"""Clumps that overlap: points that come in clusters too close together to be told apart.

Both halves of the points then share each chance clump, so the held-out test proves little. But a
spoke runs smoothly outwards and clumps do not, so the counts along the radius measure them.
"""

import numpy as np

from mcda.spokes.detect.shards import Ranked
from mcda.spokes.detect.verdict import Peak

# The farthest points are cut into bands of radius, and into cones, for cells of about this many.
POINTS, BANDS, FEWEST_CONES, CELL_POINTS = 1 << 14, 16, 8, 48
# The cones are drawn in this many ways, since one way gives a noisy estimate.
CUTS = 4
# The ends of arms, and the clumps within real ones, give up to this dispersion.
USUAL_DISPERSION = 3.0
# In standard errors of the dispersion beyond that: the margin that chance clumps of up to 30 points
# seldom reach, and one that they never do (`benchmarks.spoke_accuracy --only dependent`).
CLUMPED_MARGIN, SURE_MARGIN = 6.0, 24.0
# The median of the square of a standard normal variable.
MEDIAN_SQUARE = 0.455


def without_chance_clumps(ranked: Ranked, peaks: list[Peak]) -> list[Peak]:
    """Give no peaks if the clumping of the points could explain even the clearest, or else all.

    Real structure raises the dispersion too, so it cannot judge the fainter spokes of a star.
    """
    clearest = max((peak.margin for peak in peaks), default=np.inf)
    if clearest >= SURE_MARGIN:
        return peaks
    excess = max(_dispersion(ranked) - USUAL_DISPERSION, 0)
    return peaks if clearest >= CLUMPED_MARGIN * np.sqrt(excess) else []


def _dispersion(ranked: Ranked) -> float:
    """The variance of the counts about their trend along each cone, over Poisson's."""
    directions = ranked.directions[:POINTS]
    size = len(directions)
    count = max(size // (BANDS * CELL_POINTS), FEWEST_CONES)
    axes = directions[np.arange(count * CUTS) * size // (2 * count * CUTS)]
    firsts = np.arange(size) * BANDS // size * count
    cells = (firsts + (directions @ axes[cut::CUTS].T).argmax(axis=1) for cut in range(CUTS))
    counts = np.hstack([np.bincount(c, minlength=BANDS * count).reshape(BANDS, -1) for c in cells])
    roots = np.sqrt(counts + 3 / 8)
    # Anscombe's root has a variance of 1/4, and a second difference has six times that. It skips
    # a band, as neighbours share the clumps on their border.
    bends = roots[4:] - 2 * roots[2:-2] + roots[:-4]
    return float(np.median(bends**2) / (1.5 * MEDIAN_SQUARE))
