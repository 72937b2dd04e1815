"""The frame in which a cloud's directions are as even as a linear map can make them.

In a long cloud, the slope towards its axis hides the valley between close spokes. Whitening takes
that slope away. It also erases a lone ellipse, so it is only ever a second view.
"""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.propose import Proposal
from mcda.spokes.detect.shards import Ranked

POINTS, STEPS = 1024, 5
# Stretched further, a thin strip or tile would be a block with corners.
MOST_STRETCH = 4.0


class Whitened(NamedTuple):
    """Points after multiplication by `matrix`, which keeps volumes, in their old order."""

    matrix: Floats
    ranked: Ranked

    def directions(self, directions: Floats) -> Floats:
        return _mapped(directions, self.matrix)[0]

    def proposal(self, proposal: Proposal) -> tuple[Proposal, float]:
        """The proposal in this frame, and the factor on lengths along it."""
        [direction], [stretch] = _mapped(proposal.direction[None], self.matrix)
        across = ((self.matrix**2).sum() - stretch**2) / (len(direction) - 1)
        spread = min(proposal.spread * np.sqrt(across) / stretch, 1.0)
        return Proposal(direction, spread, proposal.radius * stretch), stretch


def whiten(ranked: Ranked) -> Whitened:
    """Tyler's estimate of shape, from the choosing half. Radii do not enter it."""
    few = ranked.take(slice(None, None, 2)).thinned(POINTS).directions
    matrix = np.eye(few.shape[1])
    for _ in range(STEPS):
        scaled = few / _mapped(few, matrix)[1][:, None]
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        matrix = vectors / np.sqrt(np.maximum(values / values[-1], MOST_STRETCH**-2))
    matrix /= np.exp(np.linalg.slogdet(matrix)[1] / len(matrix))
    directions, stretches = _mapped(ranked.directions, matrix)
    return Whitened(matrix, Ranked(directions, ranked.radii * stretches, ranked.groups))


def _mapped(directions: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    mapped = directions @ matrix
    stretches = np.sqrt(np.einsum("ij,ij->i", mapped, mapped))
    return mapped / stretches[:, None], stretches
