"""The paper's section 2, transcribed step by step in plain NumPy, to check the real code."""

import math

import numpy as np


def central_point(X, iterations=5000):
    """Equation 1 with the Euclidean norm, by Weiszfeld's iteration."""
    center = X.mean(axis=0)
    for _ in range(iterations):
        weights = 1 / np.maximum(np.linalg.norm(X - center, axis=1), 1e-300)
        center = weights @ X / weights.sum()
    return center


def polar(X, norm=2):
    """Step 1."""
    return X / np.linalg.norm(X, axis=1, keepdims=True), np.linalg.norm(X, norm, axis=1)


def neighborhood(theta, direction, size=None, angle=None, norm=2):
    """Step 3: the `size` nearest directions or, as in Remark 2, all within `angle`."""
    distances = np.linalg.norm(theta - direction, norm, axis=1)
    order = np.argsort(distances, kind="stable")
    if angle is not None:
        size = np.count_nonzero(distances <= 2 * math.sin(angle / 2))
    return order[:size]


def neighborhoods(theta, size=None, angle=None, norm=2):
    return [neighborhood(theta, direction, size, angle, norm) for direction in theta]


def median_radius(near, radii, levels=2):
    """Step 4, and Remark 1."""
    for _ in range(levels):
        radii = np.array([np.median(radii[members]) for members in near])
    return radii


def climb(near, heights, start):
    """Step 5."""
    while True:
        best = near[start][np.argmax(heights[near[start]])]
        if heights[best] <= heights[start]:
            return start
        start = best


def refine(theta, radii, members):
    """Step 6."""
    half = members[: math.ceil(len(members) / 2)]
    direction = np.median(theta[half], axis=0)
    return direction / np.linalg.norm(direction), np.median(radii[half])


def spokes(X, size=None, angle=None, levels=2, starts=None, radius_norm=2, angle_norm=2):
    """Steps 1 to 6 on centred points, from beside each of `starts` or else from every point."""
    theta, radii = polar(X, radius_norm)
    near = neighborhoods(theta, size, angle, angle_norm)
    heights = median_radius(near, radii, levels)
    nodes = range(len(X))
    if starts is not None:
        nodes = [neighborhood(theta, start, 1, norm=angle_norm)[0] for start in starts]
    summits = sorted({climb(near, heights, node) for node in nodes})
    found = sorted((refine(theta, radii, near[summit]) for summit in summits), key=lambda s: -s[1])
    return np.array([spoke[0] for spoke in found]), np.array([spoke[1] for spoke in found])


def prominence(near, heights, summit):
    """Not in the paper: lower a water level until `summit` is joined to higher ground."""
    links = [set(members) for members in near]
    for node, members in enumerate(near):
        for member in members:
            links[member].add(node)
    reached, shore, level = {summit}, set(links[summit]), heights[summit]
    while shore := shore - reached:
        node = max(shore, key=lambda node: heights[node])
        if heights[node] > heights[summit]:
            return heights[summit] - level
        level = min(level, heights[node])
        reached.add(node)
        shore |= links[node]
    return heights[summit] - heights.min()
