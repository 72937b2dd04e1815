"""What stands in a town and covers its ground, as rounded boxes to be painted in order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pipeline.town.plan import Street

OTHER, GROUND, TREE, BUILDING, NOISE = 1, 2, 5, 6, 7
ASPHALT, PAVING, GRASS = 500.0, 1000.0, 1500.0


class Shape(NamedTuple):
    """Everything within `margin` of a box; `heading` is the unit vector along its length.

    `value` is the intensity of a piece of ground, and the height of anything else.
    """

    classification: int
    value: float
    center: complex
    heading: complex = 1
    length: float = 0.0
    width: float = 0.0
    margin: float = 0.0

    @property
    def reach(self) -> float:
        return float(np.hypot(self.length, self.width)) / 2 + self.margin


class _Kerbs:
    """Answers how far a place is from the nearest carriageway."""

    def __init__(self, streets: list[Street]) -> None:
        midlines = np.concatenate([street.path for street in streets])
        self._tree = KDTree(np.column_stack([midlines.real, midlines.imag]))
        self._half = np.concatenate([np.full(len(s.path), s.width / 2) for s in streets])

    def clearance(self, shape: Shape) -> float:
        steps = np.linspace(-0.5, 0.5, 5)
        grid = (steps[:, None] * shape.length + 1j * steps * shape.width).ravel()
        places = shape.center + shape.heading * grid
        distance, nearest = self._tree.query(np.column_stack([places.real, places.imag]))
        return float(np.min(distance - self._half[nearest])) - shape.margin


def furnish(
    rng: np.random.Generator, streets: list[Street], size: float, hard: bool
) -> list[Shape]:
    """Pave the streets and add buildings, trees and cars; if `hard`, things that mislead too."""
    kerbs = _Kerbs(streets)
    shapes = list(_dark_ground(rng, kerbs, size)) if hard else []
    for street in streets:
        shapes += _carriageway(street, ASPHALT * rng.uniform(0.8, 1.4 if hard else 1.1))
        shapes += _cars(rng, street, hard)
        for house in _houses(rng, street):
            if kerbs.clearance(house) > 1.5:
                extras = _grounds(rng, house) if hard else []
                shapes += [house, *(extra for extra in extras if kerbs.clearance(extra) > 0.5)]
        if hard and rng.random() < 0.3:
            shapes += _avenue(rng, street)
    trees = (_tree(rng, place) for place in _scatter(rng, size, per_hectare=25 if hard else 12))
    return shapes + [tree for tree in trees if kerbs.clearance(tree) > (-3 if hard else 0)]


def _scatter(rng: np.random.Generator, size: float, per_hectare: float) -> list[complex]:
    count = round(per_hectare * size**2 / 1e4)
    return list(rng.uniform(0, size, count) + 1j * rng.uniform(0, size, count))


def _stations(street: Street, spacing: int, start: int) -> Iterator[tuple[complex, complex]]:
    """Places along the midline, each with the street's heading there."""
    for index in range(start, len(street.path) - start, spacing):
        step = street.path[index + 1] - street.path[index]
        yield street.path[index], step / abs(step)


def _carriageway(street: Street, intensity: float) -> Iterator[Shape]:
    corners = np.append(street.path[:-1:8], street.path[-1])
    for start, step in zip(corners, np.diff(corners), strict=False):
        length = abs(step)
        yield Shape(GROUND, intensity, start + step / 2, step / length, length, 0, street.width / 2)


def _cars(rng: np.random.Generator, street: Street, parked: bool) -> Iterator[Shape]:
    share = rng.choice([0.1, 0.7]) if parked and street.width >= 6 else 0.08
    for place, heading in _stations(street, spacing=6, start=10):
        for side in (1j, -1j):
            if rng.random() < share and (side == 1j or street.width >= 8):
                center = place + side * heading * (street.width / 2 - 1)
                yield Shape(OTHER, 1.5, center, heading, 3.8, 1.2, 0.3)


def _houses(rng: np.random.Generator, street: Street) -> Iterator[Shape]:
    """Houses on both sides, each with the street on its right."""
    for place, heading in _stations(street, spacing=16, start=14):
        for facing in (heading, -heading):
            length, depth, setback = rng.uniform((9, 7, 2.5), (15, 11, 7))
            center = place + 1j * facing * (street.width / 2 + setback + depth / 2)
            if rng.random() < 0.8:
                yield Shape(BUILDING, rng.uniform(5, 12), center, facing, length, depth)


def _grounds(rng: np.random.Generator, house: Shape) -> list[Shape]:
    """A back wing that makes the house an L, a terrace and a garden fence, each by chance."""

    def behind(along: float, back: float) -> complex:
        return house.center + house.heading * complex(along, house.width / 2 + back)

    extras = [
        Shape(BUILDING, house.value, behind(house.length / 2 - 2.5, 4), house.heading, 5, 8),
        Shape(GROUND, rng.uniform(ASPHALT, PAVING), behind(-2, 3), house.heading, 7, 6),
        Shape(OTHER, 1.8, behind(-8, 6), house.heading, 0, 20, 0.15),
        Shape(OTHER, 1.8, behind(0, 16), house.heading, 16, 0, 0.15),
    ]
    return [extra for extra in extras if rng.random() < 0.4]


def _tree(rng: np.random.Generator, place: complex) -> Shape:
    return Shape(TREE, rng.uniform(7, 16), place, margin=rng.uniform(2.5, 5.5))


def _avenue(rng: np.random.Generator, street: Street) -> Iterator[Shape]:
    for place, heading in _stations(street, spacing=11, start=8):
        for side in (1j, -1j):
            yield _tree(rng, place + side * heading * (street.width / 2 + 1.5))


def _dark_ground(rng: np.random.Generator, kerbs: _Kerbs, size: float) -> Iterator[Shape]:
    """Fields and car parks, which are as dark as the streets beside them."""
    for place in _scatter(rng, size, per_hectare=1.5):
        heading = np.exp(1j * rng.uniform(0, np.pi))
        length, width = rng.uniform((25, 18), (55, 35))
        plot = Shape(GROUND, ASPHALT * rng.uniform(0.9, 1.5), place, heading, length, width)
        if kerbs.clearance(plot) < 0:
            continue
        yield plot
        if rng.random() < 0.5:
            for bay in np.arange(2 - length / 2, length / 2 - 2, 2.6):
                for row in np.arange(3 - width / 2, width / 2 - 2, 11):
                    if rng.random() < 0.6:
                        center = place + heading * complex(bay, row)
                        yield Shape(OTHER, 1.5, center, heading, 1.2, 3.8, 0.3)
