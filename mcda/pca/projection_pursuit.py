"""Croux and Ruiz-Gazen's projection pursuit: of the points' own directions, take the widest."""

from collections.abc import Callable
from functools import partial

import numpy as np
lazy from scipy.spatial import KDTree

from mcda import norms
from mcda.arrays import Floats, Indices, Mask
from mcda.pca.basis import extend, rescale, triangle
from mcda.pca.scales import Scale
from mcda.threads import thread_map

# The limits of pcaPP's update step.
MAX_UPDATES = 5
MAX_HALVINGS = 5
BATCH_VALUES = 1 << 18
# The farthest point is put near 2^400: its square is in range, and so is a far smaller bulk.
HEADROOM = 400
# Candidates within this angle of one line differ only by rounding.
SAME_LINE = 1e-9
# Fixed, so that the answer does not depend on the number of threads.
N_SHARES, FIRST_CANDIDATES = 16, 256
# Bundles start at the first size and are quartered down to the second. Their ceiling costs as much
# as screening a few candidates, and seldom helps for a wider chord than this.
BUNDLES, WIDEST_BUNDLE = (1024, 48), 0.2

Score = tuple[float, int]
"""A statistic and its candidate's number. As tuples compare, the later candidate wins a tie."""


def pursuit_seconds(n_points: int, n_features: int, count: int, scale: Scale) -> float:
    """Roughly how long `pursue` takes on one core."""
    scored = n_points if scale.screen else min(n_points, n_features)
    return count * n_points * scored * (scale.seconds_per_value + 5e-11 * n_features)


def pursue(offsets: Floats, count: int, scale: Scale, update: bool) -> tuple[Floats, Floats]:
    """`count` components of centred points, as rows, and their scales, the largest first."""
    points, unit = rescale(offsets, HEADROOM)
    lengths = norms.lengths(points)
    # Shorter than this, a point lies at the centre, or along components already found.
    shortest = np.maximum(1e-8 * np.median(lengths), 1e-13 * lengths)
    basis, statistics = np.empty((points.shape[1], 0)), []
    for _ in range(count):
        lengths = norms.lengths(points)
        usable = lengths > shortest
        direction = np.zeros(points.shape[1])
        if usable.any() and basis.shape[1] < len(basis) - 1:
            candidates = points[usable] / lengths[usable, None]
            direction = candidates[_widest(points, candidates, scale)]
            if update:
                direction = _update(points, candidates, direction, scale)
        basis = np.hstack([basis, extend(basis, direction[:, None])])
        scores = points @ basis[:, -1]
        statistics.append(scale.statistic(scores))
        points -= np.outer(scores, basis[:, -1])
    scales = np.array(statistics) * scale.factor(len(points)) * unit
    order = np.argsort(-scales, kind="stable")
    return basis.T[order], scales[order]


def _widest(points: Floats, candidates: Floats, scale: Scale) -> int:
    last = candidates[-1]
    if np.abs(candidates - np.outer(candidates @ last, last)).max() < SAME_LINE:
        return len(candidates) - 1  # Flat data leave one line, and no screen can split the tie.
    if scale.screen is None:
        # Sums of squares are those of the points' triangular factor.
        factor = triangle(points - points.mean(axis=0))
        return len(candidates) - 1 - int(((candidates @ factor.T) ** 2).sum(axis=1)[::-1].argmax())
    # In random order the record is broken only about log N times, however the points are sorted.
    order = np.random.default_rng(0).permutation(len(candidates))
    scan = partial(
        _scan, columns=np.ascontiguousarray(points.T), candidates=candidates, scale=scale
    )
    record = scan(order[:FIRST_CANDIDATES], (-1.0, -1))
    order = order[FIRST_CANDIDATES:]
    if scale.ceiling and len(order) > BUNDLES[0]:
        order = order[_may_reach(record[0], points, candidates, scale.ceiling)[order]]
    shares = np.array_split(order, min(N_SHARES, 1 + len(order) // FIRST_CANDIDATES))
    record = scan(shares.pop(), record)
    return max([record, *thread_map(partial(scan, record=record), shares)])[1]


def _may_reach(
    floor: float, points: Floats, candidates: Floats, ceiling: Callable[[Floats, Floats], float]
) -> Mask:
    """Rule out close candidates together, as they project each point to nearly the same place."""
    lines = candidates * np.copysign(1, candidates @ candidates[0])[:, None]
    lengths, columns = norms.lengths(points), np.ascontiguousarray(points.T)

    def survivors(numbers: Indices) -> Indices:
        middle = lines[numbers].mean(axis=0)
        chord = norms.lengths(lines[numbers] - middle).max() + SAME_LINE
        if chord < WIDEST_BUNDLE and ceiling(middle @ columns, chord * lengths) < floor:
            return numbers[:0]
        if len(numbers) < BUNDLES[1]:
            return numbers
        return np.concatenate(list(map(survivors, np.array_split(numbers, 4))))

    # A balanced tree lists the candidates so that each half, quarter and so on lies together.
    in_order = KDTree(lines, leafsize=4).indices
    bundles = np.array_split(in_order, 1 << (len(lines) // BUNDLES[0]).bit_length())
    is_open = np.zeros(len(lines), bool)
    is_open[np.concatenate(list(thread_map(survivors, bundles)))] = True
    return is_open


def _scan(
    numbers: Indices, record: Score, *, columns: Floats, candidates: Floats, scale: Scale
) -> Score:
    """The best of `record` and the candidates with these `numbers`."""
    assert scale.screen
    size = max(8, BATCH_VALUES // columns.shape[1])
    for start in range(0, len(numbers), size):
        batch = numbers[start : start + size]
        projections = candidates[batch] @ columns
        for row in np.flatnonzero(scale.screen(projections, _floors(batch, record))):
            # The record may have risen since the batch was screened.
            if scale.screen(projections[row, None], _floors(batch[row, None], record))[0]:
                record = max(record, (scale.statistic(projections[row]), int(batch[row])))
    return record


def _floors(numbers: Indices, record: Score) -> Floats:
    """The least statistic with which each candidate would break the record."""
    return np.where(numbers > record[1], record[0], np.nextafter(record[0], np.inf))


def _update(points: Floats, candidates: Floats, direction: Floats, scale: Scale) -> Floats:
    """Move towards the aligned mean of the candidates while that does not narrow the scale."""
    width = scale.statistic(points @ direction)
    for _ in range(MAX_UPDATES):
        proposal = np.sign(candidates @ direction) @ candidates
        for _ in range(MAX_HALVINGS + 1):
            proposal /= np.linalg.norm(proposal)
            proposed_width = scale.statistic(points @ proposal)
            if proposed_width >= width:
                break
            proposal += direction
        else:
            break
        direction, width = proposal, proposed_width
    return direction
