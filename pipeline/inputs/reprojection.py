"""Moving coordinates between CRSs, and measuring how true a CRS is to the ground.

x is the easting or longitude, whatever order a CRS gives its axes. A place that PROJ cannot
convert becomes NaN.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pyproj
lazy from pyproj import Geod

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box
from pipeline.inputs.crs import LONGITUDE_LATITUDE

# The grid of Portugal or Iceland in a continental CRS turns by less, and a polar one by more.
MAX_TURN_DEGREES = 20
_STEP_M = 10.0
# In the target's unit; a tenth of the step in which most files store their coordinates.
_FIT_TOLERANCE = 1e-3


def reproject(source: str, target: str, *coordinates: Any) -> Floats:
    """The rows x, y and, if it is given, z in another CRS."""
    given = np.array(coordinates, np.float64)
    if source == target:
        return given
    if (transformer := _transformer(source, target)) is None:
        return np.full_like(given, np.nan)
    # pyproj would take an array of one value for a number.
    rows = given.reshape(len(given), -1)
    moved = np.reshape(
        transformer.transform(*(rows if rows.shape[1] != 1 else rows[:, 0])), given.shape
    )
    return np.where(np.isfinite(moved).all(axis=0), moved, np.nan)


@lru_cache(maxsize=256)
def fit_reprojection(source: str, target: str, box: Box) -> Callable[[Floats, Floats], Floats]:
    """`reproject` for the x and y in `box`, as a cubic where that is right to a millimetre.

    A cubic serves tiles of some 20 km, and takes a tenth of PROJ's time.
    """
    middle = np.add(box[:2], box[2:]) / 2
    half = np.subtract(box[2:], box[:2]) / 2
    half[half == 0] = 1e-6

    def terms(x: Floats, y: Floats) -> Floats:
        rows = np.empty((10, len(x)))
        rows[0], rows[1], rows[2] = 1, (x - middle[0]) / half[0], (y - middle[1]) / half[1]
        for first, stop, out in ((1, 3, 3), (3, 6, 6)):
            np.multiply(rows[first:stop], rows[1], out=rows[out : out + stop - first])
            np.multiply(rows[stop - 1], rows[2], out=rows[out + stop - first])
        return rows

    x, y = middle[:, None] + half[:, None] * np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1)
    exact = reproject(source, target, x, y)
    if np.isfinite(exact).all():
        weights = np.linalg.lstsq(terms(x, y).T, exact.T)[0].T
        if np.abs(weights @ terms(x, y) - exact).max() <= _FIT_TOLERANCE:
            return lambda x, y: weights @ terms(x, y)
    return lambda x, y: reproject(source, target, x, y)


def locate(crs: str, *coordinates: Floats) -> Floats:
    """Longitudes and latitudes, and NaN for coordinates that name no place on the Earth."""
    place = reproject(crs, LONGITUDE_LATITUDE, *coordinates)[:2]
    return np.where((np.abs(place[0]) <= 360) & (np.abs(place[1]) <= 90), place, np.nan)


def degrees_outside(crs: str, longitude: Floats, latitude: Floats) -> Floats:
    """The degrees of arc by which places lie east or west, and north or south, of a CRS's area."""
    west, south, east, north = _area_of_use(crs)
    width = east - west if east > west else east - west + 360
    beyond = np.abs((longitude - west - width / 2 + 180) % 360 - 180) - width / 2
    across = beyond * np.cos(np.radians(latitude))
    return np.array([across, np.maximum(south - latitude, latitude - north)]).clip(0)


def scale_error(crs: str, unit_m: float, longitude: Floats, latitude: Floats) -> Floats:
    """The largest relative error of a length at each place, in any direction.

    It is infinite where x is not east or y is not north.
    """
    here = reproject(LONGITUDE_LATITUDE, crs, longitude, latitude)
    steps = []
    for bearing in (90.0, 0.0):
        bearings, lengths = [bearing] * len(longitude), [_STEP_M] * len(longitude)
        there = Geod(ellps="WGS84").fwd(longitude.tolist(), latitude.tolist(), bearings, lengths)[
            :2
        ]
        steps.append((reproject(LONGITUDE_LATITUDE, crs, *there) - here) * unit_m / _STEP_M)
    (a, c), (b, d) = steps
    # Any linear map is a rotation plus a reflection, each with its own scale.
    rotation, reflection = (a + d + 1j * (c - b)) / 2, np.hypot(a - d, c + b) / 2
    is_upright = np.abs(np.angle(rotation, deg=True)) <= MAX_TURN_DEGREES
    return np.where(is_upright, np.abs(np.abs(rotation) - 1) + reflection, np.inf)


def utm_zone(longitude: Floats, latitude: Floats) -> str:
    """The zone of the middle of some places, which may lie on both sides of 180°."""
    middle = longitude[0] + np.median((longitude - longitude[0] + 180) % 360 - 180)
    zone = int((middle + 180) // 6 % 60) + 1
    return f"EPSG:{(32600 if np.median(latitude) >= 0 else 32700) + zone}"


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer | None:
    # PROJ would fetch datum grids if its settings allowed, and answers would differ by machine.
    pyproj.network.set_network_enabled(False)
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        return None


@lru_cache(maxsize=64)
def _area_of_use(crs: str) -> Box:
    area = pyproj.CRS(crs).area_of_use
    return area.bounds if area else (-180, -90, 180, 90)
