"""Move a proposal to the mode of the directions about it, by mean shift."""

import numba
import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.propose import Proposal
from mcda.spokes.detect.shards import Ranked

# A window is crowded at this many standard deviations above its even share.
CROWDED_SCORE = 2.5
# Mean shift takes this many steps with each window, and narrows it down to this many points.
SHIFTS, FEWEST_IN_WINDOW = 4, 32


def blur_of(proposal: Proposal) -> float:
    """The proposal's angular radius within any one plane."""
    return proposal.spread / np.sqrt(len(proposal.direction) - 1)


def _window(proposal: Proposal) -> float:
    return min(proposal.spread + blur_of(proposal), 1.5)


def near_points(proposal: Proposal, pool: Ranked) -> Floats:
    """The choosing half's directions within three windows, at radii like the proposal's."""
    directions, radii = pool.directions[::2], pool.radii[::2]
    rows = np.flatnonzero(directions @ proposal.direction > np.cos(min(3 * _window(proposal), 1.5)))
    return directions[rows[radii[rows] > proposal.radius / 2]]


def is_crowded(proposal: Proposal, near: Floats) -> bool:
    """Whether a proposal's window holds clearly more than its even share of the `near` points."""
    count = np.count_nonzero(near @ proposal.direction > np.cos(_window(proposal)))
    even = len(near) * 3.0 ** (1 - near.shape[1])
    return bool(count > even + CROWDED_SCORE * np.sqrt(even))


def sharpened(proposal: Proposal, near: Floats) -> Proposal:
    """Move a proposal to the mode of the `near` points.

    Left between two close spokes, it would pass for both.
    """
    window = _window(proposal)
    direction, narrowed = _mean_shift(near, proposal.direction, window)
    return Proposal(direction, proposal.spread * narrowed / window, proposal.radius)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _mean_shift(directions: Floats, start: Floats, window: float) -> tuple[Floats, float]:
    """Halve the window in turn; give the last significantly denser mode, and its window."""
    mode, best, most = start, (start, window), 0.0
    while window > 1e-4:
        least, count = np.cos(window), 0
        for _ in range(SHIFTS):
            total, count = 1e-9 * mode, 0
            for i in range(len(directions)):
                cosine = 0.0
                for j in range(len(mode)):
                    cosine += directions[i, j] * mode[j]
                if cosine > least:
                    count += 1
                    for j in range(len(mode)):
                        total[j] += directions[i, j]
            mode = total / np.sqrt((total * total).sum())
        if most and count < FEWEST_IN_WINDOW:
            break
        # The density is that along one line, as in the test.
        if not most or (count - 2 * np.sqrt(count)) / window > most:
            best, most = (mode, window), max(count, 1) / window
        window /= 2
    return best
