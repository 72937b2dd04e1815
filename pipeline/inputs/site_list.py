"""The places that a user asks about, checked and brought into the cloud's CRS."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import Struct
lazy from pyproj import CRS

from pipeline import files
from pipeline.errors import InputError, UnreadableFile, UsageError, cause_of
from pipeline.inputs.boxes import Box
from pipeline.inputs.crs import LONGITUDE_LATITUDE, reference_of
from pipeline.inputs.site_entries import Entries, SiteEntry, read_site_file, read_site_frame
from pipeline.urls import redact
lazy from pipeline.inputs.reprojection import reproject

DEFAULT_RADIUS = 25.0
MIN_RADIUS = 1.0
MAX_RADIUS = 200.0
MAX_SITES = 1_000_000
MAX_COORDINATE = 1e10
MAX_ID_LENGTH = 1000
_FOOT = 0.3048
_RADIUS_ADVICE = f"give one from {MIN_RADIUS:g} to {MAX_RADIUS:g} metres."

Coordinates = Sequence[float]
Projection = Callable[[Coordinates, Coordinates], tuple[Coordinates, Coordinates]]


class SiteRequest(Struct, frozen=True):
    """A rough position in the cloud's CRS, and how far to look from it, in metres."""

    id: str
    x: float
    y: float
    radius: float = DEFAULT_RADIUS


@dataclass(frozen=True)
class SiteList:
    """A sites file, whose positions are in `crs` or, when that is None, in the cloud's."""

    path: str
    sites: list[SiteRequest]
    crs: str | None

    def place(
        self, crs: CRS | None, bounds: Box | None, input_crs: str | None = None
    ) -> list[SiteRequest]:
        """The sites in the coordinates of a cloud with this CRS and extent.

        `input_crs` is that of the cloud's files, where they were reprojected.
        """
        x, y = [site.x for site in self.sites], [site.y for site in self.sites]
        project = partial(self._project, source=self.crs or input_crs, crs=crs)
        if bounds and not _count_inside(*project(x, y), bounds):
            # OSMnx heads longitude and latitude x and y.
            as_degrees = partial(self._project, source=LONGITUDE_LATITUDE, crs=crs)
            is_open = crs is not None and self.crs is None and max(map(abs, [*x, *y])) <= 180
            if is_open and _count_inside(*as_degrees(x, y), bounds):
                project = as_degrees
            else:
                self._refuse_misread(x, y, project, crs, bounds)
        placed = [
            SiteRequest(site.id, east, north, site.radius)
            for site, east, north in zip(self.sites, *project(x, y), strict=True)
        ]
        for site in placed:
            if not math.isfinite(site.x + site.y):
                raise InputError(
                    f"{self.path}: site {site.id!r} cannot be projected to the cloud's CRS; "
                    "check its coordinates and the file's CRS."
                )
        return placed

    def _project(
        self, x: Coordinates, y: Coordinates, *, source: str | None, crs: CRS | None
    ) -> tuple[Coordinates, Coordinates]:
        if source is None or (self.crs is None and crs == source):
            return x, y
        if crs is None:
            raise InputError(
                f"{self.path} has a CRS and the cloud has none, so its sites cannot be placed; "
                "give the cloud's with --crs."
            )
        if not (known := reference_of(source).crs):
            raise InputError(f"{self.path}: its CRS is unknown; save the sites in the cloud's CRS.")
        return _transform(x, y, known, crs)

    def _refuse_misread(
        self, x: Coordinates, y: Coordinates, project: Projection, crs: CRS | None, bounds: Box
    ) -> None:
        """No site is on the cloud. That is a result, unless another reading puts them there."""
        xmin, ymin, xmax, ymax = bounds
        # Where the cloud's x and y overlap, as about a local origin, a swap proves nothing.
        axes_differ = xmax < ymin or ymax < xmin or self.crs is not None
        if axes_differ and _count_inside(*project(y, x), bounds):
            raise InputError(
                f"{self.path}: no site lies on the cloud unless x and y are swapped; "
                "give the easting or longitude first, as x."
            )
        if self.crs is None and _are_degrees(x, y, crs, bounds):
            raise InputError(
                f"{self.path}: x and y look like degrees, not the cloud's coordinates; "
                "head the columns longitude and latitude to have them projected."
            )
        if self.crs is None and _are_in_another_unit(x, y, project, bounds):
            raise InputError(
                f"{self.path}: no site lies on the cloud unless feet and metres are exchanged; "
                "give x and y in the unit of the cloud's CRS, which `mcda check` shows."
            )


def load_sites(given: str | os.PathLike[str] | Any, radius: float | None = None) -> SiteList:
    """Read and check a sites file or a data frame. `radius` is for the sites that give none."""
    radius = DEFAULT_RADIUS if radius is None else radius
    if not MIN_RADIUS <= radius <= MAX_RADIUS:
        raise UsageError(f"--radius {radius:g} is out of range; {_RADIUS_ADVICE}")
    path, (entries, crs) = _read(given)
    if not entries:
        raise InputError(f"{path} lists no sites; add some, or find them with `mcda discover`.")
    if len(entries) > MAX_SITES:
        raise InputError(f"{path} lists more than {MAX_SITES:,} sites; split it.")
    taken = {entry.id for entry in entries}
    seen: dict[str, str] = {}
    sites = []
    for entry in entries:
        name = str(entry.number) if entry.id is None else entry.id
        name = entry.where if entry.id is None and name in taken else name
        if fault := _find_fault(name, entry, crs, seen):
            raise InputError(f"{path}: {entry.where}: {fault}")
        seen[name] = entry.where
        sites.append(SiteRequest(name, entry.x, entry.y, entry.radius or radius))
    return SiteList(path, sites, crs)


def _read(given: Any) -> tuple[str, Entries]:
    is_file = isinstance(given, str | os.PathLike)
    if not is_file and not hasattr(given, "iloc"):
        raise UsageError(f"sites is a {type(given).__name__}; give a file or a GeoDataFrame.")
    path = redact(os.fspath(given)) if is_file else "The data frame of sites"
    try:
        return path, read_site_file(files.locate(given)) if is_file else read_site_frame(given)
    except FileNotFoundError:
        raise InputError(f"The sites file {path} does not exist; check its path.") from None
    except OSError as error:
        raise InputError(f"Cannot read the sites file {path}: {cause_of(error)}.") from None
    except UnreadableFile as error:
        raise InputError(f"{path}: {error}.") from None


def _find_fault(name: str, entry: SiteEntry, crs: str | None, seen: dict[str, str]) -> str | None:
    position = f"({entry.x:.12g}, {entry.y:.12g})"
    if not name:
        return "the id is empty; give each site a name or a number."
    if len(name) > MAX_ID_LENGTH:
        return f"the id is over {MAX_ID_LENGTH} characters long; shorten it."
    if name in seen:
        return f"the id {name!r} is already used by {seen[name]}; give each site its own."
    if not (abs(entry.x) < MAX_COORDINATE and abs(entry.y) < MAX_COORDINATE):
        return f"{position} is not a place on any map; check the coordinates."
    if crs == LONGITUDE_LATITUDE and not (abs(entry.x) <= 180 and abs(entry.y) <= 90):
        return (
            f"{position} is not a longitude and a latitude; for map coordinates, "
            "use a CSV with columns x and y, or a layer that names its CRS."
        )
    if entry.radius is not None and not MIN_RADIUS <= entry.radius <= MAX_RADIUS:
        return f"the radius {entry.radius:g} is out of range; {_RADIUS_ADVICE}"
    return None


def _are_degrees(x: Coordinates, y: Coordinates, crs: CRS | None, bounds: Box) -> bool:
    if max(map(abs, [*x, *y])) > 180:
        return False
    if crs is None:
        is_far_from_origin = min(map(abs, bounds)) > 1000
        return is_far_from_origin and all(value % 1 for value in [*x, *y])
    return bool(_count_inside(*_transform(y, x, LONGITUDE_LATITUDE, crs), bounds))


def _are_in_another_unit(x: Coordinates, y: Coordinates, project: Projection, bounds: Box) -> bool:
    xmin, ymin, xmax, ymax = bounds
    # Near the origin, a site that is merely elsewhere could fit by chance.
    is_far_from_origin = min(map(abs, bounds)) > 10 * max(xmax - xmin, ymax - ymin)
    return is_far_from_origin and any(
        _count_inside(*project([a * factor for a in x], [b * factor for b in y]), bounds)
        for factor in (_FOOT, 1 / _FOOT)
    )


def _transform(
    x: Coordinates, y: Coordinates, source: str, target: CRS
) -> tuple[Coordinates, Coordinates]:
    east, north = reproject(source, target.to_2d().to_string(), x, y).tolist()
    return east, north


def _count_inside(x: Coordinates, y: Coordinates, bounds: Box) -> int:
    xmin, ymin, xmax, ymax = bounds
    return sum(xmin <= a <= xmax and ymin <= b <= ymax for a, b in zip(x, y, strict=True))
