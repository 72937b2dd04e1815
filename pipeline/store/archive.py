"""The stored tiles as one survey, in one CRS."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from pipeline.filters import NOISE_CLASSES, PointFilter
from pipeline.inputs.boxes import Box, BoxIndex, enclose
from pipeline.inputs.points import LidarPoints
from pipeline.inputs.readers.reading import DateSource
from pipeline.results import Skipped
from pipeline.store.plan import Plan

if TYPE_CHECKING:
    import pyproj

# A tile whose bounds span more blocks than this may owe them to a stray point.
_MAX_ASSUMED_BLOCKS = 16


class Tile(Struct, frozen=True, kw_only=True):
    """A stored file. `digest` changes whenever its points, as read, do.

    `bounds` and `core` (which leaves out stray points) are in the archive's CRS. `factors` take
    the file's x and y there, and its z to metres. It is rebuilt from `location`.

    `date` is the day of flight if `date_source` is "gps". If that is "header" it is the day on
    which the file was written, which may be years later. A tile has intensity or colour if its
    values differ.
    """

    name: str
    digest: str
    bounds: Box
    core: Box
    count: int
    classes: dict[int, int]
    withheld: int
    date: datetime.date | None
    date_source: DateSource | None
    has_intensity: bool
    has_color: bool
    key: str
    kind: str
    location: str
    columns: Sequence[str] | None
    factors: tuple[float, float]


class Gap(Struct, frozen=True):
    """A skipped file and where it may lie. If `is_stale`, its earlier points are still used."""

    skipped: Skipped
    boxes: Sequence[Box] = ()
    is_stale: bool = False


@dataclass(frozen=True, kw_only=True)
class Archive:
    """Picklable; send `within(...)` with a task, so that it carries only the tiles it needs.

    `crs_name` is a code such as EPSG:2154, or WKT where there is none. `changes` says what the
    ingest that opened the archive did.
    """

    store: str
    crs_name: str | None
    unit_m: float
    tiles: Sequence[Tile]
    gaps: Sequence[Gap] = ()
    warnings: Sequence[str] = ()
    changes: Plan = field(default_factory=Plan)

    @cached_property
    def crs(self) -> pyproj.CRS | None:
        import pyproj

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
        from pipeline.store.windows import read_pieces

        for tile in self._tiles_under(box):
            for points in read_pieces(self, tile, box):
                yield tile, points

    def occupied_blocks(self, size: float) -> list[tuple[int, int]]:
        """Each (i, j) such that the square from (i, j) × `size` may hold points, in order."""
        blocks: set[tuple[int, int]] = set()
        for tile in self.tiles:
            west, south, east, north = (math.floor(edge / size) for edge in tile.bounds)
            spanned = (east - west + 1) * (north - south + 1)
            if spanned <= _MAX_ASSUMED_BLOCKS or (
                tile.core == tile.bounds and spanned < tile.count / 100
            ):
                blocks.update(product(range(west, east + 1), range(south, north + 1)))
            else:
                from pipeline.store.windows import blocks_of

                blocks.update(blocks_of(self, tile, size))
        return sorted(blocks)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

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
