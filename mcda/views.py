"""The planes and colours in which a cloud and its spokes are drawn, in any dimension."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats

COLORS = (
    "#1f77d0", "#e8590c", "#2b9348", "#c2255c", "#7950f2", "#0c99a6",
    "#b8860b", "#e64980", "#6b8e23", "#a0522d", "#4c6ef5", "#d62828",
)  # fmt: skip
GREY = "#8a929e"
# A direction within ten degrees of a plane counts as lying in it.
IN_PLANE = np.cos(np.radians(10))
_FLAT = 1e-6


class Plane(NamedTuple):
    """A view: `axes` holds the orthonormal vectors that point right and up, as its two rows."""

    title: str
    axes: Floats

    def holds(self, direction: Floats) -> bool:
        return bool(np.linalg.norm(self.axes @ direction) >= IN_PLANE)


def color_of(number: int) -> str:
    """The colour of a spoke or a method. A negative number means none."""
    return GREY if number < 0 else COLORS[number % len(COLORS)]


def thin(points: Floats, most: int) -> Floats:
    """Evenly spaced rows."""
    return points[np.linspace(0, len(points) - 1, min(len(points), most)).astype(int)]


def coordinate_planes(n_features: int, names: Sequence[str] = "xyz") -> list[Plane]:
    """The plain views of a cloud in up to three dimensions; none above that."""
    if n_features == 1:
        return [Plane(f"Along {names[0]}", np.array([[1.0], [0.0]]))]
    pairs = {2: [(0, 1)], 3: [(0, 1), (0, 2), (1, 2)]}.get(n_features, [])
    return [
        Plane(f"{names[right]} to the right, {names[up]} up", np.eye(n_features)[[right, up]])
        for right, up in pairs
    ]


def plane_through(title: str, directions: Sequence[Floats], offsets: Floats) -> Plane:
    """The plane of the first two independent `directions`, in two or more dimensions.

    If there are fewer, it is completed by the directions in which `offsets` spread the most.
    """
    return Plane(title, span(directions, offsets, 2))


def span(directions: Sequence[Floats], offsets: Floats, count: int) -> Floats:
    """Orthonormal rows through the first `directions`, then where `offsets` spread the most."""
    axes: list[Floats] = []
    for direction in directions:
        rest = direction - sum((direction @ axis) * axis for axis in axes)
        if len(axes) < count and (length := np.linalg.norm(rest)) > _FLAT:
            axes.append(rest / length)
    while len(axes) < count:
        axes.append(_widest_direction(offsets, axes))
    return np.array(axes)


def _widest_direction(offsets: Floats, taken: list[Floats]) -> Floats:
    """By power iteration on the points' signs, which outliers cannot sway."""
    # The same guess for each axis would vanish where no point pulls it away.
    guess: Floats = np.random.default_rng(len(taken)).normal(size=offsets.shape[1:])
    known = np.nan_to_num(offsets) if np.isnan(offsets).any() else offsets
    sizes = np.maximum(known.max(axis=1), -known.min(axis=1))
    weights = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    for _ in range(20):
        guess -= sum((guess @ axis) * axis for axis in taken)
        direction = guess / np.linalg.norm(guess)
        guess = direction + (np.sign(known @ direction) * weights) @ known
    return direction


def spoke_planes(
    directions: Sequence[Floats], offsets: Floats, familiar: list[Plane]
) -> Iterator[Plane]:
    """Planes that between them hold every spoke, the first first; `familiar` ones if they do."""
    waiting = list(range(len(directions)))
    if not waiting:
        title = "The plane in which the points spread most"
        yield familiar[0] if familiar else plane_through(title, [], offsets)
    while waiting:
        first, others = waiting[0], (*waiting, *range(len(directions)))
        across = (k for k in others if abs(directions[k] @ directions[first]) < IN_PLANE)
        pair = [first, *islice(across, 1)]
        plane = next((p for p in familiar if all(p.holds(directions[k]) for k in pair)), None)
        if plane is None:
            names = " and ".join(map(str, pair))
            title = f"The plane of spokes {names}" if pair[1:] else f"A plane through spoke {names}"
            plane = plane_through(title, [directions[k] for k in pair], offsets)
        waiting = [k for k in waiting if not plane.holds(directions[k])]
        yield plane
