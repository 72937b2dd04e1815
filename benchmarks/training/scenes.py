"""The labelled scenes that the street model learns from, in metres."""

import json
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import shapely

from pipeline.cluster import open_cluster
from pipeline.filters import NOISE_CLASSES, PointFilter
from pipeline.store.archive import Archive
from pipeline.store.opening import open_archive
from pipeline.streets.finder import NoMemory, draw_map, plan_blocks
from pipeline.streets.model import WEIGHTS
from pipeline.streets.street_map import StreetMap

LIDAR = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[3] / "shared")) / "lidar"
# Each fold holds whole surveys. The model that scores a fold has seen none of them.
FOLDS = {
    "a": ("km1", "km2", "km3", "ign6", "ignbig", "reunion", "fusa"),
    "b": ("stuttgart2", "vaihingen5", "vaihingen6", "niederrhein", "quito", "muscatatuck"),
    "c": ("georgetown", "delft", "ams1", "ams2", "ams3", "barcelona", "autzen", "forest"),
}
NETWORKS = sorted(path.stem for path in (LIDAR / "networks").glob("*.geojson"))
FEET = {"georgetown": 1200 / 3937, "autzen": 0.3048}
CRSS = {
    **dict.fromkeys(("delft", "ams1", "ams2", "ams3"), "EPSG:28992"),
    "georgetown": "EPSG:3089",
    "niederrhein": "EPSG:25832",
    "barcelona": "EPSG:25831",
}
STREETS = PointFilter.parse(streets=True)
USUAL_WIDTH = 6.0


class Labels(NamedTuple):
    """The centre lines in the `area` that was labelled. Each street has a width."""

    area: shapely.Geometry
    streets: list[tuple[shapely.LineString, float]]
    optional: list[shapely.LineString]


@dataclass
class Scene:
    """Points, and their `Labels`."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    brightness: np.ndarray
    lines: np.ndarray
    area: shapely.Geometry
    streets: list[tuple[shapely.LineString, float]]
    optional: list[shapely.LineString] = field(default_factory=list)


def fold_of(name: str) -> str:
    return next(fold for fold, names in FOLDS.items() if name in names)


def site_labels() -> dict[str, list[dict]]:
    """The labels of sites.json and more_sites.json, by scene."""
    scenes = {}
    for name in ("sites.json", "more_sites.json"):
        for label in json.loads((LIDAR / name).read_text()):
            scenes.setdefault(label["scene"], []).append(label)
    return scenes


def labelled_scenes() -> list[str]:
    return [n for names in FOLDS.values() for n in names if n in NETWORKS or n in site_labels()]


def load_labels(name: str) -> Labels:
    """A scene without a network is labelled about its sites."""
    unit = FEET.get(name, 1.0)
    roles = {role: [] for role in ("bounds", "street", "optional", "rail", "ignore")}
    if name in NETWORKS:
        for feature in json.loads((LIDAR / "networks" / f"{name}.geojson").read_text())["features"]:
            shape = shapely.transform(
                shapely.geometry.shape(feature["geometry"]), lambda p: p * unit
            )
            roles[feature["properties"]["role"]].append((shape, feature["properties"].get("width")))
    ignored = shapely.union_all([shapely.make_valid(shape) for shape, _ in roles["ignore"]])
    drawn = shapely.MultiLineString([line for line, _ in roles["street"]])
    for label in site_labels().get(name, []):
        middle, radius = np.array([label["x"], label["y"]]) * unit, label["radius"]
        roles["bounds"].append((shapely.Point(middle).buffer(radius), None))
        rays = [("street", arm["bearing"], arm.get("width")) for arm in label["arms"]]
        for role, bearing, width in rays + [("optional", b, None) for b in label["optional"]]:
            step = radius * np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))])
            if not drawn.dwithin(shapely.Point(middle + 0.7 * step), 6):
                roles[role].append((shapely.LineString([middle, middle + step]), width))
    return Labels(
        shapely.union_all([shape for shape, _ in roles["bounds"]]).difference(ignored),
        [(shape, width or USUAL_WIDTH) for shape, width in roles["street"]],
        [shape for shape, _ in roles["optional"]],
    )


def load_scene(name: str) -> Scene:
    """The points come ordered by x."""
    unit, columns = FEET.get(name, 1.0), []
    for path in sorted((LIDAR / "scenes" / name).glob("*.la?")):
        tile = laspy.read(path)
        brightness = np.asarray(tile.intensity, np.float32)
        if not brightness.any() and "red" in tile.point_format.dimension_names:
            brightness = sum(np.asarray(tile[c], np.float32) for c in ("red", "green", "blue"))
        kept = ~np.isin(tile.classification, NOISE_CLASSES)
        xyz = [np.asarray(tile[axis]) * unit for axis in "xyz"]
        columns.append([c[kept] for c in (*xyz, brightness, np.asarray(tile.point_source_id))])
    joined = [np.concatenate(parts) for parts in zip(*columns, strict=True)]
    order = np.argsort(joined[0])
    return Scene(*(column[order] for column in joined), *load_labels(name))


@cache
def archive_of(name: str, folder: Path) -> Archive:
    """The scene in a store under `folder`."""
    inputs, store = [LIDAR / "scenes" / name], folder / f"{name}.zarr"
    with open_cluster() as cluster, open_archive(inputs, cluster, store, CRSS.get(name)) as archive:
        return archive


@cache
def street_map_of(
    name: str, folder: Path, held_out: bool, point_filter: PointFilter = STREETS
) -> StreetMap:
    """By the model in `folder` that has not seen the scene's survey, or by the one that ships."""
    archive = archive_of(name, folder)
    weights = folder / f"{fold_of(name)}.npz" if held_out else WEIGHTS
    with open_cluster() as cluster:
        return draw_map(archive, plan_blocks(archive), point_filter, cluster, NoMemory(), weights)
