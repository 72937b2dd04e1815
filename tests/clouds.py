"""Generated clouds beyond those of `mcda.datasets`, for tests and benchmarks."""

import numpy as np

NOISES = ("gaussian", "cauchy", "ball")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def angles_to(directions, others):
    """The angle from each of `directions` to the nearest of `others`."""
    return np.arccos(np.clip((directions @ others.T).max(axis=1, initial=-1), -1, 1))


def isotropic(kind, n_features, seed, n_points):
    rng = np.random.default_rng([seed, n_features, n_points, NOISES.index(kind)])
    points = rng.standard_normal((n_points, n_features))
    if kind == "cauchy":
        return points / np.abs(rng.standard_normal((n_points, 1)))
    if kind == "ball":
        return unit(points) * rng.random((n_points, 1)) ** (1 / n_features)
    return points


def rare_spoke(n_points, n_features, stretch, seed, share=0.002, spread=0.02):
    """Gaussian noise, of which `share` is turned into a narrow cone and stretched."""
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((n_points, n_features))
    direction = unit(rng.standard_normal((1, n_features)))
    rows = rng.choice(n_points, round(share * n_points), replace=False)
    radii = np.linalg.norm(points[rows], axis=1, keepdims=True)
    points[rows] = stretch * radii * unit(direction + spread * points[rows])
    return points, direction


def wide_spokes(n_points, n_features, seed):
    """Three arms from the origin, ten times as long as the noise on a point."""
    rng = np.random.default_rng(seed)
    directions = unit(rng.standard_normal((3, n_features)))
    points = rng.standard_normal((n_points, n_features))
    for row, point in enumerate(points):
        point += rng.uniform(0, 10 * np.sqrt(n_features)) * directions[row % 3]
    return points, directions


def near_copies(n_features, blur, seed):
    """Gaussian noise in which each point recurs 4 to 30 times, within about `blur`."""
    rng = np.random.default_rng([seed, n_features])
    points = rng.standard_normal((rng.integers(200, 800), n_features))
    copies = rng.integers(4, 31, len(points) if seed % 2 else None)
    points = np.repeat(points, copies, axis=0)
    return points + blur * rng.standard_normal(points.shape)


def random_walks(n_features, seed, n_walks=60, n_steps=200):
    """The steps of walks from the origin, and the walk that each is in."""
    steps = np.random.default_rng([seed, n_features]).standard_normal(
        (n_walks, n_steps, n_features)
    )
    return steps.cumsum(axis=1).reshape(-1, n_features), np.repeat(np.arange(n_walks), n_steps)
