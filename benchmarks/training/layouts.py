"""Street plans for generated landscapes, grown one side street at a time."""

from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely.ops import substring

from pipeline.streets.paths import across

# The least distance between parallel streets, in metres, and the streets to try, by kind of place.
SPACING = {
    "canals": (20, 45, 50),
    "city": (24, 60, 50),
    "suburb": (38, 70, 25),
    "works": (60, 90, 10),
    "country": (50, 110, 3),
    "bare": (40, 110, 8),
}


@dataclass
class Layout:
    """`streets` are centre lines with widths, and `barriers` are water or rail.

    An earthwork is a line, its width, and its height on an embankment or in a cutting.
    """

    heading: complex
    streets: list[tuple[shapely.LineString, float]] = field(default_factory=list)
    barriers: list[tuple[str, shapely.LineString, float]] = field(default_factory=list)
    earthwork: tuple[shapely.LineString, float, float] | None = None
    highway: list[tuple[shapely.LineString, float]] = field(default_factory=list)


def lay_out(rng: np.random.Generator, size: float, place: str) -> Layout:
    layout = Layout(np.exp(2j * np.pi * rng.random()))
    least, most, tries = SPACING[place]
    spacing, winding = rng.uniform(least, most), rng.choice([0, 0.3, 1, 2], p=(0.3, 0.3, 0.3, 0.1))
    narrow = place in ("canals", "country") or (place == "city" and rng.random() < 0.4)
    widths = (2.5, 6.5) if narrow else (4.5, 11)
    if place in ("bare", "city", "works") and rng.random() < 0.3:
        widths = rng.choice([3, 10]), 26
        spacing = max(spacing, 60)

    def through(across: float) -> shapely.LineString:
        start = size * (0.5 + 0.5j) + layout.heading * size * complex(-0.8, across)
        return wander(rng, start, layout.heading, 1.6 * size, 0.4 * winding)

    first = rng.uniform(-0.3, 0.3)
    main, second = through(first), through(first - np.sign(first) * rng.uniform(0.25, 0.5))
    if place == "canals":
        for canal in (main, second)[: rng.integers(1, 3)]:
            water = rng.uniform(5, 25)
            layout.barriers.append(("water", canal, water))
            for side in (1, -1)[: rng.choice([1, 2, 2, 2])]:
                width = rng.uniform(*widths)
                quay = beside(canal, side * (water / 2 + width / 2 + rng.uniform(0.5, 4.5)))
                layout.streets.append((quay, width))
    elif rng.random() < 0.18:
        width, median = rng.uniform(6, 11), rng.uniform(2.5, 14)
        layout.streets += [(beside(main, s * (width + median) / 2), width) for s in (1, -1)]
    elif place != "country" or rng.random() < 0.85:
        layout.streets.append((main, min(rng.uniform(*widths) * rng.choice([1, 1, 1.6]), 28)))
    if place != "canals" and rng.random() < 0.55:
        _add_barrier(rng, layout, second)
    for _ in range(tries if layout.streets else 0):
        _branch(rng, layout, size, spacing, winding, rng.uniform(*widths))
    if place != "canals" and rng.random() < 0.3:
        _add_roundabout(rng, layout, size)
    return layout


def _add_barrier(rng, layout, line):
    kind = rng.choice(["water", "rail", "highway", "belt"], p=(0.15, 0.3, 0.3, 0.25))
    width = rng.uniform(4, 18)
    if kind == "highway":
        lane, median = rng.uniform(7, 13), rng.uniform(2, 9)
        offsets = [0] if rng.random() < 0.3 else [(lane + median) / 2, -(lane + median) / 2]
        layout.highway = [(beside(line, offset), lane) for offset in offsets]
        width = 2 * offsets[0] + lane + 3
    layout.barriers.append((kind, line, width))
    if kind == "highway" or (kind == "rail" and rng.random() < 0.7):
        layout.earthwork = line, width, rng.choice([-1, 1, 1]) * rng.uniform(1, 8)


def beside(line, offset):
    return shapely.LineString(across(shapely.get_coordinates(line), np.array([offset]))[:, 0])


def wander(rng, start, heading, length, winding):
    steps = int(length / 5) + 2
    knots = rng.normal(0, 0.03 * winding, steps // 10 + 2)
    turns = np.interp(np.arange(steps) / 10, np.arange(len(knots)), knots)
    if winding and length < 300 and rng.random() < 0.15:
        corner = rng.integers(steps)
        turns[corner : corner + rng.integers(1, 4)] += rng.choice([-1, 1]) * rng.uniform(0.4, 0.7)
    places = start + np.r_[0, np.cumsum(5 * heading * np.exp(1j * np.cumsum(turns)))]
    return shapely.LineString(np.column_stack([places.real, places.imag]))


def _branch(rng, layout, size, spacing, winding, width):
    lengths = np.array([line.length for line, _ in layout.streets])
    parent = layout.streets[rng.choice(len(lengths), p=lengths / lengths.sum())][0]
    along = rng.uniform(0, parent.length - 1)
    start, ahead = shapely.get_coordinates(parent.interpolate([along, along + 1])) @ (1, 1j)
    skew = rng.uniform(-1, 1) if rng.random() < 0.18 else rng.normal(0, 0.02 + 0.1 * winding)
    out = (ahead - start) * rng.choice([1j, -1j]) * np.exp(1j * skew)
    for heading in (out, -out)[: 1 + (rng.random() < 0.45)]:
        length = rng.uniform(20, 100) if rng.random() < 0.25 else size
        line = wander(rng, start, heading, length, winding)
        others = shapely.MultiLineString([street for street, _ in layout.streets])
        obstacles = shapely.MultiLineString([barrier for _, barrier, _ in layout.barriers])
        hits = np.sort(line.project(shapely.points(shapely.get_coordinates(line & others))))
        stops = [hit for hit in hits[hits > 1] if rng.random() < 0.65]
        line = substring(line, 0, stops[0]) if stops else line
        if line.intersects(obstacles) and rng.random() < 0.5:
            continue
        places = line.interpolate(np.arange(2, line.length, 4))
        meetings = np.r_[0, hits]
        free = np.min(abs(np.arange(2, line.length, 4)[:, None] - meetings), axis=1)
        clear = shapely.distance(others, places) > 0.5 * np.minimum(free, 2 * spacing)
        skirts = not obstacles.is_empty and shapely.dwithin(obstacles, places, 14).sum() > 9
        if clear.all() and not skirts and line.is_simple:
            layout.streets.append((line, width))


def _add_roundabout(rng, layout, size):
    if len(layout.streets) < 3:
        return
    line = layout.streets[rng.integers(2, len(layout.streets))][0]
    disc = shapely.Point(line.coords[0]).buffer(rng.uniform(8, 22), quad_segs=6)
    cut = [
        (part, width)
        for street, width in layout.streets
        for part in shapely.get_parts(street - disc)
        if part.length > 1
    ]
    layout.streets = [*cut, (shapely.LineString(disc.exterior), rng.uniform(5, 8))]
