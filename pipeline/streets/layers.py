"""The street map over one box, as the tracing reads it."""

from functools import cached_property

import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.inputs.boxes import Box
from pipeline.streets.graph import Edge, Exit
from pipeline.streets.model import MAP_CELL
from pipeline.streets.rasters import STOREY
from pipeline.streets.street_map import HIDDEN, UNSURVEYED, StreetMap, Window

# A street is open if the survey ends within these distances of its end, in metres.
_AHEAD = np.array([[3.0], [6.0], [9.0], [12.0]])


class Layers:
    """Each layer is unpacked when it is first used."""

    def __init__(self, street_map: StreetMap, box: Box) -> None:
        self._map, self.box = street_map, box
        self.street = street_map.window("street", box)
        self.cell = street_map.cell
        self.of_streets = self.cell == MAP_CELL

    @cached_property
    def junction(self) -> Window:
        return self._map.window("junction", self.box)

    @cached_property
    def width(self) -> Window:
        return self._map.window("width", self.box)

    @cached_property
    def elevation(self) -> Window:
        return self._map.window("elevation", self.box)

    @cached_property
    def raised(self) -> Window:
        return self._map.window("raised", self.box)

    @cached_property
    def seen(self) -> Window:
        return self._map.window("seen", self.box)

    @cached_property
    def toned(self) -> Window:
        return self._map.window("toned", self.box)

    def strength(self, edge: Edge) -> float:
        """The mean chance along an edge, but for its ends, which other streets brighten."""
        if "strength" not in edge.measures:
            chances = self.street.at(edge.path)
            inner = chances[2:-2] if len(chances) > 5 else chances
            edge.measures["strength"] = float(inner.sum() / len(inner))
        return edge.measures["strength"]

    def is_void(self, places: Floats) -> Mask:
        """Where nothing returned the pulses, as on water."""
        seen = self.seen.at(places, 0)
        return (seen == UNSURVEYED) | ((seen == HIDDEN) & (self.raised.at(places, 0) < STOREY / 2))

    def is_open(self, leaving: Exit) -> bool:
        """Whether the street that ends here may go on, beyond the survey or the box."""
        name = f"open {leaving.side}"
        if name not in leaving.edge.measures:
            west, south, east, north = self.box
            x, y = place = leaving.path[0]
            leaving.edge.measures[name] = min(
                x - west, y - south, east - x, north - y
            ) < 3 * self.cell or UNSURVEYED in self.seen.at(place - leaving.heading(8) * _AHEAD, 0)
        return bool(leaving.edge.measures[name])
