"""The files of `mcda compare`."""

import math
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from mcda.arrays import Floats
from mcda.norms import lengths
from mcda.views import Plane, color_of, coordinate_planes, plane_through
from pipeline.outputs import CLOUD_FILES
from pipeline.outputs.figures import Ray, draw_cloud
from pipeline.outputs.page import render_json, render_page
lazy from mcda.spokes.star import FittedStar
lazy from pipeline.analysis.compare import Comparison, Method

# More directions than this, of one method, would crowd a figure and the table of angles.
MAX_SHOWN = 12
# Rays show direction only. All are this many median distances long.
RAY_LENGTH = 3.0
RING_POINTS = 72


def render_comparison(
    result: Comparison, star: FittedStar, inputs: Sequence[str] = ()
) -> dict[str, bytes]:
    """Each of `CLOUD_FILES` by name. `star` is MCDA's answer, whose sample is drawn."""
    colors = {method.name: color_of(number) for number, method in enumerate(result.methods)}
    degrees = {(pair.first, pair.second): pair.degrees for pair in result.angles}
    degrees |= {(b, a): np.transpose(table).tolist() for (a, b), table in degrees.items()}
    page = render_page(
        "compare.html",
        inputs=inputs,
        result=result,
        nearest={m.name: _nearest_spokes(m, result.methods[0]) for m in result.methods},
        n_features=len(star.center),
        colors=colors,
        shifts={
            m.name: math.dist(m.center, star.center) * (result.unit_m or 1.0)
            for m in result.methods
            if m.center
        },
        views=_draw_views(result, star, colors) if len(star.sample) else [],
        lines=[(m.name, i) for m in result.methods for i in range(len(m.directions[:MAX_SHOWN]))],
        degrees=degrees,
        max_shown=MAX_SHOWN,
    )
    return dict(zip(CLOUD_FILES, (page, render_json(result)), strict=True))


def _nearest_spokes(method: Method, found: Method) -> list[tuple[float, list[int]]]:
    """Each component's angle to the nearest spoke's line, and the spokes that are so near."""
    if not method.degrees_from_spokes:
        return []
    cosines = np.abs(np.array(method.directions) @ np.array(found.directions).T)
    angles = np.degrees(np.arccos(cosines.clip(max=1)))
    return [
        (least, np.flatnonzero(row.round(1) == row.min().round(1)).tolist())
        for least, row in zip(method.degrees_from_spokes, angles, strict=True)
    ]


def _draw_views(
    result: Comparison, star: FittedStar, colors: dict[str, str]
) -> list[tuple[str, list[Markup]]]:
    """For each plane, its title and a figure for each method that ran."""
    methods, unit = result.methods, "m" if result.unit_m else ""
    offsets = (star.sample - star.origin) * (result.unit_m or 1.0)
    length = RAY_LENGTH * float(np.median(lengths(np.nan_to_num(offsets))))

    def draw(method: Method, plane: Plane) -> Markup:
        is_pca = method is not methods[0]
        rays = [
            Ray(
                str(i),
                np.array(line),
                length,
                colors[method.name],
                dashed=is_pca and i > 0,
                two_sided=is_pca,
                framed=False,
            )
            for i, line in enumerate(method.directions[:MAX_SHOWN])
        ]
        # The ring, not the rays, sets the scale, so that it is the same for every method.
        ring = np.full(RING_POINTS, length)
        return draw_cloud(offsets, Plane(method.name, plane.axes), rays, profile=ring, unit=unit)

    return [
        (plane.title, [draw(method, plane) for method in methods if method.center])
        for plane in _planes(methods, offsets)
    ]


def _planes(methods: list[Method], offsets: Floats) -> list[Plane]:
    """The plain views if there are any; else the planes of MCDA's and classical PCA's answers."""
    return coordinate_planes(offsets.shape[1]) or [
        plane_through(f"The plane of {method.name}'s first directions", _apart(method), offsets)
        for method in methods[:2]
        if method.center
    ]


def _apart(method: Method) -> list[Floats]:
    """The directions, without those near the first's line: its far end spans no useful plane."""
    lines = [np.array(direction) for direction in method.directions]
    return lines[:1] + [line for line in lines[1:] if abs(line @ lines[0]) < np.cos(np.radians(10))]
