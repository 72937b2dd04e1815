"""Take out of a traced network what is not street."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from pipeline.analysis.discover.network import Network, Run, plane
from pipeline.analysis.discover.tally import Raster

# Rows of crops and railway sidings lie no more cells apart than this.
_ROW_SPACING = 10
_CLIFF_CENTIMETRES = 250.0
_LONGEST_EYE = 80.0
_SPUR_SUPPORT = 4.5
_SPUR_ASPECT = 3.0


def prune(network: Network, shortest: float, weakest: float) -> None:
    """Remove short or faint dead ends, then separate networks of less evidence than `weakest`."""
    _remove_spurs(network, shortest)
    _close_eyes(network)
    _remove_spurs(network, shortest)
    parts = DisjointSet(range(len(network.places)))
    for vertex, neighbors in enumerate(network.neighbors):
        for neighbor in neighbors:
            parts.merge(vertex, neighbor)
    for part in map(sorted, parts.subsets()):
        if network.support(part) < weakest:
            for vertex in part:
                network.neighbors[vertex] = []


def remove_rows(network: Network) -> None:
    """Remove narrow runs that mostly have a parallel one close on each side."""
    headings = np.ones(len(network.places), complex)
    runs = list(network.runs())
    for run in runs:
        headings[run] = np.exp(1j * np.angle(np.gradient(network.path(run))))
    places = np.array(network.places, complex)
    pairs = KDTree(plane(places)).query_pairs(_ROW_SPACING, output_type="ndarray")
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    offsets = (places[other] - places[own]) / headings[own]
    abreast = (abs(offsets.real) < 2) & (abs((headings[other] / headings[own]).imag) < 0.3)
    hemmed = np.array(network.half_widths) <= 2
    for side in (1, -1):
        hemmed &= np.bincount(own[abreast & (side * offsets.imag > 3)], minlength=len(places)) > 0
    for run in runs:
        if hemmed[run].mean() > 0.4:
            network.remove(run)


def cut_at_cliffs(network: Network, elevation: Raster) -> None:
    """Part a street from the bridge that it passes under. `elevation` is NaN where unknown."""
    for run in list(network.runs()):
        path = network.path(run)
        levels = elevation[path.real.astype(int), path.imag.astype(int)]
        for step in np.flatnonzero(abs(levels[2:] - levels[:-2]) > _CLIFF_CENTIMETRES):
            if run[step + 1] in network.neighbors[run[step]]:
                network.remove(run[step : step + 2])


def _remove_spurs(network: Network, shortest: float) -> None:
    while spurs := _spurs(network, shortest):
        for run in spurs:
            # Removing one spur of a pair makes the other part of a longer run.
            if list(network.runs_from(run[0])) == [run]:
                network.remove(run)


def _close_eyes(network: Network) -> None:
    """Where a midline parts round an island or a pond and soon rejoins, keep the stronger side."""
    strongest: dict[tuple[int, int], float] = {}
    for run in sorted(network.runs(), key=network.support, reverse=True):
        ends, length = (run[0], run[-1]), network.length(run)
        if ends not in strongest:
            strongest[ends] = length
        elif max(length, strongest[ends]) < min(_LONGEST_EYE, 1.5 * min(length, strongest[ends])):
            network.remove(run)


def _spurs(network: Network, shortest: float) -> list[Run]:
    """The dead ends to remove, each from its tip, faintest first."""
    runs = [run for end in network.ends() for run in network.runs_from(end)]
    rated = sorted((network.support(run[:-1]), run) for run in runs)
    return [
        run for support, run in rated if support < _SPUR_SUPPORT or _is_stub(network, run, shortest)
    ]


def _is_stub(network: Network, run: Run, shortest: float) -> bool:
    """Whether a dead end is a driveway or a yard. One that leaves the raster may be longer."""
    if run[0] in network.exits:
        return False
    width = 2 * np.mean([network.half_widths[vertex] for vertex in run[:-1]]) + 1
    return network.length(run) < max(shortest, _SPUR_ASPECT * width)
