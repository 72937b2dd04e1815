"""The files that `analyze` writes: the result, and a report that draws it in any dimension."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from mcda.arrays import Floats
from pipeline.analysis.whole_cloud import CloudResult
from pipeline.outputs import CLOUD_FILES, figures
from pipeline.outputs.cloud_tables import direction_table, format_center, spoke_table
from pipeline.outputs.figures import IN_PLANE, Plane, Ray
from pipeline.outputs.page import render_json, render_page

if TYPE_CHECKING:
    from mcda.spokes.star import Star

# The published method can report hundreds of maxima; `result.json` has them all.
MAX_SPOKES_DRAWN = 24
MAX_SPOKES_LISTED = 200
MAX_PLANES = 6
# A profile has fewer angles in very many dimensions, to bound the array of its directions.
_MOST_ANGLES, _FEWEST_ANGLES, _MAX_VALUES = 180, 12, 1 << 23


def render_cloud_files(result: CloudResult, star: Star) -> dict[str, bytes]:
    """Each of `CLOUD_FILES` by name."""
    contents = _render_report(result, star), render_json(result)
    return dict(zip(CLOUD_FILES, contents, strict=True))


def _render_report(result: CloudResult, star: Star) -> bytes:
    count = min(len(star.sample), figures.MAX_DOTS)
    points = star.sample[np.linspace(0, len(star.sample) - 1, count).astype(int)]
    metres = result.unit_m or 1.0
    offsets = (points - star.center) * metres
    labels = star.label(points)
    labels = np.where(labels < MAX_SPOKES_DRAWN, labels, -1)
    spokes = [
        Ray(str(number), np.array(spoke.direction), spoke.radius, figures.color_of(number))
        for number, spoke in enumerate(result.spokes[:MAX_SPOKES_DRAWN])
    ]
    rays = spokes + [
        Ray(f"c{number}", np.array(group.direction), group.radius, figures.GREY, dashed=True)
        for number, group in enumerate(result.clutter[:MAX_SPOKES_DRAWN])
    ]
    plain = figures.coordinate_planes(result.n_features)
    if result.n_features > 2:
        planes = list(islice(_spoke_planes(spokes, offsets), MAX_PLANES))
    else:
        planes, plain = plain, []
    sections = [
        (figures.draw_cloud(offsets, plane, rays, labels, radii), _draw_profile(plane, radii, rays))
        for plane, radii in zip(planes, _measure_profiles(planes, star) * metres, strict=True)
    ]
    return render_page(
        "cloud.html",
        result=result,
        center=format_center(result),
        spokes=spoke_table(result),
        others=direction_table(result),
        colors=[ray.color for ray in spokes],
        max_listed=MAX_SPOKES_LISTED,
        n_drawn=count,
        turntable=figures.draw_turntable(offsets, rays, labels) if result.n_features > 2 else "",
        views=[figures.draw_cloud(offsets, plane, rays, labels) for plane in plain],
        sections=sections,
    )


def _spoke_planes(spokes: list[Ray], offsets: Floats) -> Iterator[Plane]:
    """Planes that between them hold every spoke at its true length, the longest first."""
    if not spokes:
        yield figures.plane_through("The plane in which the points spread most", [], offsets)
    waiting = spokes
    while waiting:
        first = waiting[0]
        across = (s for s in (*waiting, *spokes) if abs(s.direction @ first.direction) < IN_PLANE)
        pair = [first, *islice(across, 1)]
        names = " and ".join(spoke.label for spoke in pair)
        title = f"The plane of spokes {names}" if pair[1:] else f"A plane through spoke {names}"
        plane = figures.plane_through(title, [spoke.direction for spoke in pair], offsets)
        waiting = [spoke for spoke in waiting if not _lies_in(spoke, plane)]
        yield plane


def _lies_in(ray: Ray, plane: Plane) -> bool:
    return bool(np.linalg.norm(plane.axes @ ray.direction) >= IN_PLANE)


def _measure_profiles(planes: list[Plane], star: Star) -> Floats:
    """The median radius all round each plane, in one call, so that they share their neighbours."""
    count = min(_MOST_ANGLES, max(_MAX_VALUES // len(planes) // len(star.center), _FEWEST_ANGLES))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = np.concatenate([circle @ plane.axes for plane in planes])
    return star.median_radius(directions).reshape(len(planes), count)


def _draw_profile(plane: Plane, profile: Floats, rays: list[Ray]) -> Markup:
    marks = [
        (ray, round(math.degrees(math.atan2(*(plane.axes @ ray.direction)[::-1])), 1) % 360)
        for ray in rays
        if _lies_in(ray, plane)
    ]
    return figures.draw_profile("Median radius, anticlockwise from the right", profile, marks)
