"""The compiled loops of a pass, which add a block's rows into the arrays of a `Pull`.

Distances are in multiples of a `unit` near their median, so that their squares stay in range.
Rows that are incomplete, infinite, on the centre or out of range show in their squared distance,
so plain rows pay nothing for them. A row's sample weight is its mass here, since Weiszfeld's 1/d is
its weight; `masses` is None if all are 1, for which numba compiles the products away.
"""

import numba
import numpy as np

from mcda.arrays import Floats

TILE_ROWS = 256
LEAST_SQUARE, GREATEST_SQUARE = 1e-280, 1e280
# Slots of `Pull.totals`: sums by mass, counts of rows, then four that describe one row.
DISTANCE, WEIGHT, COINCIDENT, MASS, INCOMPLETE, EMPTY = range(6)
NEAREST, NEAREST_ROW, INFINITE_ROW, HEAVIEST = range(6, 10)

# NaN must stay visible, so only the order of the sums is left to the compiler.
_vectorised = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)


@_vectorised
def _mass(masses: Floats | None, row: int) -> float:
    # An unsigned index needs no test for a negative one, so the loop around it is vectorised.
    return 1.0 if masses is None else masses[np.uint64(row)]


@_vectorised
def _add_masses(masses: Floats | None, first: int, count: int, totals: Floats) -> None:
    total, heaviest = float(count), 1.0
    if masses is not None:
        # The bits of positive floats are in their order, and a maximum of integers is vectorised.
        own = masses[first : first + count]
        total, bits, highest = 0.0, own.view(np.int64), 0
        for i in range(count):
            total, highest = total + own[i], max(highest, bits[i])
        heaviest = np.int64(highest).view(np.float64)
    totals[MASS] += total
    totals[HEAVIEST] = max(totals[HEAVIEST], heaviest)


@_vectorised
def sum_by_tiles(
    points: Floats,
    masses: Floats | None,
    center: Floats,
    zoom: float,
    blur: float,
    totals: Floats,
    force: Floats,
    weights: Floats,
    moments: Floats,
) -> None:
    """Turn a few rows at a time into columns, so that every loop runs along many points."""
    n = len(center)
    tile, weighted = np.empty((n, TILE_ROWS)), np.empty(TILE_ROWS)
    squares, inverses, direction = np.empty(TILE_ROWS), np.empty(TILE_ROWS), np.empty(n)
    complete, known = np.empty(TILE_ROWS), np.empty((n, TILE_ROWS))
    gaps = 0
    for first in range(0, len(points), TILE_ROWS):
        rows = points[first : first + TILE_ROWS]
        count = len(rows)
        _add_masses(masses, first, count, totals)
        record = max(totals[NEAREST] * totals[NEAREST], LEAST_SQUARE)
        is_likely = n == 3 and not gaps  # Gaps in one tile foretell gaps in the next.
        if is_likely and _add_plain_triples(
            rows, masses, first, center, zoom, record, totals, force, moments
        ):
            continue
        for i in range(count):
            squares[i], complete[i] = 0.0, 1.0
        for j in range(n):
            middle = center[j]
            for i in range(count):
                tile[j, i] = rows[i, j] - middle
            for i in range(count):
                tile[j, i] *= zoom
                squares[i] += tile[j, i] * tile[j, i]
        gaps = 0
        for i in range(count):
            gaps += squares[i] != squares[i]
        if gaps:
            _close_gaps(tile, count, blur, squares, complete, known)

        distance, weight, notable, incomplete = 0.0, 0.0, 0, 0.0
        for i in range(count):
            plain = (squares[i] > LEAST_SQUARE) & (squares[i] < GREATEST_SQUARE)
            notable += ((squares[i] < record) & (complete[i] > 0)) | (not plain)
            incomplete += 1 - complete[i] if plain else 0.0
            length = np.sqrt(squares[i] if plain else 1.0)
            inverses[i] = (1.0 if plain else 0.0) / length
            distance += length * _mass(masses, first + i) if plain else 0.0
            weight += inverses[i] * complete[i] * _mass(masses, first + i)
        totals[DISTANCE] += distance
        totals[WEIGHT] += weight
        totals[INCOMPLETE] += incomplete
        for j in range(n):
            for i in range(count):
                tile[j, i] *= inverses[i]
            total = 0.0
            for i in range(count if gaps else 0):
                total += known[j, i] * (1 - complete[i]) * inverses[i] * _mass(masses, first + i)
            weights[j] += total

        for i in range(count if notable else 0):
            if inverses[i] == 0:
                inverses[i] = _add_odd_row(
                    points, masses, first + i, center, zoom, blur, totals, weights, direction
                )
                for j in range(n):
                    tile[j, i] = direction[j]
            elif squares[i] < record and complete[i] and _mass(masses, first + i):
                record = squares[i]
                totals[NEAREST], totals[NEAREST_ROW] = np.sqrt(record), first + i

        for j in range(n):
            total = 0.0
            for i in range(count):
                pull = tile[j, i] * _mass(masses, first + i)
                total += pull
                weighted[i] = pull * inverses[i]
            force[j] += total
            for k in range(j + 1):
                total = 0.0
                for i in range(count):
                    total += weighted[i] * tile[k, i]
                moments[j, k] += total


@_vectorised
def _close_gaps(
    tile: Floats, count: int, blur: float, squares: Floats, complete: Floats, known: Floats
) -> None:
    """Zero a tile's missing entries, mark the `known` ones, and take its `squares` again."""
    for i in range(count):
        squares[i] = complete[i] = 0.0
    for j in range(len(tile)):
        for i in range(count):
            value = tile[j, i]
            known[j, i], value = (1.0, value) if value == value else (0.0, 0.0)
            tile[j, i] = value
            squares[i] += value * value
            complete[i] += known[j, i]
    for i in range(count):
        # A row with no values keeps a square of zero, which marks it as odd.
        squares[i] += blur * blur if (complete[i] > 0) & (complete[i] < len(tile)) else 0.0
        complete[i] = 1.0 if complete[i] == len(tile) else 0.0


@_vectorised
def _add_plain_triples(
    rows: Floats,
    masses: Floats | None,
    first: int,
    center: Floats,
    zoom: float,
    record: float,
    totals: Floats,
    force: Floats,
    moments: Floats,
) -> bool:
    """In three dimensions every sum fits a register, and a pass keeps pace with the memory.

    Adds nothing, and returns False, if a row is odd or its squared distance is within `record`.
    """
    values = rows.reshape(rows.size)
    cx, cy, cz = center[0], center[1], center[2]
    distance = weight = fx = fy = fz = xx = yx = yy = zx = zy = zz = 0.0
    plain = 0
    for i in range(len(rows)):
        x = (values[3 * i] - cx) * zoom
        y = (values[3 * i + 1] - cy) * zoom
        z = (values[3 * i + 2] - cz) * zoom
        square = x * x + y * y + z * z
        plain += (square > record) & (square < GREATEST_SQUARE)
        length = np.sqrt(square)
        inverse = 1 / length
        x, y, z = x * inverse, y * inverse, z * inverse
        mass = _mass(masses, first + i)
        inverse *= mass
        distance, weight = distance + mass * length, weight + inverse
        fx, fy, fz = fx + mass * x, fy + mass * y, fz + mass * z
        wx, wy, wz = x * inverse, y * inverse, z * inverse
        xx, yx, yy = xx + wx * x, yx + wy * x, yy + wy * y
        zx, zy, zz = zx + wz * x, zy + wz * y, zz + wz * z
    if plain < len(rows):
        return False
    totals[DISTANCE] += distance
    totals[WEIGHT] += weight
    for j, total in enumerate((fx, fy, fz)):
        force[j] += total
    for slot, total in enumerate((xx, 0.0, 0.0, yx, yy, 0.0, zx, zy, zz)):
        moments[slot // 3, slot % 3] += total
    return True


@_vectorised
def sum_by_rows(
    points: Floats,
    masses: Floats | None,
    center: Floats,
    zoom: float,
    blur: float,
    axis: Floats,
    totals: Floats,
    force: Floats,
    weights: Floats,
    moments: Floats,
) -> None:
    n = len(center)
    offset = np.empty(n)
    _add_masses(masses, 0, len(points), totals)
    for row in range(len(points)):
        square, along, mass = 0.0, 0.0, _mass(masses, row)
        for j in range(n):
            offset[j] = (points[row, j] - center[j]) * zoom
            square += offset[j] * offset[j]
            along += offset[j] * axis[j]
        if LEAST_SQUARE < square < GREATEST_SQUARE:
            length = np.sqrt(square)
            inverse = shrink = 1 / length
            totals[DISTANCE] += mass * length
            totals[WEIGHT] += mass * inverse
            if length < totals[NEAREST] and mass:
                totals[NEAREST], totals[NEAREST_ROW] = length, row
        else:
            inverse = _add_odd_row(points, masses, row, center, zoom, blur, totals, weights, offset)
            shrink, along = 1.0, 0.0
            for j in range(n):
                along += offset[j] * axis[j]
        along *= shrink
        shrink *= mass
        for j in range(n):
            part = offset[j] * shrink
            force[j] += part
            moments[j] += part * (along * inverse)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _add_odd_row(
    points: Floats,
    masses: Floats | None,
    row: int,
    center: Floats,
    zoom: float,
    blur: float,
    totals: Floats,
    weights: Floats,
    direction: Floats,
) -> float:
    """Count a row in `totals` and `weights`, fill in its `direction`, and give 1/d."""
    n = len(center)
    largest, missing, mass = 0.0, 0, _mass(masses, row)
    for j in range(n):
        half = 0.5 * points[row, j] - 0.5 * center[j]  # The whole difference may overflow.
        missing += half != half
        direction[j] = half if half == half else 0.0
        largest = max(largest, abs(direction[j]))
    reach = 2 * (largest * zoom)
    if largest == np.inf or missing == n or (not missing and reach < 1e-140):
        if largest == np.inf:
            totals[INFINITE_ROW] = row
        if missing:
            totals[EMPTY] += 1
            totals[MASS] -= mass
        else:
            totals[COINCIDENT] += mass
        for j in range(n):
            direction[j] = 0.0
        return 0.0

    shrink = zoom * 2 if reach < 1e140 else 1e140 / largest  # Further still is no different.
    square = blur * blur if missing else 0.0
    for j in range(n):
        direction[j] *= shrink
        square += direction[j] * direction[j]
    inverse = 1 / np.sqrt(square)
    for j in range(n):
        direction[j] *= inverse
        if missing:
            weights[j] += mass * inverse if points[row, j] == points[row, j] else 0.0
    totals[DISTANCE] += mass * square * inverse
    if missing:
        totals[INCOMPLETE] += 1
    else:
        totals[WEIGHT] += mass * inverse
    return inverse
