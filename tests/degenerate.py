"""Small clouds that break the assumption of general position, each in its own way."""

import numpy as np


def _gaussian(rng, n, d):
    return rng.standard_normal((n, d))


def _lattice(rng, n, d):
    reach = rng.integers(1, 4)
    return rng.integers(-reach, reach + 1, (n, d)).astype(float)


def _repeated(rng, n, d):
    return _gaussian(rng, 1 + n // 2, d)[rng.integers(0, 1 + n // 2, n)]


def _collinear(rng, n, d):
    return _repeated(rng, n, d) * rng.standard_normal((n, 1))


def _low_rank(rng, n, d):
    rank = rng.integers(1, d + 1)
    return _lattice(rng, n, rank) @ _gaussian(rng, rank, d)


def _sparse(rng, n, d):
    return _gaussian(rng, n, d) * (rng.random((n, d)) < 0.4)


def _turned_lattice(rng, n, d):
    return _lattice(rng, n, d) @ np.linalg.qr(_gaussian(rng, d, d))[0]


def _nearly_lattice(rng, n, d):
    return _lattice(rng, n, d) + 10 ** rng.uniform(-16, -6) * _gaussian(rng, n, d)


def _nearly_collinear(rng, n, d):
    return _collinear(rng, n, d) + 10 ** rng.uniform(-15, -9, (n, 1)) * _gaussian(rng, n, d)


def _uneven_rows(rng, n, d):
    return _turned_lattice(rng, n, d) * 10 ** rng.uniform(-14, 0, (n, 1))


def _uneven_columns(rng, n, d):
    turn = np.linalg.qr(_gaussian(rng, d, d))[0]
    return _lattice(rng, n, d) * 10 ** rng.uniform(-15, 0, d) @ turn


def _extreme(rng, n, d):
    return _lattice(rng, n, d) * 10.0 ** rng.choice([-300, -170, 170, 300])


KINDS = {name[1:]: draw for name, draw in dict(globals()).items() if callable(draw)}


def draw_exact_problem(kind, seed):
    """Points of one kind and a number of components, small enough for exhaustive search."""
    rng = np.random.default_rng(seed)
    width = rng.integers(1, 6)
    count = rng.choice([1, rng.integers(1, width + 1)])
    return KINDS[kind](rng, rng.integers(1, {1: 19, 2: 11, 3: 8, 4: 6, 5: 5}[count]), width), count
