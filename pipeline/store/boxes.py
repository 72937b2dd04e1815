"""Finding which of many boxes touch a window."""

from collections.abc import Sequence

import numpy as np

from pipeline.store.manifest import Box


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
