"""Exact least-absolute-deviations regression, by a simplex method that takes long steps.

A vertex is a fit through as many rows as there are coefficients. Each step releases one of those
rows and moves to the lowest point along that edge, which is a weighted median.
"""

import numba
import numpy as np

from mcda.arrays import Floats, Indices

# Relative to the terms that form it, a residual or a rate below this is rounding error.
ZERO = 1e-12
# A multiplier within this of 1 marks a flat edge, not a descent.
FLAT = 1e-9


def fit_lad(design: Floats, response: Floats) -> Floats:
    """The coefficients β that minimise Σ|response − design·β|, with no intercept.

    `design` is (N, p) and finite, of any rank. Where several β are optimal, one is returned.
    """
    sizes = np.abs(design).max(axis=0, initial=0.0)
    sizes[sizes == 0] = 1.0
    scaled = design / sizes
    _, values, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"), full_matrices=False)
    kept = values > ZERO * values.max(initial=0.0)
    if not kept.any() or not response.any():
        return np.zeros(design.shape[1])
    # With orthonormal columns the steepest edge can be read from the basis alone.
    whiten = axes[kept] / values[kept, None]
    columns = whiten @ scaled.T
    rows = _optimal_rows(columns, response / np.abs(response).max())
    return np.linalg.solve(columns[:, rows].T, response[rows]) @ whiten / sizes


def _optimal_rows(columns: Floats, response: Floats) -> Indices:
    """The rows that the best fit passes through. `columns` is (p, N), with orthonormal rows."""
    count, n_rows = columns.shape
    lengths = np.linalg.norm(columns, axis=0)
    # Ties are broken as if an infinitesimal multiple of this were added, so no vertex recurs.
    jitter = np.random.default_rng(0).uniform(0, 1, (n_rows,))
    # At first, constraints that cost nothing to release hold the fit at least squares.
    rows = np.full(count, -1)
    basis, held, held_jitter = np.eye(count), columns @ response, np.zeros(count)
    seen: set[bytes] = set()
    while True:
        inverse = np.linalg.inv(basis)
        fit = inverse @ held
        noise = ZERO * (np.abs(response) + lengths * np.linalg.norm(fit))
        residuals, jitter_fit = response - fit @ columns, inverse @ held_jitter
        signs, gaps = _break_ties(columns, residuals, noise, jitter, jitter_fit, rows)
        multipliers = columns @ signs @ inverse
        descents = np.abs(multipliers) - (rows >= 0)
        edge_lengths = np.linalg.norm(inverse, axis=0)
        steepness = descents / edge_lengths
        if (rows < 0).any():
            steepness[rows >= 0] = -np.inf
        elif descents.max() <= FLAT or (vertex := np.sort(rows).tobytes()) in seen:
            return rows  # a vertex recurs only among fits that differ by rounding
        else:
            seen.add(vertex)
        leaving = steepness.argmax()
        rates = np.copysign(1.0, multipliers[leaving]) * inverse[:, leaving] @ columns
        least_rate = ZERO * edge_lengths[leaving]
        row = _entering_row(signs, gaps, rates, lengths, least_rate, descents[leaving])
        if row < 0:
            return rows
        rows[leaving], basis[leaving] = row, columns[:, row]
        held[leaving], held_jitter[leaving] = response[row], jitter[row]


@numba.njit(nogil=True, cache=True)
def _break_ties(
    columns: Floats,
    residuals: Floats,
    noise: Floats,
    jitter: Floats,
    jitter_fit: Floats,
    rows: Indices,
) -> tuple[Floats, Floats]:
    """Each residual's sign and size; where it is zero, the jitter's sign and minus its size."""
    signs, gaps = np.empty(len(residuals)), np.empty(len(residuals))
    for i in range(len(residuals)):
        residual = residuals[i]
        gaps[i] = abs(residual)
        if gaps[i] <= noise[i]:
            residual = jitter[i]
            for j in range(len(jitter_fit)):
                residual -= columns[j, i] * jitter_fit[j]
            gaps[i] = -abs(residual)
        signs[i] = np.copysign(1.0, residual)
    for row in rows:
        if row >= 0:
            signs[row] = 0.0
    return signs, gaps


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _entering_row(
    signs: Floats, gaps: Floats, rates: Floats, lengths: Floats, least_rate: float, descent: float
) -> int:
    """The row at whose crossing the objective stops falling along an edge, or -1 if none."""
    ahead, steps = np.empty(len(signs), np.int64), np.empty(len(signs))
    count = 0
    for i in range(len(signs)):
        rate = signs[i] * rates[i]
        # Infinitesimal steps map to negative numbers, in their own order.
        ahead[count], steps[count] = i, gaps[i] / rate if gaps[i] > 0 else rate / gaps[i]
        count += rate > least_rate * lengths[i]

    # Weighted selection: keep whichever side of a pivot holds the crossing.
    found = -1
    while count:
        pivot, pivot_step = ahead[count // 2], steps[count // 2]
        before = at = 0.0
        for k in range(count):
            slope = 2 * abs(rates[ahead[k]])
            before += slope * (steps[k] < pivot_step)
            at += slope * (steps[k] == pivot_step)
        found = pivot
        go_back = before > 0 and before >= descent
        if not go_back:
            descent -= before + at
            if descent <= 0:
                break
        kept = 0
        for k in range(count):
            step = steps[k]
            ahead[kept], steps[kept] = ahead[k], step
            kept += step < pivot_step if go_back else step > pivot_step
        count = kept
    return found
