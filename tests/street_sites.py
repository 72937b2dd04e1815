"""Drawn surveys and the scoring of arms, for tests and benchmarks."""

import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteRequest
from pipeline.streets.finder import find_streets
from tests.discovery import chosen, find, junctions_of, write_tiles

NEAR_DEGREES = 10
# The middle of a block, so that a drawing needs only one.
EAST, NORTH = 650_080.3, 6_700_000.6
MIDDLE = complex(EAST, NORTH)
ASPHALT, GRASS = 500, 1500
STREETS = PointFilter.parse(streets=True)
# What is given: the metres by which centres are moved, and whether the filter is.
MODES = {"centre and filter": (0, True), "moved 3 m": (3, True), "moved, no filter": (3, False)}


class Score(NamedTuple):
    """How sites fared. `errors` holds the bearing error of each arm found."""

    right: int = 0
    sites: int = 0
    arms: int = 0
    false: int = 0
    errors: tuple = ()
    empty_given_arms: int = 0
    empty: int = 0

    def __add__(self, other):
        return Score(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def difference(first, second):
    return abs((first - second + 180) % 360 - 180)


def score_site(site, label):
    """Pair spokes with a label's arms one to one, nearest first."""
    spokes, arms = [arm.bearing for arm in site.spokes], [arm["bearing"] for arm in label["arms"]]
    errors = []
    for error, spoke, arm in sorted((difference(s, a), s, a) for s in spokes for a in arms):
        if error <= NEAR_DEGREES and spoke in spokes and arm in arms:
            spokes.remove(spoke)
            arms.remove(arm)
            errors.append(error)
    if not label["arms"]:
        return Score(empty_given_arms=int(bool(spokes)), empty=1)
    false = sum(all(difference(s, o) > NEAR_DEGREES for o in label["optional"]) for s in spokes)
    return Score(int(not arms and not false), 1, len(label["arms"]), false, tuple(errors))


def score_labels(archive, cluster, labels, mode):
    """Score the labels of `town_labels`."""
    metres, is_filtered = MODES[mode]
    given = PointFilter.parse([2], [0, 950], streets=True) if is_filtered else STREETS
    requests = [moved(label, metres / archive.unit_m, 0) for label in labels]
    sites = find_streets(archive, given, cluster, requests).sites
    return sum(map(score_site, sites, labels, strict=True), Score())


def moved(label, distance, seed):
    angle = np.random.default_rng([zlib.crc32(label["id"].encode()), seed]).uniform(0, 2 * np.pi)
    x, y = label["x"] + distance * np.cos(angle), label["y"] + distance * np.sin(angle)
    return SiteRequest(label["id"], float(x), float(y), label["radius"])


def town_labels(town, radius=25):
    """Labels for the ends of a generated town's streets, and for places 15 m from any street."""
    west, south = town.bounds[:2]
    midlines = np.concatenate([street.path for street in town.streets])
    places = np.random.default_rng(town.seed).uniform(0, town.size, (len(town.places) * 3, 2))
    spots = [(place.id, place.x, place.y, place.arms) for place in town.places]
    spots += [
        (f"empty{number}", west + x, south + y, ())
        for number, (x, y) in enumerate(places)
        if np.abs(midlines - complex(x, y)).min() > 15
    ]
    given = {"radius": radius, "optional": []}
    return [
        {"id": name, "x": x, "y": y, "arms": [{"bearing": arm.bearing} for arm in arms], **given}
        for name, x, y, arms in spots
        if all(radius < offset < town.size - radius for offset in (x - west, y - south))
    ]


class Drawing:
    """A survey of a lawn to draw on. Places are metres from (`EAST`, `NORTH`)."""

    def __init__(self, density=8, reach=45, seed=0):
        self.rng = np.random.default_rng(seed)
        count = round(density * (2 * reach) ** 2)
        self.x, self.y = self.rng.uniform(-reach, reach, (2, count)).round(2)
        self.z = self.rng.normal(0, 0.02, count)
        self.classes = np.full(count, 2)
        self.intensity = np.full(count, float(GRASS))
        self.returns = np.ones(count, int)
        self.withheld = np.zeros(count, bool)
        self.kept = np.ones(count, bool)

    @property
    def places(self):
        return self.x + 1j * self.y

    def strip(self, bearing, width, length=np.inf, start=None, origin=0j):
        """Which points lie on a strip that leaves `origin`."""
        local = (self.places - origin) * np.exp(1j * np.radians(bearing - 90))
        start = -width / 2 if start is None else start
        return (local.real > start) & (local.real < length) & (np.abs(local.imag) < width / 2)

    def strips(self, bearings, *arguments, **keywords):
        return np.any([self.strip(bearing, *arguments, **keywords) for bearing in bearings], axis=0)

    def paint(self, where, intensity=ASPHALT):
        self.intensity[where] = intensity
        return self

    def pave(self, bearings, width=6, intensity=ASPHALT):
        return self.paint(self.strips(bearings, width), intensity)

    def build(self, where, height=8, code=6):
        self.z[where] += height
        self.classes[where] = code
        return self

    def points(self):
        noise = np.random.default_rng(1).lognormal(0, 0.15, len(self.x))
        columns = {
            "x": EAST + self.x,
            "y": NORTH + self.y,
            "z": self.z,
            "classification": self.classes,
            "intensity": np.minimum(self.intensity * noise, 65_535).astype(int),
            "return_number": self.returns,
            "number_of_returns": self.returns,
            "withheld": self.withheld,
        }
        return chosen(columns, self.kept)

    def discover(self, requests=None, **options):
        """Write the survey and find its network, with the command's filter `options`."""
        with tempfile.TemporaryDirectory() as folder:
            return find(write_tiles(Path(folder), self.points()), requests, **options)

    def site(self, at=(0, 0), radius=25, **options):
        request = SiteRequest("site", EAST + at[0], NORTH + at[1], radius)
        return self.discover([request], **options).sites[0]


def assert_arms(site, bearings, within=1.0):
    found = [arm.bearing for arm in site.spokes]
    assert len(found) == len(bearings), found
    assert all(min(difference(f, b) for f in found) <= within for b in bearings), found


def assert_one_junction(found, bearings, metres=2, degrees=3):
    (site,) = junctions_of(found)
    assert abs(complex(site.x, site.y) - MIDDLE) < metres
    assert_arms(site, bearings, degrees)
    return site
