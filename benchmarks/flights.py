"""A real scene flown again, with work done on the ground in between."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import numpy as np
import shapely
from scipy.ndimage import minimum_filter
from shapely.ops import substring

from benchmarks.training.scenes import LIDAR, USUAL_WIDTH
from pipeline.filters import NOISE_CLASSES

POINT = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "intensity", "height")]
    + [("classification", "u1"), ("point_source_id", "u2")]
)
WORKS = ("grassed over", "built over", "newly laid")
LENGTH, APART = 50.0, 60.0
GROUND, BUILDING = 2, 6
# Returns within this many metres of the lowest nearby are the ground's.
LOW = 0.6


@dataclass(frozen=True)
class Roadwork:
    kind: str
    line: shapely.LineString


@dataclass(frozen=True)
class Flight:
    """Points and their labels, in metres. `ways` are all labelled lines, optional ones too."""

    points: np.ndarray
    area: shapely.Geometry
    streets: list[tuple[shapely.LineString, float]]
    ways: shapely.Geometry

    @property
    def km2(self) -> float:
        return float(np.ptp(self.points["x"]) * np.ptp(self.points["y"])) / 1e6

    def with_points(self, points: np.ndarray) -> Flight:
        return replace(self, points=points)

    def write(self, path: Path) -> Path:
        header = laspy.LasHeader(version="1.4", point_format=6)
        header.scales = np.full(3, 0.01)
        header.offsets = [*np.floor(self.area.bounds[:2]), 0]
        records = laspy.ScaleAwarePointRecord.zeros(len(self.points), header=header)
        tile = laspy.LasData(header, records)
        tile.intensity = self.points["intensity"].round().astype(np.uint16)
        for name in ("x", "y", "z", "classification", "point_source_id"):
            setattr(tile, name, np.ascontiguousarray(self.points[name]))
        tile.write(path)
        return path


def load_flight(name: str, side: float = 1000.0) -> Flight:
    """At most a square of `side` metres, from the middle of a labelled scene."""
    network = json.loads((LIDAR / "networks" / f"{name}.geojson").read_text())
    unit = network.get("unit_m", 1.0)
    roles = {role: [] for role in ("bounds", "street", "optional", "rail", "ignore")}
    for feature in network["features"]:
        shape = shapely.transform(shapely.geometry.shape(feature["geometry"]), lambda p: p * unit)
        roles[feature["properties"]["role"]].append((shape, feature["properties"].get("width")))
    bounds = roles["bounds"][0][0]
    square = bounds.centroid.buffer(side / 2, cap_style="square")
    parts = []
    for path in sorted((LIDAR / "scenes" / name).glob("*.la?")):
        tile = laspy.read(path)
        points = np.zeros(len(tile), POINT)
        for field in set(POINT.names) - {"height"}:
            points[field] = np.asarray(tile[field]) * (unit if field in ("x", "y", "z") else 1)
        is_kept = _inside(points, square) & ~np.isin(points["classification"], NOISE_CLASSES)
        parts.append(points[is_kept])
    points = np.concatenate(parts)
    points["height"] = _heights(points)
    ignored = shapely.union_all([shapely.make_valid(shape) for shape, _ in roles["ignore"]])
    streets = [
        (part, width or USUAL_WIDTH)
        for shape, width in roles["street"]
        for part in shapely.get_parts(shapely.clip_by_rect(shape, *square.bounds))
    ]
    ways = [shape for role in ("street", "optional", "rail") for shape, _ in roles[role]]
    area = bounds.intersection(square).difference(ignored)
    return Flight(points, area, streets, shapely.multilinestrings(shapely.get_parts(ways)))


def thinned(flight: Flight, share: float, rng: np.random.Generator) -> Flight:
    return flight.with_points(flight.points[rng.random(len(flight.points)) >= share])


def flown_again(flight: Flight, rng: np.random.Generator, dropped: float = 0.1) -> Flight:
    """Fewer points, 5 cm of noise, and intensity on another scale, with another floor and curve."""
    points = thinned(flight, dropped, rng).points
    for axis in "xyz":
        points[axis] += rng.normal(0, 0.05, len(points))
    relative = points["intensity"] / points["intensity"].max()
    scale, floor, curve = rng.uniform((5000, 0, 0.7), (50_000, 10_000, 1.4))
    points["intensity"] = floor + scale * relative**curve
    return flight.with_points(points)


def with_works(
    flight: Flight, rng: np.random.Generator, count: int
) -> tuple[Flight, list[Roadwork]]:
    """Up to `count` works, each on 50 m of a labelled street or leading off one, in open view."""
    points, works = flight.points.copy(), []
    lengths = np.array([line.length * (line.length > LENGTH) for line, _ in flight.streets])
    inner = flight.area.buffer(-8)
    for kind in rng.permutation(np.resize(rng.permutation(WORKS), count)).tolist():
        for _ in range(150):
            street, width = flight.streets[rng.choice(len(lengths), p=lengths / lengths.sum())]
            start = rng.uniform(0, street.length - LENGTH)
            line = substring(street, start, start + LENGTH)
            if kind == "newly laid":
                line, width = _side_street(line, width, rng), USUAL_WIDTH
                if flight.ways.distance(substring(line, 12, LENGTH)) < 12:
                    continue
            is_free = inner.contains(line) and all(w.line.distance(line) > APART for w in works)
            if is_free and _do(kind, line, width, points, flight, rng):
                works.append(Roadwork(kind, line))
                break
    return flight.with_points(points), works


def _side_street(
    street: shapely.LineString, width: float, rng: np.random.Generator
) -> shapely.LineString:
    start, ahead = (complex(*street.interpolate(at).coords[0]) for at in (0, 5))
    turn = np.exp(1j * rng.choice([-1, 1]) * np.radians(rng.uniform(60, 120)))
    ends = start + (ahead - start) / abs(ahead - start) * turn * (width / 2 + np.array([0, LENGTH]))
    return shapely.LineString(np.column_stack([ends.real, ends.imag]))


def _do(
    kind: str,
    line: shapely.LineString,
    width: float,
    points: np.ndarray,
    flight: Flight,
    rng: np.random.Generator,
) -> bool:
    """Change `points`, unless trees or houses hide the place."""
    rows = np.flatnonzero(_inside(points, line.buffer(40)))
    near = points[rows]
    is_low = near["height"] < LOW
    on_line = _inside(near, line.buffer(width / 2, cap_style="flat"))
    if not on_line.any() or is_low[on_line].mean() < 0.6:
        return False
    reach = width / 2 + {"grassed over": 1, "built over": 3, "newly laid": 0}[kind]
    worked = _inside(near, line.buffer(reach, cap_style="flat"))
    streets = [street.buffer(w / 2) for street, w in flight.streets if street.distance(line) < 40]
    is_paved = _inside(near, shapely.union_all(streets))
    paving = near["intensity"][is_low & is_paved]
    if kind == "grassed over":
        # In the near infrared, grass is brighter than paving.
        tones = near["intensity"][is_low & ~is_paved & (near["intensity"] > np.median(paving))]
        worked &= is_low
        near["z"][worked] += rng.normal(0, 0.03, worked.sum())
    elif kind == "built over":
        tones = near["intensity"]
        aside = shapely.distance(shapely.points(near["x"][worked], near["y"][worked]), line)
        eaves = near["z"][on_line & is_low].max() + rng.uniform(4, 9)
        near["z"][worked] = eaves + rng.choice([0, 0.6]) * (reach - aside)
    else:
        tones = paving
        near["z"][worked & ~is_low] -= near["height"][worked & ~is_low]
    if not len(tones):
        return False
    near["intensity"][worked] = rng.choice(tones, worked.sum())
    if (near["classification"] == GROUND).any():
        near["classification"][worked] = BUILDING if kind == "built over" else GROUND
    points[rows] = near
    return True


def _inside(points: np.ndarray, shape: shapely.Geometry) -> np.ndarray:
    west, south, east, north = shape.bounds
    x, y = points["x"], points["y"]
    found = (x > west) & (x < east) & (y > south) & (y < north)
    found[found] = shapely.contains_xy(shape, x[found], y[found])
    return found


def _heights(points: np.ndarray) -> np.ndarray:
    """Above the lowest return within about 3 m. On a roof, above the lowest within 20 m."""
    cells = tuple(((points[axis] - points[axis].min()) // 2).astype(int) for axis in "xy")
    lowest = np.full([index.max() + 1 for index in cells], np.inf)
    np.minimum.at(lowest, cells, points["z"])
    near, far = (points["z"] - minimum_filter(lowest, size)[cells] for size in (3, 21))
    return np.where(points["classification"] == GROUND, 0, np.where(far > 3.5, far, near))
