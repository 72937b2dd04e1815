"""Drawn surveys and the scoring of arms, for the tests and for benchmarks/street_sites.py."""

import json
import zlib
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pipeline.filters import PointFilter
from pipeline.inputs.points import LidarPoints
from pipeline.inputs.site_list import SiteRequest
from pipeline.store.opening import open_archive
from pipeline.streets.site import analyze_site
from pipeline.streets.sites import analyze_sites
from tests.discovery import read_points, write_tiles

NEAR_DEGREES = 10
EAST, NORTH = 650_000.3, 6_700_000.6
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


def score_labels(archive, cluster, labels, mode, seeds=(0,)):
    """Score each label, in the form of sites.json, over one random move for each seed."""
    metres, is_filtered = MODES[mode]
    scores = []
    for label in labels:
        given = PointFilter.parse(label["classes"], label["intensity"] or "all", streets=True)
        requests = [moved(label, metres / archive.unit_m, s) for s in (seeds if metres else [0])]
        sites, _ = analyze_sites(
            archive, requests, given if is_filtered else STREETS, cluster, False
        )
        scores.append(sum((score_site(site, label) for site in sites), Score()))
    return scores


def moved(label, distance, seed):
    angle = np.random.default_rng([zlib.crc32(label["id"].encode()), seed]).uniform(0, 2 * np.pi)
    x, y = label["x"] + distance * np.cos(angle), label["y"] + distance * np.sin(angle)
    return SiteRequest(label["id"], float(x), float(y), label["radius"])


def real_labels(lidar):
    """The labels of sites.json, by scene."""
    scenes = {}
    for label in json.loads((lidar / "sites.json").read_text()):
        scenes.setdefault(label["scene"], []).append(label)
    return scenes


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
    given = {"radius": radius, "optional": [], "classes": [2], "intensity": [0, 950]}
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
        self.kept = np.ones(count, bool)

    def strip(self, bearing, width, length=np.inf, start=None):
        """Which points lie on a strip that leaves the centre."""
        sine, cosine = np.sin(np.radians(bearing)), np.cos(np.radians(bearing))
        along, across = self.x * sine + self.y * cosine, self.x * cosine - self.y * sine
        start = -width / 2 if start is None else start
        return (along > start) & (along < length) & (np.abs(across) < width / 2)

    def pave(self, bearings, width=6, intensity=ASPHALT):
        for bearing in bearings:
            self.intensity[self.strip(bearing, width)] = intensity
        return self

    def build(self, where, height=8, code=6):
        self.z[where] += height
        self.classes[where] = code
        return self

    def points(self, unit_m=1.0):
        noise = np.random.default_rng(1).lognormal(0, 0.15, len(self.x))
        return LidarPoints.of(
            (EAST + self.x) / unit_m,
            (NORTH + self.y) / unit_m,
            self.z,
            classification=self.classes,
            intensity=self.intensity * noise,
            number_of_returns=self.returns,
        )[self.kept]

    def site(self, at=(0, 0), radius=25, leads=(), **options):
        """Analyse the site `at` a place, with the command's filter `options`."""
        request = SiteRequest("site", EAST + at[0], NORTH + at[1], radius)
        point_filter = PointFilter.parse(**options, streets=True)
        return analyze_site(self.points(), request, point_filter, 1.0, leads=leads)[0]


def arms_under_rewriting(source, folder, requests, cluster):
    """The sites of one survey as it is, retiled, shuffled and in feet, all in metres."""
    points, found = read_points(source), {}
    ways = {"as it is": {}, "retiled": {"cuts": 3}, "shuffled": {"shuffled": True}}
    for name, way in {**ways, "in feet": {"in_feet": True}}.items():
        with open_archive([write_tiles(folder / name, points, **way)], cluster) as archive:
            unit = archive.unit_m
            placed = [replace(r, x=r.x / unit, y=r.y / unit) for r in requests]
            sites, _ = analyze_sites(archive, placed, STREETS, cluster, pictures=False)
        found[name] = [replace(site, x=site.x * unit, y=site.y * unit) for site in sites]
    return found


def assert_arms(site, bearings, within=1.0):
    found = [arm.bearing for arm in site.spokes]
    assert len(found) == len(bearings), found
    assert all(min(difference(f, b) for f in found) <= within for b in bearings), found
