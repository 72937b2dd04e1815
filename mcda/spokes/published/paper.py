"""Steps 1 to 6 of the paper's section 2.2, as published.

Every local maximum that a climb ends on is reported, with no test of its significance.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from mcda.arrays import Floats, Graph, Indices
from mcda.errors import ParameterError
from mcda.norms import Norm, check_norm, lengths
from mcda.spokes.steps.climb import climb
from mcda.spokes.steps.neighbors import NeighborSearch, choose_search, neighbor_graph
from mcda.spokes.steps.polar import Polar, to_polar
from mcda.spokes.steps.radius import median_radius
from mcda.threads import thread_count, thread_map

PAPER_SHARE = 0.02
LEAST_NEIGHBORS = 5


@dataclass(frozen=True, eq=False)
class PaperSettings:
    """The choices that the paper leaves to its reader.

    Attributes
    ----------
    n_neighbors : int, float or "auto"
        The paper's I: a count, or a fraction of the points. "auto" is 2%, and at least 5.
    neighbor_angle : float, optional
        Take every direction within this many radians instead (Remark 2).
    levels : int
        How many times the median is taken (Remark 1).
    starts : "all", "random", "orthogonal" or (s, n) array
        Climb from every point, from `n_starts` random points, from `n_starts` directions each
        orthogonal to the spokes found before it, or from beside the given directions.
    radius_norm, angle_norm : float or function, optional
        The norm of the radii, and that of the difference of two directions. By default they are
        Euclidean, but ℓ1 for the quadratic method.
    neighbors : "auto", "exact" or "pynndescent"
    """

    n_neighbors: int | float | str = "auto"
    neighbor_angle: float | None = None
    levels: int = 2
    starts: Any = "all"
    n_starts: int = 20
    radius_norm: Norm | None = None
    angle_norm: Norm | None = None
    neighbors: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        size, angle = self.n_neighbors, self.neighbor_angle
        if not (size == "auto" or _is_count(size) or (isinstance(size, float) and 0 < size <= 1)):
            raise ParameterError(
                f"n_neighbors={size!r} is invalid; give 'auto', a count, or a fraction up to 1."
            )
        if angle is not None and not (isinstance(angle, Real) and 0 < float(angle) <= np.pi):
            raise ParameterError(f"neighbor_angle={angle!r} is invalid; give radians, up to π.")
        for name in ("levels", "n_starts"):
            if not _is_count(value := getattr(self, name)):
                raise ParameterError(f"{name}={value!r} is invalid; give a whole number from 1.")
        if isinstance(self.starts, str) and self.starts not in ("all", "random", "orthogonal"):
            raise ParameterError(
                f"starts={self.starts!r} is not known; give 'all', 'random', 'orthogonal' or"
                " directions."
            )
        for name in ("radius_norm", "angle_norm"):
            if (norm := getattr(self, name)) is not None:
                check_norm(norm, name)

    def neighbor_count(self, n_points: int) -> int:
        size = self.n_neighbors
        if isinstance(size, str):
            return min(n_points, max(LEAST_NEIGHBORS, round(PAPER_SHARE * n_points)))
        return min(n_points, max(1, round(size * n_points)) if isinstance(size, float) else size)


def paper_spokes(centered: Floats, settings: PaperSettings) -> tuple[Floats, Floats]:
    """Give the (k, n) major directions of complete, centred points and their median radii.

    They come longest first, one for each distinct maximum.
    """
    polar = to_polar(centered, settings.radius_norm or 2)
    if not len(polar.radii):
        return np.empty((0, centered.shape[1])), np.empty(0)
    landscape = _Landscape(polar, settings)
    refined = [landscape.refine(summit) for summit in _summits(landscape, settings)]
    directions, radii = (np.array(values) for values in zip(*refined, strict=True))
    # Tied summits with the same neighbours are one spoke.
    distinct = np.sort(np.unique(directions, axis=0, return_index=True)[1])
    order = distinct[np.argsort(-radii[distinct], kind="stable")]
    return directions[order], radii[order]


def radius_in_directions(centered: Floats, directions: Any, settings: PaperSettings) -> Floats:
    """Estimate the median radius in each of `directions`, by step 4's median of medians.

    It is NaN where a fixed angle holds no point, and zero if every point is at the centre.
    """
    queries = unit_directions(directions, centered.shape[1], "directions")
    polar = to_polar(centered, settings.radius_norm or 2)
    if not len(polar.radii):
        return np.zeros(len(queries))
    landscape = _Landscape(polar, settings)
    return landscape.median_over(landscape.around(queries), settings.levels)


def unit_directions(directions: Any, n_features: int, name: str) -> Floats:
    """Check and normalise one direction of the user's, or a table of them."""
    problem = f"{name} must be rows of {n_features} finite numbers, not all zero."
    try:
        vectors = np.atleast_2d(np.asarray(directions, np.float64))
    except (TypeError, ValueError) as error:
        raise ParameterError(problem) from error
    usable = vectors.shape[1:] == (n_features,) and vectors.size and np.isfinite(vectors).all()
    if not usable or not vectors.any(axis=1).all():
        raise ParameterError(problem)
    return to_polar(vectors).directions


def orthogonal_direction(found: list[Floats], n_features: int, rng: np.random.Generator) -> Floats:
    """A random direction orthogonal to those `found`, or to the last n - 1 if there are more."""
    vector = rng.standard_normal(n_features)
    if found and n_features > 1:
        basis = np.linalg.qr(np.transpose(found[1 - n_features :]))[0]
        vector -= basis @ (vector @ basis)
    return vector / np.linalg.norm(vector)


class _Landscape:
    """Neighbourhoods and median radii, each computed when a climb first needs it."""

    def __init__(self, polar: Polar, settings: PaperSettings) -> None:
        self.directions, self.radii, self.settings = polar.directions, polar.radii, settings
        self.size, self.n_features = polar.directions.shape
        self.count = settings.neighbor_count(self.size)
        self.search = NeighborSearch(polar.directions, settings.angle_norm or 2)
        self._lists: dict[int, Graph] = {}
        self._medians = [polar.radii, *np.full((settings.levels, self.size), np.nan)]
        search = choose_search(
            self.size, self.n_features, self.count, settings.neighbors, self.search.norm
        )
        if search == "pynndescent" and not self._climbs_everywhere():
            self._lists = dict(enumerate(self._whole_graph()))

    def around(self, queries: Floats, own: Indices | None = None) -> Graph:
        """Step 3."""
        if self.settings.neighbor_angle is None:
            return self.search.nearest(queries, self.count, own)
        return self.search.within(queries, self.settings.neighbor_angle, own)

    def median_over(self, neighborhoods: Graph, level: int) -> Floats:
        """Step 4: the median, in each neighbourhood, of the medians one level down."""
        needed = np.zeros(self.size + 1, bool)
        needed[neighborhoods] = True
        self._heights(np.flatnonzero(needed[:-1]), level - 1)
        return _median_over(neighborhoods, self._medians[level - 1])

    def climb_from(self, node: int) -> int:
        """Step 5."""
        while True:
            near = self._neighborhood(node)
            best = int(near[self._heights(near, self.settings.levels).argmax()])
            if best == node:
                return node
            node = best

    def every_summit(self) -> Indices:
        graph, heights = self._whole_graph(), self.radii
        for _ in range(self.settings.levels):
            heights = _median_over(graph, heights)
        summits = np.unique(climb(graph, heights))
        self._lists = {int(summit): graph[summit] for summit in summits}
        return summits

    def refine(self, summit: int) -> tuple[Floats, float]:
        """Step 6: the median direction and radius of the nearer half of the neighbourhood."""
        near = self._neighborhood(summit)
        near = near[: math.ceil(len(near) / 2)]
        direction = np.median(self.directions[near], axis=0)
        if not direction.any():
            direction = self.directions[summit]
        return direction / lengths(direction[None]), float(np.median(self.radii[near]))

    def nearest_node(self, direction: Floats) -> int:
        """Step 2."""
        return int(self.search.nearest(direction[None], 1)[0, 0])

    def _climbs_everywhere(self) -> bool:
        return isinstance(self.settings.starts, str) and self.settings.starts == "all"

    def _whole_graph(self) -> Graph:
        settings = self.settings
        if settings.neighbor_angle is not None:
            return self.around(self.directions, np.arange(self.size))
        return neighbor_graph(
            self.directions, self.count, settings.neighbors, settings.seed, self.search.norm
        )

    def _heights(self, nodes: Indices | Graph, level: int) -> Floats:
        medians = self._medians[level]
        unknown = nodes[np.isnan(medians[nodes])]
        if len(unknown):
            medians[unknown] = self.median_over(self._neighborhoods(unknown), level)
        return medians[nodes]

    def _neighborhood(self, node: int) -> Graph:
        near = self._neighborhoods(np.array([node]))[0]
        return near[near >= 0]

    def _neighborhoods(self, nodes: Indices | Graph) -> Graph:
        new = np.array([node for node in nodes.tolist() if node not in self._lists], np.int64)
        if len(new):
            self._lists.update(
                zip(new.tolist(), self.around(self.directions[new], new), strict=True)
            )
        lists = [self._lists[node] for node in nodes.tolist()]
        graph = np.full((len(lists), max(map(len, lists))), -1, np.int32)
        for row, near in zip(graph, lists, strict=True):
            row[: len(near)] = near
        return graph


def _median_over(neighborhoods: Graph, values: Floats) -> Floats:
    parts = np.array_split(neighborhoods, thread_count() if neighborhoods.size > 1 << 16 else 1)
    medians = np.concatenate(list(thread_map(lambda part: median_radius(part, values, 1), parts)))
    return np.where(neighborhoods[:, 0] >= 0, medians, np.nan)


def _summits(landscape: _Landscape, settings: PaperSettings) -> list[int]:
    rng = np.random.default_rng(settings.seed)
    if not isinstance(settings.starts, str):
        given = unit_directions(settings.starts, landscape.n_features, "starts")
        nodes = [landscape.nearest_node(direction) for direction in given]
    elif settings.starts == "all":
        return landscape.every_summit().tolist()
    elif settings.starts == "random":
        nodes = rng.permutation(landscape.size)[: settings.n_starts].tolist()
    else:
        found: dict[int, Floats] = {}
        for _ in range(settings.n_starts):
            start = orthogonal_direction(list(found.values()), landscape.n_features, rng)
            summit = landscape.climb_from(landscape.nearest_node(start))
            found[summit] = landscape.refine(summit)[0]
        return sorted(found)
    return sorted({landscape.climb_from(node) for node in nodes})


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
