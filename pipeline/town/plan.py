"""The street plan: a bent grid with some streets taken out and some diagonals put in.

Places in the plane are complex numbers, in metres from the town's south-west corner.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Path = NDArray[np.complex128]
Node = tuple[int, int]

SPACING = 85.0
WIDTHS = (4.5, 6.0, 7.0, 8.0, 10.0)
SHARPEST_FORK = np.radians(38)
# A curved arm's bearing is that of its chord over this many metres.
CHORD = 20


@dataclass(frozen=True)
class TrueArm:
    """`bearing` is in degrees clockwise from north and `width` in metres."""

    bearing: float
    width: float


@dataclass(frozen=True)
class Junction:
    """A place where streets meet, bend or end, in map coordinates."""

    id: str
    x: float
    y: float
    arms: tuple[TrueArm, ...]


@dataclass(frozen=True)
class Street:
    """A street between two named places, with a vertex every metre of its midline."""

    source: str
    target: str
    width: float
    path: Path


def plan_streets(rng: np.random.Generator, size: float, curved: bool) -> list[Street]:
    """Lay out streets over a square; the outermost ones run off its edges."""
    count = max(1, round(size / SPACING))
    step = size / count
    places = {
        (i, j): step
        * complex(i + 0.5 + rng.uniform(-0.17, 0.17), j + 0.5 + rng.uniform(-0.17, 0.17))
        for i in range(-1, count + 1)
        for j in range(-1, count + 1)
    }
    pairs = _choose_pairs(rng, places, count)
    return [
        Street(
            f"{a[0]}_{a[1]}",
            f"{b[0]}_{b[1]}",
            float(rng.choice(WIDTHS)),
            _midline(places[a], places[b], rng.uniform(-0.09, 0.09) * curved),
        )
        for a, b in pairs
    ]


def find_junctions(streets: list[Street], size: float, origin: complex) -> list[Junction]:
    """The ends of the streets that lie inside the square, with their arms by bearing."""
    places: dict[str, complex] = {}
    arms = defaultdict(list)
    for street in streets:
        for name, path in ((street.source, street.path), (street.target, street.path[::-1])):
            places[name] = path[0]
            bearing = (90 - np.angle(path[CHORD] - path[0], deg=True)) % 360
            arms[name].append(TrueArm(float(bearing), street.width))
    return [
        Junction(
            name,
            float((origin + place).real),
            float((origin + place).imag),
            tuple(sorted(arms[name], key=lambda arm: arm.bearing)),
        )
        for name, place in places.items()
        if 0 < place.real < size and 0 < place.imag < size
    ]


def _choose_pairs(
    rng: np.random.Generator, places: dict[Node, complex], count: int
) -> list[tuple[Node, Node]]:
    inner = {(i, j) for i in range(count) for j in range(count)}
    neighbors: dict[Node, list[Node]] = defaultdict(list)
    pairs = []
    for (di, dj), chance in (((1, 0), 0.82), ((0, 1), 0.82), ((1, 1), 0.16)):
        for a in places:
            b = (a[0] + di, a[1] + dj)
            if rng.random() > chance or b not in places or not {a, b} & inner:
                continue
            if all(
                _forks_widely(places[end], [places[n] for n in [*neighbors[end], other]])
                for end, other in ((a, b), (b, a))
            ):
                neighbors[a].append(b)
                neighbors[b].append(a)
                pairs.append((a, b))
    return pairs


def _forks_widely(center: complex, ends: list[complex]) -> bool:
    return all(
        abs(np.angle((a - center) / (b - center))) > SHARPEST_FORK for a, b in combinations(ends, 2)
    )


def _midline(start: complex, end: complex, bulge: float) -> Path:
    along = np.linspace(0, 1, round(abs(end - start)) + 1)
    return start + (end - start) * (along + 1j * bulge * np.sin(np.pi * along) ** 2)
