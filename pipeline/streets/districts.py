"""The network of one district: its sites, and the stretches of street that lie in it."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box
from pipeline.inputs.site_list import DEFAULT_RADIUS
from pipeline.results import PARTIAL
from pipeline.streets.arms import Figure, measure_arms
from pipeline.streets.graph import Edge, Exit, Node
from pipeline.streets.junctions import ROUNDABOUT, Measured, describe_site
from pipeline.streets.layers import Layers
from pipeline.streets.network import trace
from pipeline.streets.paths import distances_along
from pipeline.streets.street_map import BLOCK_SIZE, Square, StreetMap
from pipeline.streets.stretches import Stretch, describe_stretch

_BLOCKS_A_SIDE = 2
# The network is traced this many metres beyond a district, so that neighbours agree on its border.
_MARGIN = 112.0
# A link runs straight from its site for at least this many metres.
_STRAIGHTENED = 3.0


class District(Struct, frozen=True, order=True, array_like=True):
    """A square of blocks, fixed on the map."""

    column: int
    row: int

    def box(self, margin: float = _MARGIN) -> Box:
        side = _BLOCKS_A_SIDE * BLOCK_SIZE
        west, south = self.column * side, self.row * side
        return west - margin, south - margin, west + side + margin, south + side + margin

    def holds(self, places: Floats) -> np.ndarray:
        return (places // (_BLOCKS_A_SIDE * BLOCK_SIZE) == (self.column, self.row)).all(axis=-1)


class Traced(Struct, frozen=True):
    """The sites have no names yet. The stretches' ends are their indices here."""

    sites: list[Measured]
    stretches: list[Stretch]


def district_at(x: float, y: float) -> District:
    return District(*(int(value // (_BLOCKS_A_SIDE * BLOCK_SIZE)) for value in (x, y)))


def districts_of(blocks: Iterable[Square]) -> list[District]:
    return sorted({District(b.column // _BLOCKS_A_SIDE, b.row // _BLOCKS_A_SIDE) for b in blocks})


def trace_district(street_map: StreetMap, district: District, unit_m: float) -> Traced:
    layers = Layers(street_map, district.box())
    graph = trace(layers)
    if not layers.of_streets:
        for edge in graph:
            # A plain building has no wings.
            if len(edge.loose_ends) == 2 and layers.width.at(edge.path).max() > 3:
                graph.remove(edge)
    nodes = [node for node in graph.nodes if district.holds(node.place)]
    figures = [measure_arms(node, DEFAULT_RADIUS, layers) for node in nodes]
    sites = [
        _site(node, figure, layers, unit_m) for node, figure in zip(nodes, figures, strict=True)
    ]
    ends = {
        leaving: (number, arm, figure.center)
        for number, figure in enumerate(figures)
        for arm, leaving in enumerate(figure.exits)
        if leaving
    }
    return Traced(sites, [s for edge in graph for s in _stretches(edge, district, ends, layers)])


def _site(node: Node, figure: Figure, layers: Layers, unit_m: float) -> Measured:
    site = describe_site("", figure.center, DEFAULT_RADIUS, figure.arms, layers, unit_m)
    if node.ring:
        site = replace(site, kind=ROUNDABOUT)
    elif len(node.exits) == 1 and layers.is_open(node.exits[0]):
        site = replace(
            site, kind=PARTIAL, status=PARTIAL, note="The street leaves the survey here."
        )
    return Measured(site, figure.profile.round(1).tolist())


def _stretches(
    edge: Edge, district: District, ends: dict[Exit, tuple[int, int, Floats]], layers: Layers
) -> Iterator[Stretch]:
    """A segment belongs to the district of its middle, and the first and last to their nodes'."""
    path = edge.path.copy() if len(edge.path) > 2 else np.linspace(edge.path[0], edge.path[1], 3)
    is_own = district.holds((path[1:] + path[:-1]) / 2)
    first, last = ends.get(Exit(edge, 0)), ends.get(Exit(edge, 1))
    is_own[0], is_own[-1] = first is not None, last is not None
    if first:
        _move_start(path, first[2])
    if last:
        _move_start(path[::-1], last[2])
    for start, stop in np.flatnonzero(np.diff(is_own, prepend=False, append=False)).reshape(-1, 2):
        source = first[:2] if first and start == 0 else None
        target = last[:2] if last and stop == len(is_own) else None
        yield describe_stretch(edge, path[start : stop + 1], source, target, layers)


def _move_start(path: Floats, place: Floats) -> None:
    """Put the nearest vertices on a straight line from `place`, or the path would zigzag."""
    reach = 2 * np.hypot(*(place - path[0])) + _STRAIGHTENED
    kept = int(np.clip(distances_along(path).searchsorted(reach), 1, max(len(path) // 2, 1)))
    path[: kept + 1] = np.linspace(place, path[kept], kept + 1)
