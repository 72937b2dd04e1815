"""Clouds with known spokes: the paper's eight distributions, and stars of one-sided arms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from mcda.arrays import Floats, Indices
from mcda.errors import ParameterError

BACKGROUND, CLUTTER = -1, -2
"""The labels of points that belong to no spoke."""

AXIS_RATIO = 10.0
CLUTTER_SPHERE, CLUTTER_PLANE = 1500.0, 1000.0
MIN_ARM_ANGLE = np.radians(25)
MAX_ARMS = 12


@dataclass(frozen=True)
class Dataset:
    """Points and the truth about them.

    Attributes
    ----------
    points : (N, n) array, in random order
    labels : (N,) array
        Each point's row of `directions`, or `BACKGROUND` or `CLUTTER`.
    center : (n,) array
    directions : (k, n) array
        Unit vectors, longest first. An axis gives two, in consecutive rows.
    radii : (k,) array
        The median radius of each spoke's own points, on its axis.
    """

    points: Floats
    labels: Indices
    center: Floats
    directions: Floats
    radii: Floats


@dataclass(frozen=True)
class Star(Dataset):
    """Arms that start at `center`, the vertex, and reach `lengths`."""

    lengths: Floats


class PaperDistribution:
    """One of the distributions of the paper's section 3, centred on the origin.

    Parameters
    ----------
    n_features : int
    axes : 1 or 4
        One axis along the diagonal, or that and the first three coordinate axes.
    tails : "gaussian" or "student"
        Student's t has one degree of freedom.
    clutter : float
        The share of each axis's points that is replaced by points on a far simplex.
        The paper uses 0 and 0.1.
    seed : int
        Fixes the simplices and every draw.
    """

    def __init__(
        self,
        n_features: int = 3,
        axes: int = 1,
        tails: Literal["gaussian", "student"] = "gaussian",
        clutter: float = 0.0,
        seed: int = 0,
    ) -> None:
        _require(axes in (1, 4), f"axes={axes!r}; give 1 or 4")
        least = 2 if axes == 1 else 3
        _require(n_features >= least, f"n_features={n_features}; give at least {least}")
        _require(tails in ("gaussian", "student"), f"tails={tails!r}; give 'gaussian' or 'student'")
        _require(0 <= clutter < 1, f"clutter={clutter}; give a share from 0 to below 1")
        self.tails, self.clutter, self.seed = tails, clutter, seed

        diagonal = np.full(n_features, n_features**-0.5)
        self.axes, scales = diagonal[None], np.ones(1)
        if axes == 4:
            x, y, z = np.eye(3, n_features)
            self.axes, scales = np.array([z, x, diagonal, y]), np.array([3, 1.5, 1, 0.6])
        # The largest eigenvalue of the paper's correlation matrix is 1 + (n - 1) b.
        correlation = (AXIS_RATIO**2 - 1) / (n_features - 1 + AXIS_RATIO**2)
        self._deviations = scales * np.sqrt(1 + (n_features - 1) * correlation)

        self.directions = np.stack([self.axes, -self.axes], axis=1).reshape(-1, n_features)
        self.radii = np.repeat(self._deviations * _standard_radius(n_features, tails), 2)
        rng = np.random.default_rng(seed)
        self._simplices = [_clutter_simplex(axis, rng) for axis in self.axes if clutter]

    def draw(self, n_points: int, chunk: int = 0) -> Dataset:
        """Draw `n_points`. Each `chunk` number is another sample of the same distribution.

        Chunks can be drawn in any order and on any machine, which builds a cloud of any size.
        """
        _require(n_points >= 1, f"n_points={n_points}; give at least 1")
        rng = np.random.default_rng([self.seed, chunk, 1])
        count, n_features = self.axes.shape
        ranks = rng.permutation(n_points)
        owners = ranks % count
        axes = self.axes[owners]

        points = rng.standard_normal((n_points, n_features))
        along = np.einsum("ij,ij->i", points, axes)
        axes *= (AXIS_RATIO - 1) * along[:, None]
        points += axes
        stretch = self._deviations[owners] / AXIS_RATIO
        if self.tails == "student":
            stretch /= np.abs(rng.standard_normal(n_points))
        points *= stretch[:, None]

        labels = 2 * owners + (along < 0)
        labels[ranks < round(self.clutter * n_points)] = CLUTTER
        for owner, vertices in enumerate(self._simplices):
            rows = np.flatnonzero((labels == CLUTTER) & (owners == owner))
            points[rows] = rng.dirichlet(np.ones(n_features), len(rows)) @ vertices
        return Dataset(points, labels, np.zeros(n_features), self.directions, self.radii)


def make_paper(
    n_features: int = 3,
    axes: int = 1,
    tails: Literal["gaussian", "student"] = "gaussian",
    clutter: float = 0.0,
    n_points: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Draw from a `PaperDistribution`: by default 8,000 points an axis, as in the paper."""
    distribution = PaperDistribution(n_features, axes, tails, clutter, seed)
    return distribution.draw(8000 * axes if n_points is None else n_points)


def make_star(
    n_arms: int = 3,
    n_features: int = 2,
    shape: Literal["cone", "tube", "strip"] = "tube",
    n_points: int = 6000,
    background: float = 0.2,
    backdrop: Literal["ball", "blob", "box"] = "ball",
    width: float = 0.2,
    seed: int = 0,
) -> Star:
    """Draw one-sided arms, 4 to 10 long, from a random vertex.

    The arms are at least 25° apart and not all on one line; their points are in proportion to
    their lengths.

    Parameters
    ----------
    shape : "cone", "tube" or "strip"
        A cone widens from the vertex, a tube is round and of even width, and a strip is flat
        with sharp edges.
    background : float
        The share of points that belong to no arm.
    backdrop : "ball", "blob" or "box"
        The background fills the ball that the longest arm spans, is a Gaussian about the vertex
        as wide as a third of the shortest arm, or fills the arms' bounding box.
    width : float
        A strip's half-width, and the root mean square distance from the axis of a tube or of a
        cone at a length of 4.
    """
    _require(2 <= n_arms <= MAX_ARMS, f"n_arms={n_arms}; give 2 to {MAX_ARMS}")
    _require(n_features >= 2, f"n_features={n_features}; give at least 2")
    _require(n_points >= n_arms, f"n_points={n_points}; give at least one an arm")
    _require(shape in ("cone", "tube", "strip"), f"shape={shape!r}; give cone, tube or strip")
    _require(backdrop in ("ball", "blob", "box"), f"backdrop={backdrop!r}; give ball, blob or box")
    _require(0 <= background < 1, f"background={background}; give a share from 0 to below 1")
    rng = np.random.default_rng(seed)
    directions = _arm_directions(n_arms, n_features, rng)
    lengths = np.sort(rng.uniform(4, 10, n_arms))[::-1]
    shares = np.append((1 - background) * lengths / lengths.sum(), background)
    labels = rng.choice(np.append(np.arange(n_arms), BACKGROUND), n_points, p=shares)

    points = np.zeros((n_points, n_features))
    for arm, (direction, length) in enumerate(zip(directions, lengths, strict=True)):
        along = rng.uniform(0, length, np.count_nonzero(labels == arm))
        across = width * _cross_section(shape, direction, along, rng)
        points[labels == arm] = along[:, None] * direction + across
    rest = labels == BACKGROUND
    points[rest] = _backdrop(backdrop, int(rest.sum()), points, lengths, rng)
    vertex = rng.uniform(-10, 10, n_features)
    points += vertex
    return Star(points, labels, vertex, directions, lengths / 2, lengths)


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ParameterError(f"Cannot generate points with {message}.")


def _standard_radius(n_features: int, tails: str) -> float:
    """The median of χ(n), or of √(n F(n, 1)) for Student's t."""
    if tails == "gaussian":
        return np.sqrt(special.chdtri(n_features, 0.5))
    return np.sqrt(n_features * special.fdtri(n_features, 1, 0.5))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _gaussian_across(axis: Floats, count: int, rng: np.random.Generator) -> Floats:
    vectors = rng.standard_normal((count, len(axis)))
    return vectors - np.outer(vectors @ axis, axis)


def _clutter_simplex(axis: Floats, rng: np.random.Generator) -> Floats:
    """n vertices where the sphere meets a hyperplane whose normal is 45° from `axis`."""
    normal = _unit(axis + _unit(_gaussian_across(axis, 1, rng)[0]))
    rim = _unit(_gaussian_across(normal, len(axis), rng))
    if len(axis) == 2:  # The rim has only two points, and both are needed.
        rim[1] = -rim[0]
    return CLUTTER_PLANE * normal + np.sqrt(CLUTTER_SPHERE**2 - CLUTTER_PLANE**2) * rim


def _arm_directions(count: int, n_features: int, rng: np.random.Generator) -> Floats:
    while True:
        if n_features == 2:  # Twelve random bearings are almost never far enough apart.
            gaps = MIN_ARM_ANGLE + rng.dirichlet(np.ones(count)) * (
                2 * np.pi - count * MIN_ARM_ANGLE
            )
            angles = rng.permutation(rng.uniform(0, 2 * np.pi) + np.cumsum(gaps))
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            directions = _unit(rng.standard_normal((count, n_features)))
        cosines = (directions @ directions.T)[np.triu_indices(count, 1)]
        if max(cosines.max(), np.abs(cosines).min()) <= np.cos(MIN_ARM_ANGLE):
            return directions


def _cross_section(shape: str, axis: Floats, along: Floats, rng: np.random.Generator) -> Floats:
    across = _gaussian_across(axis, len(along), rng) / np.sqrt(len(axis) - 1)
    if shape == "cone":
        return across * along[:, None] / 4
    if shape == "tube":
        return across
    sideways = _unit(_gaussian_across(axis, 1, rng))
    return rng.uniform(-1, 1, (len(along), 1)) * sideways + 0.05 * across


def _backdrop(
    kind: str, count: int, arms: Floats, lengths: Floats, rng: np.random.Generator
) -> Floats:
    n_features = arms.shape[1]
    if kind == "box":
        return rng.uniform(arms.min(axis=0), arms.max(axis=0), (count, n_features))
    points = rng.standard_normal((count, n_features))
    if kind == "blob":
        return points * lengths.min() / 3 / np.sqrt(n_features)
    return lengths.max() * _unit(points) * rng.random((count, 1)) ** (1 / n_features)
