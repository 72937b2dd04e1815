"""Boxes in plan, and finding which of many touch a window."""

from collections.abc import Sequence

import numpy as np

Box = tuple[float, float, float, float]
"""xmin, ymin, xmax, ymax."""
Extent = tuple[float, float, float, float, float, float]
"""The three minima, then the three maxima."""


class BoxIndex:
    """Boxes sorted from west to east, so that a search tests only a strip of them."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        edges = np.array(boxes, np.float64).reshape(-1, 4)
        self._numbers = np.argsort(edges[:, 0], kind="stable")
        self._edges = edges[self._numbers].T.copy()
        self._reach = np.maximum.accumulate(self._edges[2])

    def touching(self, box: Box) -> list[int]:
        """The numbers of the boxes that touch `box`, in order."""
        strip = slice(
            self._reach.searchsorted(box[0]), self._edges[0].searchsorted(box[2], "right")
        )
        _, south, east, north = self._edges[:, strip]
        touched = (east >= box[0]) & (south <= box[3]) & (north >= box[1])
        return sorted(self._numbers[strip][touched].tolist())


def plan_of(extent: Extent) -> Box:
    return extent[0], extent[1], extent[3], extent[4]


def enclose(boxes: list[Box]) -> Box:
    west, south, east, north = zip(*boxes, strict=True)
    return min(west), min(south), max(east), max(north)


def overlap(a: Box, b: Box, margin: float = 0.0) -> bool:
    return max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) <= margin
