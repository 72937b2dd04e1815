"""The second method of Tsagkarakis et al.: one component, one point's phase at a time."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.pca.basis import Basis, Solution, phase, polar


def ascend(points: NDArray[Any], start: Basis, max_sweeps: int) -> Solution:
    """Maximise ‖Σ bₙxₙ‖ over each unit factor bₙ in turn. On real points these stay signs."""
    values = points.astype(np.complex128)
    phases = phase(values.conj() @ start[:, 0])
    reached, sweeps, converged = -1.0, 0, False
    while sweeps < max_sweeps and not converged:
        total = phases @ values
        length = float(np.linalg.norm(total))
        converged, reached, sweeps = length <= reached, length, sweeps + 1
        _sweep(values, phases, total)
    total = phases @ values
    basis = polar((total if np.iscomplexobj(points) else total.real)[:, None])[0]
    return Solution(basis, np.abs(points.conj() @ basis).sum(axis=0), sweeps, converged)


@numba.njit(nogil=True, cache=True)
def _sweep(points: NDArray[Any], phases: NDArray[Any], total: NDArray[Any]) -> None:
    for n in range(len(points)):
        product = 0j
        for j in range(len(total)):
            total[j] -= phases[n] * points[n, j]
            product += points[n, j].conjugate() * total[j]
        if product != 0:
            phases[n] = product / abs(product)
        for j in range(len(total)):
            total[j] += phases[n] * points[n, j]
