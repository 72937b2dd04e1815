"""A node of the network as a site: its kind, and how well the survey shows it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.results import NO_DATA, OK, PARTIAL, SKIPPED_TILE, Arm, Site, Skipped
from pipeline.store.archive import Archive
from pipeline.streets.layers import Layers
from pipeline.streets.street_map import UNSURVEYED
from pipeline.wording import name_some

ROUNDABOUT = "roundabout"
# In degrees: two arms run on from one another if they bend by less than the first, and a third
# makes a T if it is within the second of square to them.
_STRAIGHT, _SQUARE = 20.0, 30.0
_WELL_COVERED, _WELL_TONED = 0.95, 0.8
_NAMES_IN_A_NOTE = 3
# A skipped tile matters this many metres beyond a site's disc.
_BEYOND = 7.0
# Places spread evenly over the unit disc.
_DISC = np.indices((21, 21)).reshape(2, -1).T / 10 - 1
_DISC = _DISC[np.hypot(*_DISC.T) <= 1]


class Measured(Struct, frozen=True, array_like=True):
    """A site, and its median radius at evenly spaced bearings."""

    site: Site
    profile: list[float]


def kind_of(bearings: Sequence[float]) -> str:
    """Name the figure that arms with these bearings, in degrees, make."""
    angles = _angles(bearings)
    if len(bearings) == 2:
        return "straight" if angles[0] > 180 - _STRAIGHT else "corner"
    if len(bearings) == 3:
        return "T" if angles[2] > 180 - _STRAIGHT and angles[0] > 90 - _SQUARE else "Y"
    return {0: "none", 1: "dead end", 4: "cross"}.get(len(bearings), "more")


def describe_site(
    name: str, center: Floats, radius: float, arms: list[Arm], layers: Layers, unit_m: float
) -> Site:
    """`center` is in metres."""
    bearings = [arm.bearing for arm in arms]
    status, note = _status(center + radius * _DISC, bool(arms), layers)
    is_surveyed = layers.seen.at(center[None], 0)[0] != UNSURVEYED
    x, y = np.round(center / unit_m, 3).tolist()
    return Site(
        id=name,
        x=x,
        y=y,
        z=round(float(layers.elevation.at(center[None], 0)[0]), 2) if is_surveyed else None,
        status=status,
        kind=kind_of(bearings),
        radius=radius,
        spokes=arms,
        skew=round(max(90 - _angles(bearings)[0], 0.0), 2) if len(arms) > 1 else None,
        note=note,
    )


def with_gaps(site: Site, archive: Archive) -> Site:
    """Correct a site's status for the tiles that were skipped."""
    if not archive.gaps:
        return site
    reach = (site.radius + _BEYOND) / archive.unit_m
    window = site.x - reach, site.y - reach, site.x + reach, site.y + reach
    if skipped := archive.skipped_under(*window):
        note = f"Arms may be missing: skipped {_names(skipped)}."
        return replace(site, status=SKIPPED_TILE, note=note)
    if site.status != OK and archive.unplaced:
        note = f"Points are missing here, and may be those of {_names(archive.unplaced)}."
        return replace(site, status=SKIPPED_TILE, note=note)
    if site.status == OK and (stale := archive.stale_under(*window)):
        return replace(site, note=f"Uses the points stored earlier from {_names(stale)}.")
    return site


def _status(disc: Floats, has_arms: bool, layers: Layers) -> tuple[str, str]:
    surveyed = layers.seen.at(disc, 0) != UNSURVEYED
    if not surveyed.any():
        return NO_DATA, "No points lie here, or too few to show a surface."
    if surveyed.mean() < _WELL_COVERED:
        return PARTIAL, f"Arms may be missing: the points cover {surveyed.mean():.0%} of the disc."
    if (toned := layers.toned.at(disc, 0).mean()) < _WELL_TONED:
        note = "Points here have no intensity, so a street shows only by its relief and its sides."
        # Where only part has intensity, the arms that were found may owe everything to it.
        return OK if has_arms and toned < 1 - _WELL_TONED else PARTIAL, note
    if not (layers.of_streets or has_arms or layers.width.at(disc).any()):
        return OK, "No points here pass the filter."
    return OK, ""


def _angles(bearings: Sequence[float]) -> list[float]:
    return sorted(180 - abs(abs(a - b) - 180) for a, b in combinations(bearings, 2))


def _names(skipped: Sequence[Skipped]) -> str:
    return name_some(sorted(tile.file for tile in skipped), _NAMES_IN_A_NOTE)
