"""A network of midlines. Places are complex numbers, in cells."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Path = NDArray[np.complex128]
Run = list[int]


def plane(places: Path) -> NDArray[np.float64]:
    """Places as rows of x and y."""
    return np.column_stack([places.real, places.imag])


@dataclass
class Network:
    """Vertices about a step apart, each with its evidence, its half width and its neighbors."""

    places: list[complex] = field(default_factory=list)
    evidence: list[float] = field(default_factory=list)
    half_widths: list[int] = field(default_factory=list)
    neighbors: list[list[int]] = field(default_factory=list)
    # The ends that run off the raster.
    exits: set[int] = field(default_factory=set)

    def add(self, path: Path, evidence: list[float], half_widths: list[int]) -> Run:
        """Add a midline, and give its vertices."""
        run = list(range(len(self.places), len(self.places) + len(path)))
        self.places += path.tolist()
        self.evidence += evidence
        self.half_widths += half_widths
        self.neighbors += [[] for _ in run]
        for a, b in pairwise(run):
            self.join(a, b)
        return run

    def join(self, a: int, b: int) -> None:
        if a != b and b not in self.neighbors[a]:
            self.neighbors[a].append(b)
            self.neighbors[b].append(a)

    def remove(self, run: Run) -> None:
        for a, b in pairwise(run):
            self.neighbors[a].remove(b)
            self.neighbors[b].remove(a)

    def runs_from(self, start: int) -> Iterator[Run]:
        """For each way out of `start`, the vertices from it to the next fork or end."""
        for first in self.neighbors[start]:
            run = [start, first]
            while len(self.neighbors[run[-1]]) == 2 and run[-1] != start:
                a, b = self.neighbors[run[-1]]
                run.append(b if a == run[-2] else a)
            yield run

    def runs(self) -> Iterator[Run]:
        """Each run between forks or ends, once."""
        for vertex, neighbors in enumerate(self.neighbors):
            if len(neighbors) != 2:
                yield from (run for run in self.runs_from(vertex) if run <= run[::-1])

    def around(self, vertex: int, steps: int) -> Run:
        """The vertices within `steps` of a vertex."""
        reached = {vertex}
        for _ in range(steps):
            reached.update([other for near in reached for other in self.neighbors[near]])
        return sorted(reached)

    def ends(self) -> list[int]:
        return [vertex for vertex, neighbors in enumerate(self.neighbors) if len(neighbors) == 1]

    def forks(self) -> list[int]:
        return [vertex for vertex, neighbors in enumerate(self.neighbors) if len(neighbors) > 2]

    def path(self, run: Run) -> Path:
        return np.array([self.places[vertex] for vertex in run], np.complex128)

    def length(self, run: Run) -> float:
        return float(np.abs(np.diff(self.path(run))).sum())

    def support(self, run: Run) -> float:
        return sum(self.evidence[vertex] for vertex in run)
