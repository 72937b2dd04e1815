"""The stored tiles as one survey, in one CRS."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from msgspec import Struct
lazy import pyproj
lazy import shapely

from mcda.arrays import Floats
from pipeline.errors import InputError
from pipeline.filters import NOISE_CLASSES, PointFilter
from pipeline.inputs.boxes import Box, BoxIndex, enclose
from pipeline.inputs.points import LidarPoints
from pipeline.inputs.reprojection import reproject
from pipeline.results import Skipped
from pipeline.store.frame import Placement, Tile, box_between
from pipeline.store.plan import Plan
lazy from pipeline.store.windows import blocks_of, read_pieces

# A dataclass looks its annotations up, which would import shapely. An alias is left alone.
type Area = shapely.Geometry | None
# A tile whose bounds span more blocks than this may be a diagonal strip, or have a stray point.
_MAX_ASSUMED_BLOCKS = 9


class Gap(Struct, frozen=True):
    """A skipped file and where it may lie. If `is_stale`, its earlier points are still used."""

    skipped: Skipped
    boxes: Sequence[Box] = ()
    is_stale: bool = False


@dataclass(frozen=True, kw_only=True)
class Archive:
    """Picklable; send `within(...)` with a task, so that it carries only the tiles it needs.

    x is east and y is north in `crs_name`, a code such as EPSG:2154 or else WKT, and a difference
    times `unit_m` is metres on the ground. `input_crs` is that of the tiles' own coordinates.
    `area`, in the archive's CRS, is the district that was asked for: the tiles under it are whole.
    `changes` says what the ingest that opened the archive did.
    """

    store: str
    crs_name: str | None
    unit_m: float
    tiles: Sequence[Tile]
    input_crs: str | None = None
    area: Area = None
    gaps: Sequence[Gap] = ()
    warnings: Sequence[str] = ()
    changes: Plan = field(default_factory=Plan)

    @cached_property
    def crs(self) -> pyproj.CRS | None:
        return pyproj.CRS(self.crs_name) if self.crs_name else None

    @property
    def n_points(self) -> int:
        return sum(tile.count for tile in self.tiles)

    @property
    def classes(self) -> list[int]:
        return sorted({code for tile in self.tiles for code in tile.classes})

    @property
    def bounds(self) -> Box:
        return enclose([tile.bounds for tile in self.tiles] or [(0.0, 0.0, 0.0, 0.0)])

    @property
    def skipped(self) -> list[Skipped]:
        return [gap.skipped for gap in self.gaps]

    @cached_property
    def unplaced(self) -> list[Skipped]:
        """The skipped files that could lie anywhere."""
        return [gap.skipped for gap in self.gaps if not gap.boxes and not gap.is_stale]

    def bring(self, x: Any, y: Any, crs: str | None = None) -> Floats:
        """The rows x and y of places in `crs`, by default the input's. NaN is beyond reach."""
        if not (source := crs or self.input_crs):
            return np.array([x, y], np.float64)
        if not self.crs_name:
            raise InputError(
                "Places that have a CRS cannot be put on points that have none; "
                "give the points' with --crs."
            )
        return reproject(source, self.crs_name, x, y)

    def bring_box(self, box: Box, name: str | None = None) -> Box:
        """A box in the CRS of the file `name`, or else the input's, moved to the archive's."""
        placement = self._placements.get(name or "")
        return placement.box(box) if placement else box_between(box, self.input_crs, self.crs_name)

    def left_out(self, point_filter: PointFilter) -> list[str]:
        """A remark on the points that are dropped without being asked, if there are any."""
        unwanted = [code for code in NOISE_CLASSES if code not in (point_filter.classes or ())]
        noise = sum(tile.classes.get(code, 0) for tile in self.tiles for code in unwanted)
        withheld = 0 if point_filter.keep_withheld else sum(tile.withheld for tile in self.tiles)
        remark = f"left out by default: {noise:,} points of noise and {withheld:,} withheld"
        return [remark] if noise or withheld else []

    def skipped_under(self, xmin: float, ymin: float, xmax: float, ymax: float) -> list[Skipped]:
        """The files whose points are missing from this window."""
        gaps = self._gaps_under((xmin, ymin, xmax, ymax))
        return [gap.skipped for gap in gaps if not gap.is_stale]

    def stale_under(self, xmin: float, ymin: float, xmax: float, ymax: float) -> list[Skipped]:
        """The files under this window that are unreadable now, and stand as last stored."""
        return [gap.skipped for gap in self._gaps_under((xmin, ymin, xmax, ymax)) if gap.is_stale]

    def within(self, xmin: float, ymin: float, xmax: float, ymax: float) -> Archive:
        """The same archive with only the tiles that touch this window."""
        box = (xmin, ymin, xmax, ymax)
        return self.only(self._tiles_under(box), [*self._gaps_under(box), *map(Gap, self.unplaced)])

    def only(self, tiles: Iterable[Tile], gaps: Sequence[Gap] = ()) -> Archive:
        return replace(self, tiles=list(tiles), gaps=gaps, warnings=(), changes=Plan())

    def read_window(self, xmin: float, ymin: float, xmax: float, ymax: float) -> LidarPoints:
        """Every point in the window, as one piece."""
        pieces = self.read_tiles((xmin, ymin, xmax, ymax))
        return LidarPoints.concatenate([points for _, points in pieces])

    def read_tiles(self, box: Box) -> Iterator[tuple[Tile, LidarPoints]]:
        """The points in `box`, edges included, tile by tile, in pieces of at most 65,536.

        A damaged tile is rebuilt from its file; `LostTile` is raised if that cannot be done.
        """
        for tile in self._tiles_under(box):
            for points in read_pieces(self.store, tile, box):
                yield tile, points

    def occupied_blocks(self, size: float) -> list[tuple[int, int]]:
        """Each (i, j) such that the square from (i, j) × `size` may hold points, in order."""
        blocks: set[tuple[int, int]] = set()
        for tile in self.tiles:
            west, south, east, north = (math.floor(edge / size) for edge in tile.bounds)
            if (east - west + 1) * (north - south + 1) <= _MAX_ASSUMED_BLOCKS:
                blocks.update(product(range(west, east + 1), range(south, north + 1)))
            else:
                blocks.update(blocks_of(self.store, tile, size))
        return sorted(blocks)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _placements(self) -> dict[str, Placement]:
        return {tile.name: tile.placement for tile in self.tiles}

    @cached_property
    def _tile_index(self) -> BoxIndex:
        return BoxIndex([tile.bounds for tile in self.tiles])

    @cached_property
    def _gap_index(self) -> tuple[BoxIndex, list[int]]:
        """The gaps' boxes, and the number of each box's gap."""
        owners = [number for number, gap in enumerate(self.gaps) for _ in gap.boxes]
        return BoxIndex([box for gap in self.gaps for box in gap.boxes]), owners

    def _tiles_under(self, box: Box) -> list[Tile]:
        return [self.tiles[number] for number in self._tile_index.touching(box)]

    def _gaps_under(self, box: Box) -> list[Gap]:
        if not self.gaps:
            return []
        index, owners = self._gap_index
        return [self.gaps[n] for n in dict.fromkeys(owners[own] for own in index.touching(box))]
