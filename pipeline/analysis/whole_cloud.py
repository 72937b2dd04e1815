"""One cloud about one centre: run the method on a cluster, and say what it found."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from msgspec import Struct
lazy import dask

from mcda.arrays import Floats
from pipeline.errors import UsageError
from pipeline.filters import PointFilter
from pipeline.results import Result
lazy from mcda.spokes.search import find_spokes
lazy from mcda.spokes.settings import Settings
lazy from mcda.spokes.star import FittedStar, Spoke
lazy from pipeline.analysis.cloud import OpenedCloud
lazy from pipeline.cluster import Cluster

# Roughly, the time outside compiled loops, which threads must take in turn. It only decides
# whether to start processes.
_SECONDS_A_VALUE = {"auto": 2e-9, "all": 4e-7}
_ALWAYS_STATED = ("center", "method", "random_state", "significance")


class Reach(Struct, kw_only=True):
    """A unit vector and the median radius about it, in metres where the cloud's unit is known."""

    direction: list[float]
    radius: float


class Clutter(Reach, kw_only=True):
    """A group of points that is detached from the centre."""

    n_points: int


class CloudSpoke(Reach, kw_only=True):
    """Angles are in radians, but for `bearing` and `slope`. NaN stands for no figure."""

    elliptical_radius: float
    n_points: int
    width: float
    standard_error: float
    confidence_angle: float
    p_value: float
    bearing: float
    slope: float


class CloudResult(Result, kw_only=True):
    """The result of `analyze`. `n_used` counts the points after filters.

    The other fields are named as the attributes of `mcda.MCDA`.
    """

    n_used: int
    n_incomplete: int
    n_empty: int
    n_sampled: int
    n_searched: int
    searched_beyond: float
    detection_limit: float
    far_detection_limit: float
    n_features: int
    columns: tuple[str, ...] | None
    center: list[float]
    center_kind: str
    origin: list[float]
    median: list[float]
    spokes: list[CloudSpoke]
    clutter: list[Clutter]
    radius_at: list[Reach]


def analyze_cloud(
    opened: OpenedCloud,
    cluster: Cluster,
    settings: Settings,
    point_filter: PointFilter,
    radius_at: Sequence[Sequence[float]] = (),
) -> tuple[CloudResult, FittedStar]:
    """Find the spokes, and the median radius in each direction of `radius_at`."""
    cloud, metres = opened.cloud, opened.unit_m or 1.0
    asked = _unit_vectors(radius_at, cloud.n_features)
    seconds = cloud.n_points * cloud.n_features * _SECONDS_A_VALUE[settings.search]
    with (
        cluster.computing("Finding spokes", seconds),
        # A shuffle makes as many parts at once as the cores have room for.
        dask.config.set({"num_workers": cluster.cores} if settings.search == "all" else {}),
        warnings.catch_warnings(record=True) as raised,
    ):
        warnings.simplefilter("always", UserWarning)
        star = find_spokes(cloud, settings)
    doubts = {str(each.message): None for each in raised if issubclass(each.category, UserWarning)}
    radii = star.median_radius(asked) * metres if len(asked) else ()
    filters = point_filter.describe().items() - PointFilter().describe().items()
    result = CloudResult(
        crs=opened.crs_name,
        unit_m=opened.unit_m,
        n_points=opened.n_points,
        n_used=cloud.n_points - int(star.n_empty),
        n_incomplete=int(star.n_incomplete),
        n_empty=int(star.n_empty),
        n_sampled=int(star.n_sampled),
        n_searched=int(star.coverage.n_searched),
        searched_beyond=float(star.coverage.searched_beyond * metres),
        detection_limit=float(star.coverage.detection_limit),
        far_detection_limit=float(star.coverage.far_detection_limit),
        n_features=cloud.n_features,
        columns=opened.columns,
        settings=_describe(settings) | dict(sorted(filters)),
        center=star.center.tolist(),
        center_kind=star.center_kind,
        origin=star.origin.tolist(),
        median=star.median.tolist(),
        spokes=[_record_spoke(spoke, metres) for spoke in star.spokes],
        clutter=[
            Clutter(
                direction=group.direction.tolist(),
                radius=float(group.radius * metres),
                n_points=int(group.n_points),
            )
            for group in star.clutter
        ],
        radius_at=[
            Reach(direction=direction.tolist(), radius=float(radius))
            for direction, radius in zip(asked, radii, strict=True)
        ],
        skipped=opened.skipped,
        warnings=[*opened.warnings, *star.warnings, *doubts],
    )
    return result, star


def _unit_vectors(directions: Sequence[Sequence[float]], n_features: int) -> Floats:
    for direction in directions:
        if len(direction) != n_features or not any(direction):
            raise UsageError(
                f"--radius-at {_as_typed(direction)} is no direction in this cloud; "
                f"give {n_features} numbers that are not all zero."
            )
    return np.array([np.divide(each, math.hypot(*each)) for each in directions])


def _record_spoke(spoke: Spoke, metres: float) -> CloudSpoke:
    bearing = slope = math.nan
    if len(spoke.direction) in (2, 3):
        east, north, *up = spoke.direction
        # Twice, since a tiny negative angle rounds to 360 the first time.
        bearing = math.degrees(math.atan2(east, north)) % 360 % 360
        slope = math.degrees(math.atan2(up[0], math.hypot(east, north))) if up else math.nan
    return CloudSpoke(
        direction=spoke.direction.tolist(),
        radius=float(spoke.radius * metres),
        elliptical_radius=float(spoke.elliptical_radius * metres),
        n_points=int(spoke.n_points),
        width=float(spoke.width),
        standard_error=float(spoke.standard_error),
        confidence_angle=float(spoke.confidence_angle),
        p_value=float(spoke.p_value),
        bearing=bearing,
        slope=slope,
    )


def _describe(settings: Settings) -> dict[str, str]:
    """The options that are not at their defaults, and those that a reader always wants."""
    given = {}
    for field in fields(settings):
        text = _as_typed(getattr(settings, field.name))
        if field.name in _ALWAYS_STATED or text != _as_typed(field.default):
            given[field.name] = text
    return given


def _as_typed(value: Any) -> str:
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__name__', type(value).__name__)}"
    if np.ndim(value):
        return (";" if np.ndim(value) > 1 else ",").join(map(_as_typed, value))
    return str(value).lower()
