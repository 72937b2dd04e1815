"""Running and scoring discovery, for the tests and for benchmarks/street_discovery.py."""

from itertools import product
from typing import NamedTuple

import laspy
import numpy as np
import pyproj
from matplotlib.path import Path as Polygon
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from pipeline.cluster import Execution, open_cluster
from pipeline.filters import PointFilter
from pipeline.store.opening import open_archive
from pipeline.streets.discover import discover_sites

NEAR_METRES = 10
NEAR_DEGREES = 10
FOOT = 0.3048
FIELDS = ("classification", "intensity", "return_number", "number_of_returns")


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


def discover(folder, workers=1, **options):
    with (
        open_cluster(Execution(workers=workers)) as cluster,
        open_archive([folder], cluster) as archive,
    ):
        point_filter = PointFilter.parse(**options, streets=True)
        return discover_sites(archive, point_filter, cluster, pictures=False)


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


def score_labels(sites, labels):
    """Score against one scene of junctions.json, as the README beside that file says."""
    places = places_of(site for site in sites if len(site.spokes) >= 3)
    clear, marginal = (np.array(labels[kind]) @ [1, 1j] for kind in ("clear", "marginal"))
    paired = [i for i, _ in pair(np.abs(places[:, None] - clear), NEAR_METRES)]
    xmin, ymin, xmax, ymax = labels["bounds"]
    false = sum(
        xmin <= place.real <= xmax
        and ymin <= place.imag <= ymax
        and np.abs(marginal - place).min() > NEAR_METRES
        and not any(Polygon(p).contains_point((place.real, place.imag)) for p in labels["ignore"])
        for place in np.delete(places, paired)
    )
    return Score(len(paired), len(clear), int(false))


def score_town(found, town):
    """The `Score`s of a generated town's junctions, of their arms, and of its links."""
    distances = np.abs(places_of(found.sites)[:, None] - places_of(town.junctions))
    pairs = [(found.sites[i], town.junctions[j]) for i, j in pair(distances, NEAR_METRES)]
    arms = sum(len(pair(bearing_errors(s.spokes, j.arms), NEAR_DEGREES)) for s, j in pairs)
    true_arms, given_arms = sum(len(j.arms) for _, j in pairs), sum(len(s.spokes) for s, _ in pairs)
    names = {site.id: junction.id for site, junction in pairs}
    ends = {tuple(sorted(names.get(end, "") for end in (k.source, k.target))) for k in found.links}
    links = len(ends & set(town.links))
    return (
        Score(len(pairs), len(town.junctions), len(found.sites) - len(pairs)),
        Score(arms, true_arms, given_arms - arms),
        Score(links, len(set(town.links)), len(ends) - links),
    )


def count_same(sites, others, unit_m=1.0):
    """How many `sites` are among `others`, within half a metre and with each arm within 1°."""
    distances = np.abs(places_of(sites)[:, None] - places_of(others) * unit_m)
    arms = [(sites[i].spokes, others[j].spokes) for i, j in pair(distances, 0.5)]
    return sum(len(a) == len(b) == len(pair(bearing_errors(a, b), 1)) for a, b in arms)


def read_points(folder):
    tiles = [laspy.read(path) for path in sorted(folder.glob("*.la[sz]"))]
    return {
        name: np.concatenate([np.asarray(getattr(tile, name)) for tile in tiles])
        for name in ("x", "y", "z", *FIELDS)
    }


def write_tiles(folder, points, cuts=1, shuffled=False, in_feet=False):
    """Write points given in metres as `cuts` × `cuts` files."""
    folder.mkdir(parents=True, exist_ok=True)
    x, y = points["x"], points["y"]
    columns, rows = (((v - v.min()) / (np.ptp(v) + 1) * cuts).astype(int) for v in (x, y))
    unit = FOOT if in_feet else 1
    for column, row in product(range(cuts), repeat=2):
        chosen = np.flatnonzero((columns == column) & (rows == row))
        if shuffled:
            np.random.default_rng(0).shuffle(chosen)
        header = laspy.LasHeader(version="1.4", point_format=6)
        header.scales = np.full(3, 0.001)
        header.offsets = np.floor([x.min() / unit, y.min() / unit, 0])
        header.add_crs(pyproj.CRS("EPSG:2992" if in_feet else "EPSG:2154"))
        tile = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(chosen), header=header))
        tile.x, tile.y, tile.z = (points[name][chosen] / unit for name in "xyz")
        for name in FIELDS:
            setattr(tile, name, points[name][chosen])
        tile.write(folder / f"{column}_{row}.las")
    return folder
