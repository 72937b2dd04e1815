"""The files that `analyze` writes: the result, and a report that draws it in any dimension."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mcda import views
from mcda.arrays import Floats, Indices, Mask
from mcda.views import Plane, thin
from pipeline.analysis.whole_cloud import CloudResult
from pipeline.outputs import CLOUD_FILES, figures
from pipeline.outputs.cloud_tables import (
    column_names,
    describe_coverage,
    direction_table,
    format_center,
    spoke_table,
)
from pipeline.outputs.figures import Ray
from pipeline.outputs.page import render_json, render_page
lazy from mcda.spokes.star import FittedStar

# The published method can report hundreds of maxima; `result.json` has them all.
MAX_SPOKES_DRAWN = 24
MAX_SPOKES_LISTED = 200
MAX_PLANES = 6
# A profile costs the square of its points, and is smooth enough with the paper's number.
_PROFILE_POINTS = 8000
# A profile has fewer angles in very many dimensions, to bound the array of its directions.
_MOST_ANGLES, _FEWEST_ANGLES, _MAX_VALUES = 180, 12, 1 << 23
# A direction is empty this far from every point, in turns and in the points' mean spacing.
_EMPTY_TURN, _EMPTY_SPACINGS = 4 / 360, 4


class _Scene(NamedTuple):
    """What the figures draw: some points, from the centre, with the spoke that each belongs to."""

    offsets: Floats
    labels: Indices
    spokes: list[Ray]
    clutter: list[Ray]
    unit: str

    @property
    def rays(self) -> list[Ray]:
        """Clutter can be so far that to frame it would shrink the spokes to a dot."""
        return self.spokes + [ray._replace(framed=False) for ray in self.clutter]


def render_cloud_files(
    result: CloudResult, star: FittedStar, inputs: Sequence[str] = ()
) -> dict[str, bytes]:
    """Each of `CLOUD_FILES` by name."""
    contents = _render_report(result, star, inputs), render_json(result)
    return dict(zip(CLOUD_FILES, contents, strict=True))


def _render_report(result: CloudResult, star: FittedStar, inputs: Sequence[str]) -> bytes:
    scene = _set_scene(result, star)
    names = column_names(result) or "xyz"
    coordinate_planes = views.coordinate_planes(result.n_features, names)
    directions = [ray.direction for ray in scene.spokes]
    planes = list(
        islice(views.spoke_planes(directions, scene.offsets, coordinate_planes), MAX_PLANES)
    )
    profiles = _measure_profiles(planes, star) * (result.unit_m or 1.0)
    titles = {plane.title for plane in planes}
    plain_views = [
        figures.draw_cloud(scene.offsets, plane, scene.rays, scene.labels, unit=scene.unit)
        for plane in coordinate_planes
        if plane.title not in titles
    ]
    is_flat = result.n_features == 2
    return render_page(
        "cloud.html",
        inputs,
        coverage=describe_coverage(result),
        result=result,
        center=format_center(result),
        spokes=spoke_table(result),
        others=direction_table(result),
        colors=[ray.color for ray in scene.spokes],
        max_listed=MAX_SPOKES_LISTED,
        n_drawn=len(scene.offsets),
        turntable=""
        if is_flat
        else figures.draw_turntable(scene.offsets, scene.rays, scene.labels, names),
        sections=[_draw_section(scene, *each) for each in zip(planes, profiles, strict=True)],
        views=[*plain_views, _draw_afar(scene, coordinate_planes)]
        if scene.clutter
        else plain_views,
    )


def _set_scene(result: CloudResult, star: FittedStar) -> _Scene:
    points = star.points_to_draw(figures.MAX_DOTS)
    labels = star.label(points)
    return _Scene(
        offsets=(points - star.origin) * (result.unit_m or 1.0),
        labels=np.where(labels < MAX_SPOKES_DRAWN, labels, -1),
        spokes=[
            Ray(str(number), np.array(spoke.direction), spoke.radius, views.color_of(number))
            for number, spoke in enumerate(result.spokes[:MAX_SPOKES_DRAWN])
        ],
        clutter=[
            Ray(f"c{number}", np.array(group.direction), group.radius, views.GREY, dashed=True)
            for number, group in enumerate(result.clutter[:MAX_SPOKES_DRAWN])
        ],
        unit="m" if result.unit_m else "",
    )


def _measure_profiles(planes: list[Plane], star: FittedStar) -> Floats:
    """The median radius all round each plane, in one call, so that they share their neighbours."""
    count = min(_MOST_ANGLES, max(_MAX_VALUES // len(planes) // len(star.center), _FEWEST_ANGLES))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = np.concatenate([circle @ plane.axes for plane in planes])
    thinned = replace(star, sample=thin(star.sample, _PROFILE_POINTS))
    return thinned.median_radius(directions).reshape(len(planes), count)


def _draw_section(scene: _Scene, plane: Plane, profile: Floats) -> tuple[Markup, Markup]:
    """A plane and its profile, without the other spokes, which would hide its own."""
    own = [number for number, ray in enumerate(scene.spokes) if plane.holds(ray.direction)]
    is_shown = np.isin(scene.labels, [-1, *own])
    # A spoke may be too rare to have a point among those drawn.
    is_shown |= not is_shown.any()
    rays = [ray for ray in scene.rays if plane.holds(ray.direction)]
    offsets, labels = scene.offsets[is_shown], scene.labels[is_shown]
    profile = np.where(_is_occupied(plane, offsets, len(profile)), profile, 0)
    return (
        figures.draw_cloud(offsets, plane, rays, labels, profile, scene.unit),
        figures.draw_profile(offsets, plane, rays, profile),
    )


def _is_occupied(plane: Plane, offsets: Floats, n_angles: int) -> Mask:
    """Which angles have a point near. The others' medians are borrowed from far round the plane."""
    distances = np.hypot(*plane.axes @ offsets.T)
    # Points that project beside the centre have any angle.
    turns = figures.turns_round(plane, offsets[distances >= np.median(distances) / 10])
    apart = np.abs((turns - np.arange(n_angles)[:, None] / n_angles + 0.5) % 1 - 0.5)
    return apart.min(axis=1) <= max(_EMPTY_TURN, _EMPTY_SPACINGS / len(turns))


def _draw_afar(scene: _Scene, familiar: list[Plane]) -> Markup:
    directions = [ray.direction for ray in scene.clutter + scene.spokes]
    plane = familiar[0] if familiar else views.plane_through("", directions, scene.offsets)
    plane = plane._replace(title="From afar, with the clutter")
    return figures.draw_cloud(scene.offsets, plane, scene.clutter, scene.labels, unit=scene.unit)
