"""Running the street finder, scoring it, and rewriting surveys, for tests and benchmarks."""

from datetime import date
from typing import NamedTuple

import laspy
import numpy as np
import pyproj
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from pipeline.cluster import Execution, open_cluster
from pipeline.filters import PointFilter
from pipeline.store.opening import open_archive
from pipeline.streets.finder import find_streets

NEAR_METRES = 10
NEAR_DEGREES = 10
FOOT = 0.3048
CUTS = 3
COLORS = ("red", "green", "blue")
FIELDS = ("classification", "intensity", "return_number", "number_of_returns", "point_source_id")


class Score(NamedTuple):
    found: int
    true: int
    false: int

    @property
    def recall(self):
        return self.found / max(self.true, 1)

    @property
    def precision(self):
        return self.found / max(self.found + self.false, 1)


def find(folder, requests=None, workers=1, **options):
    """The sites of `requests`, or else the whole network, with the command's filter `options`."""
    with (
        open_cluster(Execution(workers=workers)) as cluster,
        open_archive([folder], cluster) as archive,
    ):
        return find_streets(archive, PointFilter.parse(**options, streets=True), cluster, requests)


def junctions_of(found):
    return [site for site in found.sites if len(site.spokes) >= 3]


def moved(sites, shift):
    return [replace(site, x=site.x + shift.real, y=site.y + shift.imag) for site in sites]


def places_of(sites):
    return np.array([complex(site.x, site.y) for site in sites], complex)


def pair(costs, limit):
    """As many (row, column) pairs as possible, one to one, that each cost at most `limit`."""
    rows, columns = linear_sum_assignment(np.where(costs <= limit, costs, 1e9))
    return [(i, j) for i, j in zip(rows, columns, strict=True) if costs[i, j] <= limit]


def bearing_errors(arms, others):
    a, b = ([arm.bearing for arm in group] for group in (arms, others))
    return np.abs((np.subtract.outer(a, b) + 180) % 360 - 180)


def score_town(found, town):
    """The `Score`s of a generated town's junctions, of their arms, and of its links."""
    sites = junctions_of(found)
    distances = np.abs(places_of(sites)[:, None] - places_of(town.junctions))
    pairs = [(sites[i], town.junctions[j]) for i, j in pair(distances, NEAR_METRES)]
    arms = sum(len(pair(bearing_errors(s.spokes, j.arms), NEAR_DEGREES)) for s, j in pairs)
    true_arms, given_arms = sum(len(j.arms) for _, j in pairs), sum(len(s.spokes) for s, _ in pairs)
    names = {site.id: "" for site in sites} | {site.id: junction.id for site, junction in pairs}
    between = [k for k in found.links if k.source in names and k.target in names]
    ends = {tuple(sorted((names[k.source], names[k.target]))) for k in between}
    links = len(ends & set(town.links))
    return (
        Score(len(pairs), len(town.junctions), len(sites) - len(pairs)),
        Score(arms, true_arms, given_arms - arms),
        Score(links, len(set(town.links)), len(ends) - links),
    )


def count_same(sites, others, unit_m=1.0, metres=0.5, degrees=1):
    """How many `sites` are among `others`, with the same arms."""
    distances = np.abs(places_of(sites)[:, None] - places_of(others) * unit_m)
    arms = [(sites[i].spokes, others[j].spokes) for i, j in pair(distances, metres)]
    return sum(len(a) == len(b) == len(pair(bearing_errors(a, b), degrees)) for a, b in arms)


def read_points(folder):
    tiles = [laspy.read(path) for path in sorted(folder.glob("*.la[sz]"))]
    return {
        name: np.concatenate([np.asarray(getattr(tile, name)) for tile in tiles])
        for name in ("x", "y", "z", *FIELDS)
    }


def chosen(points, rows):
    return {name: column[rows] for name, column in points.items()}


def tile_numbers(points, cuts):
    """The file of `write_tiles` that each point goes to."""
    x, y = (((v - v.min()) / (np.ptp(v) + 1) * cuts).astype(int) for v in map(points.get, "xy"))
    return x * cuts + y


def write_tiles(folder, points, cuts=1, shuffled=False, in_feet=False, day=date(2020, 6, 1)):
    """Write columns named as in LAS, with lengths in metres, as `cuts` × `cuts` files."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers, unit = tile_numbers(points, cuts), FOOT if in_feet else 1
    for number in np.unique(numbers):
        rows = np.flatnonzero(numbers == number)
        if shuffled:
            np.random.default_rng(0).shuffle(rows)
        header = laspy.LasHeader(version="1.4", point_format=7 if "red" in points else 6)
        header.scales, header.creation_date = np.full(3, 0.001), day
        header.offsets = np.floor([points["x"].min() / unit, points["y"].min() / unit, 0])
        header.add_crs(pyproj.CRS("EPSG:2992" if in_feet else "EPSG:2154"))
        tile = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(rows), header=header))
        for name, column in points.items():
            setattr(tile, name, column[rows] / unit if name in "xyz" else column[rows])
        tile.write(folder / f"{day.year}_{number}.las")
    return folder


def _by(group, change):
    """A convention that changes the intensity of every other tile or flight line."""

    def convention(points):
        if group == "tile":
            numbers = tile_numbers(points, CUTS)
            is_changed = (numbers // CUTS + numbers % CUTS) % 2 == 1
        else:
            if group == "flight line" and not np.ptp(points["point_source_id"]):
                points = points | {"point_source_id": _swaths(points)}
            is_changed = np.unique(points["point_source_id"], return_inverse=True)[1] % 2 == 0
        intensity = points["intensity"].astype(int)
        changed = np.where(is_changed | (group == "survey"), change(intensity), intensity)
        return points | {"intensity": changed}

    return convention


def _swaths(points):
    """For a survey that records no flight lines: slanting ones, 150 m apart, that overlap by 30."""
    across = 0.94 * points["y"] + 0.34 * points["x"]
    across += np.random.default_rng(0).uniform(0, 30, len(across)) - across.min()
    return (across // 150 + 1).astype(np.uint16)


def _in_8_bits(intensity):
    low, high = np.quantile(intensity, [0.001, 0.999])
    return np.rint(np.interp(intensity, [low, high], [1, 255])).astype(int)


def _reclassed(points, codes):
    classes = points["classification"]
    return points | {"classification": np.where(classes == 7, 7, codes).astype(np.uint8)}


def _national_classes(points):
    """Ground is 8, water 2 and roofs 11; 17, elsewhere a bridge, is everything else."""
    classes = points["classification"]
    return _reclassed(points, np.select([classes == c for c in (2, 9, 6)], [8, 2, 11], 17))


def _color_alone(points):
    grey = _in_8_bits(points["intensity"]) * 257
    return points | dict.fromkeys(COLORS, grey) | {"intensity": 0 * grey}


def _two_returns(points):
    ones = np.ones(len(points["x"]), np.uint8)
    return points | {"return_number": ones, "number_of_returns": 2 * ones}


_INTENSITIES = {
    "scale": lambda i: _in_8_bits(i) if i.max() > 255 else i * 257,
    "floor": lambda i: 30_000 + i // (1 + i.max() // 35_000),
    "sign": lambda i: 65_535 - i,
}
# Each gives the same survey as another supplier would deliver it, in CUTS × CUTS tiles.
CONVENTIONS = {
    f"intensity's {name} by {group}": _by(group, change)
    for name, change in _INTENSITIES.items()
    for group in ("survey", "tile", "flight line")
} | {
    "every point one of two returns": _two_returns,
    "national classes": _national_classes,
    "no classes": lambda points: _reclassed(points, 1),
    "some tiles unclassified": lambda points: _reclassed(
        points, np.where(tile_numbers(points, CUTS) % 2, 1, points["classification"])
    ),
    "colour alone": _color_alone,
}
