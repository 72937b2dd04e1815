"""Trace corridors, strongest first, into a network of midlines."""

import numpy as np
from scipy import ndimage

from pipeline.analysis.discover.corridors import Corridors
from pipeline.analysis.discover.follow import FREE, LEFT, MAX_STEPS, MET, STEP, follow
from pipeline.analysis.discover.network import Network, Path, Run

_SEED_EVIDENCE = 0.12
_EXIT_REWARD = 2.0
_MEETING_REWARD = 2.0
_LEAST_SUPPORT = 4.0
_GAP_REWARD = 12.0
_TURN_COST = 0.22
_PATIENCE = 4.0
_BEND_MEMORY = 0.65
_CLAIM_RIM = 3


def trace_network(corridors: Corridors) -> Network:
    """Follow every corridor both ways from its strongest cell, until it fades or meets another."""
    strength = corridors.evidence.max(axis=0)
    peaks = (strength == ndimage.maximum_filter(strength, 3)) & (strength > _SEED_EVIDENCE)
    tracer = _Tracer(corridors)
    for i, j in np.argwhere(peaks)[np.argsort(-strength[peaks], kind="stable")].tolist():
        tracer.trace(i, j)
    tracer.close_gaps()
    return tracer.network


class _Tracer:
    """Each midline claims the cells of its street, by the number of the nearest vertex."""

    def __init__(self, corridors: Corridors) -> None:
        self.network = Network()
        self._corridors = corridors
        self._axes, *shape = corridors.evidence.shape
        self._claims = np.full(shape, FREE, np.int32)
        self._tried = np.zeros(shape, bool)
        self._visits = np.zeros(shape, np.int64)
        self._clock = 0
        self._tips: list[Run] = []

    def trace(self, i: int, j: int) -> None:
        if self._tried[i, j] or self._claims[i, j] != FREE:
            return
        axis = int(self._corridors.evidence[:, i, j].argmax())
        seed = complex(i + 0.5, j + 0.5)
        back, first = self._follow(seed, axis + self._axes)
        forth, last = self._follow(seed, axis)
        path = np.concatenate([back[:0:-1], forth])
        for place in path.tolist():
            self._tried[_about(place, 1)] = True
        if len(path) < 3:
            return
        evidence, half_widths = self._measure(path)
        if LEFT in (first, last):
            evidence[0 if first == LEFT else -1] += _EXIT_REWARD
        if sum(evidence) + _MEETING_REWARD * (first == last == MET) < _LEAST_SUPPORT:
            return
        stroke = self.network.add(path, evidence, half_widths)
        for ending, run in ((first, stroke[::-1]), (last, stroke)):
            if ending == MET:
                run = self._attach(run)
            if ending == LEFT:
                self.network.exits.add(run[-1])
            else:
                self._tips.append(run)
        self._claim(stroke)

    def close_gaps(self) -> None:
        """Let each midline that stops, or stops at a corner, reach for one a little way ahead."""
        for run in self._tips:
            ways = list(self.network.runs_from(run[-1]))
            stubs = [w for w in ways if len(w) < 6 and len(self.network.neighbors[w[-1]]) == 1]
            if len(ways) - len(stubs) < 3:
                self._extend(run, self.network.around(run[-1], 12))

    def _extend(self, run: Run, own: Run) -> None:
        end = self.network.places[run[-1]]
        heading = round(np.angle(self._heading(run)) * self._axes / np.pi)
        claims = self._claims[_about(end, 24)]
        before = claims.copy()
        claims[np.isin(claims, own)] = FREE
        path, ending = self._follow(end, heading, _GAP_REWARD / 4)
        added: Run = []
        if ending == MET and len(path) < 12:
            if len(path) > 1:
                evidence, half_widths = self._measure(path)
                added = self.network.add(path[1:], evidence[1:], half_widths[1:])
                self.network.join(run[-1], added[0])
            self._attach(run + added)
        claims[...] = before
        self._claim(added)

    def _follow(self, start: complex, heading: int, reward: float = 0) -> tuple[Path, int]:
        path = np.empty(MAX_STEPS, np.complex128)
        self._clock += MAX_STEPS
        evidence = self._corridors.evidence
        steps, ending = follow(
            evidence,
            self._claims,
            self._visits,
            self._clock,
            start,
            heading,
            _TURN_COST,
            _PATIENCE,
            reward or _MEETING_REWARD,
            _EXIT_REWARD,
            _BEND_MEMORY,
            path,
        )
        return path[: steps + 1], ending

    def _measure(self, path: Path) -> tuple[list[float], list[int]]:
        axes = np.rint(np.angle(np.gradient(path)) * self._axes / np.pi).astype(int) % self._axes
        states = axes, path.real.astype(int), path.imag.astype(int)
        half_widths = ndimage.median_filter(self._corridors.half_width[states], 9, mode="mirror")
        return (STEP * self._corridors.evidence[states]).tolist(), half_widths.tolist()

    def _heading(self, run: Run) -> complex:
        chord = self.network.places[run[-1]] - self.network.places[run[max(len(run) - 6, 0)]]
        return chord / abs(chord)

    def _attach(self, run: Run) -> Run:
        """Join the end of `run` to the vertex of another midline that it points at."""
        end = self.network.places[run[-1]]
        near = sorted(set(self._claims[_about(end, 6)].ravel().tolist()) - {FREE, *run})
        if not near:
            return run
        offsets = (self.network.path(near) - end) / self._heading(run)
        target = near[np.argmin(abs(offsets) + 1.5 * abs(offsets.imag))]
        goal = self.network.places[target]
        between = np.linspace(end, goal, max(round(abs(goal - end) / STEP), 1) + 1)[1:-1]
        count, half_width = len(between), self.network.half_widths[run[-1]]
        joint = [
            run[-1],
            *self.network.add(between.astype(complex), [0.0] * count, [half_width] * count),
            target,
        ]
        self.network.join(*joint[:2])
        self.network.join(*joint[-2:])
        return run + joint[1:]

    def _claim(self, stroke: Run) -> None:
        for vertex in stroke:
            place, reach = (
                self.network.places[vertex],
                self.network.half_widths[vertex] + _CLAIM_RIM,
            )
            box = _about(place, reach)
            claims = self._claims[box]
            east = np.arange(claims.shape[0])[:, None] + (box[0].start + 0.5 - place.real)
            north = np.arange(claims.shape[1]) + (box[1].start + 0.5 - place.imag)
            claims[(east**2 + north**2 <= reach**2) & (claims == FREE)] = vertex
            self._claims[_about(place, 0)] = vertex


def _about(place: complex, reach: int) -> tuple[slice, slice]:
    i, j = int(place.real), int(place.imag)
    return slice(max(i - reach, 0), i + reach + 1), slice(max(j - reach, 0), j + reach + 1)
