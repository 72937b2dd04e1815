"""How a survey differs from a map that has only lines. Places are in metres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.results import Change
from pipeline.streets.changes import entries
from pipeline.streets.changes.entries import Network
from pipeline.streets.changes.ground import View
from pipeline.streets.changes.pieces import Event, Piece, chain
from pipeline.streets.changes.works import BELIEVED, runs_of
from pipeline.streets.findings import Findings
from pipeline.streets.grids import Raster, blur, dilate, erode
from pipeline.streets.paths import normals, resample
from pipeline.streets.street_map import BLOCK_SIZE, Square, StreetMap

_STEP = 2.0
# Two lines are the same street within this many metres, or within half its width and 2 m.
_SAME_LINE = 6.0
# A map's shift as a whole is fitted to the streets that lie within this many metres of a link.
_SHIFT_REACH, _SHIFT_ROUNDS, _SHIFT_PLACES = 8.0, 6, 20_000
# The map is taken to cover the ground this far beyond its outermost streets.
_BEYOND_MAP = 200.0
# Pieces that run on from one another across this gap, as at a crossing, are one street.
_CROSSING = 22.0
# An entry needs this many metres of street, each counted by how sure the survey is of it. The
# model's errors go on along a street, so more than the second length is no more evidence.
_LEAST_EVIDENCE, _LONG = 15.0, 60.0
# Drives and tracks, which maps leave out, have less than this share of mapped streets' chance.
_AS_CLEAR = 0.8
_SHORTEST_UNSEEN = 30.0


@dataclass(frozen=True)
class MapComparison:
    """`shift` is what was added to the map's places, east and north.

    `unseen` are the map's streets that the survey covers but cannot see, each as its identifier
    and place in the result's CRS. `beyond` is the length of the links that lie outside the map.
    """

    changes: list[Change]
    shift: tuple[float, float]
    unseen: list[tuple[str, float, float]]
    beyond: float


class _Readings(NamedTuple):
    """At each of some places: the street map's best chance nearby, what the survey saw, and
    the tone, on a scale where that of the streets about is 1."""

    chance: Floats
    surveyed: Floats
    in_view: Floats
    paving: Floats


def compare_lines(
    lines: NDArray[Any],
    ids: Sequence[str],
    after: Findings,
    unit_m: float,
    area: shapely.Geometry | None = None,
) -> MapComparison:
    """The streets that only the map has, that only the survey has, and that lie elsewhere."""
    network = Network(after.sites, after.links, unit_m)
    paths, names = _within_survey(lines, ids, after.street_map, area)
    shift = _fit_shift(paths, network)
    paths = [path + shift for path in paths]
    drawn = shapely.STRtree(shapely.transform(lines, lambda places: places + shift))
    extent = shapely.geometrycollections(lines).convex_hull.buffer(_BEYOND_MAP)
    asked = extent if area is None else extent & area
    shapely.prepare(asked)
    readings = _read(after.street_map, paths)
    pieces = list(_only_in_map(paths, names, readings, network))
    pieces += _only_in_survey(network, drawn, asked, after.street_map)

    events = [event for kind in ("vanished", "appeared") for event in _streets(pieces, kind)]
    changes = []
    for event, moved in entries.pair_moves([e for e in events if _excess(e) >= 0.5]):
        if (excess := _excess(event) + (_excess(moved) if moved else 0)) >= 1:
            fields = {"map_ids": event.ids, "confidence": entries.confidence_of(excess)}
            kind = "moved" if moved else event.kind
            changes.append(entries.street_entry(moved or event, kind, network, **fields))
    unseen = []
    for event in _streets(pieces, "hidden"):
        if event.lines.length >= _SHORTEST_UNSEEN:
            place = network.place(event.path.interpolate(0.5, normalized=True))
            unseen.append((event.ids[0], place["x"], place["y"]))
    return MapComparison(
        changes=sorted(changes, key=lambda change: -(change.confidence or 0)),
        shift=(round(float(shift[0]), 2) + 0.0, round(float(shift[1]), 2) + 0.0),
        unseen=unseen,
        beyond=float(shapely.length(shapely.difference(network.lines.geometries, extent)).sum()),
    )


def _excess(event: Event) -> float:
    return min(event.lines.length, _LONG) * event.mean("score") / _LEAST_EVIDENCE


def _within_survey(
    lines: NDArray[Any],
    ids: Sequence[str],
    street_map: StreetMap,
    area: shapely.Geometry | None,
) -> tuple[list[Floats], list[str]]:
    """The parts of the lines over the survey's blocks, evenly divided, and their identifiers."""
    ground = shapely.union_all([shapely.box(*block.box()) for block in street_map.blocks])
    ground = ground if area is None else ground & area
    near = np.sort(shapely.STRtree(lines).query(ground, "intersects"))
    # Unlike an intersection, a line that is left whole is not cut where it crosses itself.
    shapely.prepare(ground)
    inside = [lines[i] if ground.covers(lines[i]) else lines[i] & ground for i in near]
    parts, owners = shapely.get_parts(np.array(inside, object), return_index=True)
    kept = shapely.length(parts) > _STEP
    paths = [resample(shapely.get_coordinates(part), _STEP) for part in parts[kept]]
    return paths, [ids[near[owner]] for owner in owners[kept]]


def _fit_shift(paths: Sequence[Floats], network: Network) -> Floats:
    """The one shift that lays the map best on the links, by iterated closest points."""
    shift = np.zeros(2)
    if not paths or not network.links:
        return shift
    step = sum(map(len, paths)) // _SHIFT_PLACES + 2
    places, sides = np.vstack(paths)[::step], np.vstack([normals(path) for path in paths])[::step]
    for _ in range(_SHIFT_ROUNDS):
        points = shapely.points(places + shift)
        rows, links = network.lines.query_nearest(points, _SHIFT_REACH, all_matches=False)
        joins = shapely.shortest_line(points[rows], network.lines.geometries[links])
        steps = np.diff(shapely.get_coordinates(joins), axis=0)[::2]
        # Only the distance across a street says where it is. Least absolute, by reweighting.
        across = (steps * sides[rows]).sum(axis=1)
        weighted = sides[rows].T / np.maximum(abs(across), 1)
        # A shift must be borne out by 100 m of street in its direction, or one street would set it.
        prior = 100 / (step * _STEP) / _SHIFT_REACH
        normal = weighted @ sides[rows] + prior * np.eye(2)
        shift += np.linalg.solve(normal, weighted @ across - prior * shift)
    return shift


def _read(street_map: StreetMap, paths: Sequence[Floats]) -> list[_Readings]:
    if not paths:
        return []
    places = np.vstack(paths)
    values = np.zeros((len(_Readings._fields), len(places)))
    blocks, owners = np.unique(places // BLOCK_SIZE, axis=0, return_inverse=True)
    members = np.split(np.argsort(owners.ravel()), np.cumsum(np.bincount(owners.ravel()))[:-1])
    for (column, row), rows in zip(blocks.astype(int).tolist(), members, strict=True):
        if (block := Square(column, row)) in street_map.blocks:
            view = View(street_map, block.box(16))
            layers = (
                dilate(view.street.values, 1),
                erode(view.surveyed.astype(np.float32), 3),
                blur(np.maximum(view.bare, view.roofed), 1.5),
                _as_paved(view),
            )
            for found, layer in zip(values, layers, strict=True):
                found[rows] = view.street._replace(values=layer).at(places[rows])
    stops = np.cumsum([len(path) for path in paths])[:-1]
    return [_Readings(*part) for part in np.split(values, stops, axis=1)]


def _as_paved(view: View) -> Raster:
    weights = view.street.values**2 * view.bare
    usual = float((view.tone * weights).sum() / (weights.sum() + 1))
    scale = np.float32(np.copysign(max(abs(usual), 0.3), usual))
    return np.divide(view.tone * view.bare * view.toned, scale)


def _only_in_map(
    paths: Sequence[Floats], ids: Sequence[str], readings: Sequence[_Readings], network: Network
) -> Iterator[Piece]:
    reaches = np.array([_reach(link.width) for link in network.links])
    for path, name, reading in zip(paths, ids, readings, strict=True):
        points = shapely.points(path)
        rows, links = network.lines.query(points, "dwithin", reaches.max(initial=0))
        gaps = shapely.distance(points[rows], network.lines.geometries[links])
        is_alone = reading.surveyed > 0.99
        is_alone[rows[gaps <= reaches[links]]] = False
        for start, stop in runs_of(is_alone):
            if stop - start > 1:
                chance, _, in_view, paving = (values[start:stop] for values in reading)
                is_seen = in_view.mean() > 0.4
                absence = (1 - chance / BELIEVED).clip(-1) * np.minimum(in_view / 0.6, 1)
                yield Piece(
                    kind="vanished" if is_seen else "hidden",
                    path=path[start:stop],
                    # The model misses some streets whose tone still shows.
                    score=float(absence.mean() - np.clip(paving.mean(), 0, 1)),
                    ids=(name,),
                )


def _only_in_survey(
    network: Network, drawn: shapely.STRtree, extent: shapely.Geometry, street_map: StreetMap
) -> Iterator[Piece]:
    paths = [resample(shapely.get_coordinates(line), _STEP) for line in network.lines.geometries]
    chances = [reading.chance for reading in _read(street_map, paths)]
    alone = []
    for link, path in zip(network.links, paths, strict=True):
        alone.append(np.ones(len(path), bool))
        alone[-1][drawn.query(shapely.points(path), "dwithin", _reach(link.width))[0]] = False
    mapped = [chance[~is_alone] for chance, is_alone in zip(chances, alone, strict=True)]
    usual = np.median(np.concatenate([[1 - BELIEVED], *mapped]))
    for path, chance, is_alone in zip(paths, chances, alone, strict=True):
        presence = ((chance / usual - _AS_CLEAR) / (1 - _AS_CLEAR)).clip(-1, 1)
        for start, stop in runs_of(is_alone & shapely.contains_xy(extent, *path.T)):
            if stop - start > 1:
                score = float(presence[start:stop].mean())
                yield Piece(kind="appeared", path=path[start:stop], score=score)


def _reach(width: float | None) -> float:
    return max(_SAME_LINE, (width or 0) / 2 + 2)


def _streets(pieces: Sequence[Piece], kind: str) -> list[Event]:
    chosen = [piece for piece in pieces if piece.kind == kind]
    courses = chain([piece.path for piece in chosen], _CROSSING)
    return [Event([chosen[i] for i, _ in course]) for course in courses]
