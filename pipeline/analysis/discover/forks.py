"""The places where midlines meet, and the midlines that leave them as a street would."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pipeline.analysis.discover.network import Network, Run
from pipeline.analysis.discover.tally import Raster

# Vertices of a midline that are judged, and those that give its bearing.
_JUDGED, _SIGHTED = 12, 7
_ONE_JUNCTION = 9.0
_SHARPEST_FORK = 0.45
_WORST_VERTICES = 2
_LEAST_LIKENESS = 0.2
_STRAIGHTNESS = 0.7
_LEAST_ARM_SUPPORT = 0.0


class Fork(NamedTuple):
    """A meeting place, and a step from it along each arm, in cells."""

    place: complex
    leads: list[complex]


def find_forks(network: Network, likeness: Raster) -> list[Fork]:
    """The places that three sound midlines or more leave in distinct directions."""
    forks = (_fork(network, group, likeness) for group in _groups(network))
    return [fork for fork in forks if len(fork.leads) > 2]


def _groups(network: Network) -> list[Run]:
    """Gather forks so close that they are one junction, as where two side streets make a cross."""
    groups = DisjointSet(network.forks())
    joins = [run for run in network.runs() if run[0] in groups and run[-1] in groups]
    for length, run in sorted((network.length(run), run) for run in joins):
        places = network.path([*groups.subset(run[0]), *groups.subset(run[-1])])
        if length < 2 * _ONE_JUNCTION and np.abs(places[:, None] - places).max() <= _ONE_JUNCTION:
            groups.merge(run[0], run[-1])
    return sorted(map(sorted, groups.subsets()))


def _fork(network: Network, group: Run, likeness: Raster) -> Fork:
    place = complex(network.path(group).mean())
    ways = [
        _carried_on(network, run)
        for vertex in group
        for run in network.runs_from(vertex)
        if run[-1] not in group or len(run) > 2 * _JUDGED
    ]
    leads: list[complex] = []
    for way in sorted(ways, key=network.support, reverse=True):
        lead = network.places[way[:_SIGHTED][-1]] - place
        is_new = lead and all(abs(np.angle(lead / other)) > _SHARPEST_FORK for other in leads)
        if is_new and _is_sound(network, way, likeness):
            leads.append(lead)
    return Fork(place, leads)


def _carried_on(network: Network, run: Run) -> Run:
    """The start of a run; a short one goes on through the next fork, as straight as it can."""
    while len(run) <= _JUDGED:
        heading = network.places[run[-1]] - network.places[run[0]]
        turns = [
            (
                abs(
                    np.angle((network.places[on[:_SIGHTED][-1]] - network.places[on[0]]) / heading)
                ),
                on,
            )
            for on in network.runs_from(run[-1])
            if on[1] not in run
        ]
        if not turns or min(turns)[0] > np.pi / 3:
            break
        run = run + min(turns)[1][1:]
    return run[: _JUDGED + 1]


def _is_sound(network: Network, way: Run, likeness: Raster) -> bool:
    """Whether a way is unbroken, fairly straight and, unless it is a mere crossing, a corridor."""
    path = network.path(way)
    values = likeness[path.real.astype(int), path.imag.astype(int)]
    is_crossing = len(way) <= _JUDGED and len(network.neighbors[way[-1]]) > 2
    return bool(
        np.sort(values)[:_WORST_VERTICES].mean() > _LEAST_LIKENESS
        and abs(path[-1] - path[0]) > _STRAIGHTNESS * network.length(way)
        and (is_crossing or network.support(way[1:]) > _LEAST_ARM_SUPPORT)
    )
