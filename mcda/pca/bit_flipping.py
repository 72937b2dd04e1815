"""Bit flipping (Markopoulos, Kundu, Chamadia and Pados): change the one sign that gains most."""

import numpy as np

from mcda.arrays import Floats
from mcda.pca.basis import Basis, Solution, phase, polar
from mcda.pca.nuclear import best_flip

# A smaller share of the objective could be rounding, and lead in circles.
LEAST_GAIN = 1e-12


def flip_bits(points: Floats, directions: Basis) -> Solution:
    """Raise ‖XᵀB‖ in the nuclear norm from B = sgn(X·directions), until no single flip gains.

    A bit that has been flipped is left alone until none of the others gains.
    """
    columns = np.ascontiguousarray(points.T)
    squares = np.einsum("ij,ij->i", points, points)
    signs = phase(directions.T @ columns)
    free = np.ones(signs.shape, bool)
    sums, n_flips = signs @ points, 0
    while squares.max() > 0:
        norm, bounds = _bound_flips(columns, squares, sums, signs)
        k, n = best_flip(points, sums, signs, free, bounds, norm * (1 + LEAST_GAIN))
        if k >= 0:
            sums[k] -= 2 * signs[k, n] * points[n]
            signs[k, n], free[k, n] = -signs[k, n], False
            n_flips += 1
        elif free.all():
            break
        else:
            free[:], sums = True, signs @ points
    basis = polar(sums.T)[0]
    return Solution(basis, np.abs(points @ basis).sum(axis=0), max(n_flips, 1))


def _bound_flips(
    columns: Floats, squares: Floats, sums: Floats, signs: Floats
) -> tuple[float, Floats]:
    """The nuclear norm of `sums`, and an upper bound on it after each flip.

    The norm is tr √G for G = sums·sumsᵀ. That is concave in G, so it lies below its tangent, in
    which a flip is a cheap update. The tangent is taken a little way off a singular G.
    """
    left, values, right = np.linalg.svd(sums, full_matrices=False)
    touching = np.maximum(values, 1e-9 * np.sqrt(squares.max()))
    height = (values * (values / touching) + touching).sum() / 2
    bounds = (left * (-2 * values / touching)) @ right @ columns
    bounds *= signs
    bounds += np.outer(left**2 @ (2 / touching), squares)
    bounds += height * (1 + 1e-15)
    return values.sum(), bounds
