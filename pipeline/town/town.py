"""A whole town: its truth, its points and its LAZ tiles."""

from dataclasses import dataclass
from itertools import product
from math import ceil
from pathlib import Path

import laspy
import numpy as np
import pyproj
from numpy.typing import NDArray

from pipeline.town.furnish import Shape, furnish
from pipeline.town.plan import Junction, Street, find_junctions, plan_streets
from pipeline.town.survey import PATCH, survey_patch

CRS = "EPSG:2154"
ORIGIN = complex(650_000, 6_700_000)


@dataclass(frozen=True)
class Town:
    """A square town, `size` metres wide.

    `places` holds every end of a street, dead ends and bends included. The paths of `streets` and
    the `shapes` are relative to the south-west corner; all else is in map coordinates.
    """

    seed: int
    size: float
    density: float
    hard: bool
    streets: list[Street]
    places: list[Junction]
    shapes: list[Shape]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return ORIGIN.real, ORIGIN.imag, ORIGIN.real + self.size, ORIGIN.imag + self.size

    @property
    def junctions(self) -> list[Junction]:
        """The places with three arms or more."""
        return [place for place in self.places if len(place.arms) >= 3]

    @property
    def links(self) -> list[tuple[str, str]]:
        """The pairs of junctions that a street joins, through bends but no other junction."""
        bends = {place.id for place in self.places if len(place.arms) == 2}
        pairs = [{street.source, street.target} for street in self.streets]
        for bend in sorted(bends):
            joined = set().union(*(pair for pair in pairs if bend in pair)) - {bend}
            pairs = [pair for pair in pairs if bend not in pair] + [joined]
        names = {junction.id for junction in self.junctions}
        return sorted((min(pair), max(pair)) for pair in pairs if len(pair & names) == 2)

    def points(self, xmin: float, ymin: float, xmax: float, ymax: float) -> NDArray[np.void]:
        """The returns in a window, as records whose fields are named as in LAS.

        A return is the same whatever the window, and lies on a centimetre grid.
        """
        centers = np.array([shape.center for shape in self.shapes])
        reaches = np.array([shape.reach for shape in self.shapes])
        columns, rows = (
            range(max(0, int((low - start) // PATCH)), ceil(min(high - start, self.size) / PATCH))
            for low, high, start in ((xmin, xmax, ORIGIN.real), (ymin, ymax, ORIGIN.imag))
        )
        patches = []
        for column, row in product(columns, rows):
            corner = complex(column, row) * PATCH
            near = np.abs(centers - corner - (1 + 1j) * PATCH / 2) < reaches + PATCH * 0.71
            shapes = [self.shapes[index] for index in np.flatnonzero(near)]
            rng = np.random.default_rng([self.seed, column, row, 1])
            patches.append(survey_patch(rng, corner, shapes, self.density, self.hard))
        points = np.concatenate(patches)
        x = points["x"] = np.floor(points["x"] * 100) / 100 + ORIGIN.real
        y = points["y"] = np.floor(points["y"] * 100) / 100 + ORIGIN.imag
        xmax, ymax = min(xmax, self.bounds[2]), min(ymax, self.bounds[3])
        return points[(x >= xmin) & (x < xmax) & (y >= ymin) & (y < ymax)]

    def write(self, folder: Path, tile_size: float) -> None:
        """Write `tile_<column>_<row>.laz` files into `folder`, replacing any of the same name."""
        folder.mkdir(parents=True, exist_ok=True)
        for column, row in product(range(ceil(self.size / tile_size)), repeat=2):
            x, y = ORIGIN.real + column * tile_size, ORIGIN.imag + row * tile_size
            points = self.points(x, y, x + tile_size, y + tile_size)
            _write_tile(folder / f"tile_{column}_{row}.laz", points)


def make_town(seed: int = 0, size: float = 300, density: float = 8, hard: bool = False) -> Town:
    """Plan a town of `size` metres, to be surveyed at `density` points a square metre.

    A `hard` town adds curved streets, rows of parked cars, trees over the streets, overlapping
    flight lines of differing intensity, hills, car parks, dark fields, fences and L-shaped houses.
    """
    rng = np.random.default_rng(seed)
    streets = plan_streets(rng, size, curved=hard)
    places = find_junctions(streets, size, ORIGIN)
    return Town(seed, size, density, hard, streets, places, furnish(rng, streets, size, hard))


def write_town(
    folder: Path | str,
    seed: int = 0,
    size: float = 300,
    density: float = 8,
    tile_size: float = 150,
    hard: bool = False,
) -> Town:
    """Write the town of `make_town` as LAZ tiles, and return it."""
    town = make_town(seed, size, density, hard)
    town.write(Path(folder), tile_size)
    return town


def _write_tile(path: Path, points: NDArray[np.void]) -> None:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.01), np.array([ORIGIN.real, ORIGIN.imag, 0])
    header.add_crs(pyproj.CRS(CRS))
    tile = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    for name in points.dtype.names or ():
        setattr(tile, name, np.ascontiguousarray(points[name]))
    tile.write(path, laz_backend=laspy.LazBackend.Lazrs)
