"""Pieces of street that differ, and the events that they add up to. Places are in metres."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from mcda.arrays import Floats

# A street runs on from another if it bends by less than this, over this many metres of each.
_ONWARD, _HEADING_REACH = np.cos(np.radians(40)), 10.0


@dataclass(frozen=True, kw_only=True)
class Piece:
    """`score` is 1 where the evidence is just enough. `doubt`, from 0 to 1, is how far the model
    agrees, and `is_joined` whether it finds a street nearby. `ids` name the lines it is part of.
    """

    kind: str
    path: Floats
    score: float
    doubt: float = 1.0
    is_joined: bool = True
    ids: tuple[str, ...] = ()

    @cached_property
    def line(self) -> shapely.LineString:
        return shapely.LineString(self.path)


@dataclass(frozen=True)
class Event:
    """Pieces of one kind that belong together."""

    pieces: Sequence[Piece]

    @property
    def kind(self) -> str:
        return self.pieces[0].kind

    @property
    def ids(self) -> tuple[str, ...]:
        """Those with the greatest share in it first."""
        shares: dict[str, float] = defaultdict(float)
        for piece in self.pieces:
            for name in piece.ids:
                shares[name] += piece.line.length
        return tuple(sorted(shares, key=lambda name: (-shares[name], name)))

    @cached_property
    def lines(self) -> shapely.MultiLineString:
        return shapely.MultiLineString([piece.line for piece in self.pieces])

    @cached_property
    def path(self) -> shapely.LineString:
        """Its longest course."""
        courses = chain([piece.path for piece in self.pieces], gap=30.0)
        lines = [
            shapely.LineString(np.vstack([self.pieces[i].path[::step] for i, step in course]))
            for course in courses
        ]
        return max(lines, key=lambda line: line.length)

    def mean(self, measure: str) -> float:
        lengths = [piece.line.length + 1e-9 for piece in self.pieces]
        return float(np.average([getattr(p, measure) for p in self.pieces], weights=lengths))


def group(shapes: Sequence[Any], gap: float) -> list[list[int]]:
    """The indices of shapes that are joined by gaps of at most `gap`."""
    leaders = list(range(len(shapes)))

    def leader(i: int) -> int:
        while leaders[i] != i:
            leaders[i] = leaders[leaders[i]]
            i = leaders[i]
        return i

    if shapes:
        for a, b in shapely.STRtree(shapes).query(shapes, "dwithin", gap).T.tolist():
            first, second = sorted((leader(a), leader(b)))
            leaders[second] = first
    groups = defaultdict(list)
    for i in range(len(shapes)):
        groups[leader(i)].append(i)
    return list(groups.values())


def chain(paths: Sequence[Floats], gap: float) -> list[list[tuple[int, int]]]:
    """Paths that run on from one another, each as its index and 1, or -1 if it is reversed."""
    if not paths:
        return []
    lines = np.repeat([shapely.LineString(path) for path in paths], 2)
    ends = np.array([path[side] for path in paths for side in (0, -1)])
    inward = np.resize([_HEADING_REACH, -_HEADING_REACH], len(ends))
    outward = ends - shapely.get_coordinates(shapely.line_interpolate_point(lines, inward))
    outward /= np.hypot(*outward.T)[:, None] + 1e-9
    points = shapely.points(ends)
    a, b = shapely.STRtree(points).query(points, "dwithin", gap)
    steps = ends[b] - ends[a]
    gaps, cosines = np.hypot(*steps.T), -(outward[a] * outward[b]).sum(axis=1)
    # Across a gap, each end must point at the other.
    facing = np.minimum((steps * outward[a]).sum(axis=1), -(steps * outward[b]).sum(axis=1))
    fits = (a // 2 < b // 2) & (cosines > _ONWARD) & (facing > _ONWARD * gaps - 4)
    partners: dict[int, int] = {}
    for k in np.flatnonzero(fits)[np.argsort((gaps + gap * (1 - cosines))[fits], kind="stable")]:
        if a[k] not in partners and b[k] not in partners:
            partners[int(a[k])], partners[int(b[k])] = int(b[k]), int(a[k])
    courses, taken = [], set()
    for end in sorted(range(len(ends)), key=partners.__contains__):
        course = []
        while end // 2 not in taken:
            taken.add(end // 2)
            course.append((end // 2, -1 if end % 2 else 1))
            end = partners.get(end ^ 1, end)
        if course:
            courses.append(course)
    return courses
