"""A fitted star as a pandas table and as a Matplotlib figure. Both libraries are optional."""

from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.clouds import Cloud, draw_sample
from mcda.spokes.star import FittedStar, Spoke
from mcda.views import Plane, color_of, coordinate_planes, spoke_planes

MOST_DOTS, MOST_PANELS, PANELS_A_ROW, PANEL_INCHES = 8000, 6, 3, 4.5
# The published methods can report hundreds of maxima.
MOST_SPOKES = 24
# A panel shows at most this many times its longest radius.
MOST_RADII = 2.5
_HEADINGS = {"n_points": "count"}


def spoke_frame(star: FittedStar, names: list[str]) -> Any:
    """A figure's heading starts with `spoke_` where one of the cloud's columns has its name."""
    pandas = _optional("pandas", "summary()")
    directions = np.reshape([spoke.direction for spoke in star.spokes], (-1, len(names)))
    figures = {}
    for field in Spoke._fields[1:]:
        heading = _HEADINGS.get(field, field)
        while heading in names:
            heading = f"spoke_{heading}"
        values = [getattr(spoke, field) for spoke in star.spokes]
        figures[heading] = np.array(values, np.int64 if field == "n_points" else np.float64)
    parts = [pandas.DataFrame(directions, columns=names), pandas.DataFrame(figures)]
    return pandas.concat(parts, axis=1).rename_axis("spoke")


def draw_star(star: FittedStar, cloud: Cloud | None, names: list[str], ax: Any) -> Any:
    """Give the figure. Points are coloured by spoke, and each spoke is drawn to its radius."""
    pyplot = _optional("matplotlib.pyplot", "plot()")
    sample = None if cloud is None else draw_sample(cloud, MOST_DOTS, seed=0)
    points = star.points_to_draw(MOST_DOTS, sample)
    points = points[np.isfinite(points).any(axis=1) & ~np.isinf(points).any(axis=1)]
    labels, offsets = star.label(points), star.classifier.complete(points) - star.origin
    familiar = coordinate_planes(len(names), names)
    directions = [spoke.direction for spoke in star.spokes[:MOST_SPOKES]]
    planes = list(islice(spoke_planes(directions, offsets, familiar), MOST_PANELS))
    if ax is None:
        columns, rows = min(len(planes), PANELS_A_ROW), -(-len(planes) // PANELS_A_ROW)
        size = PANEL_INCHES * columns, PANEL_INCHES * rows
        figure = pyplot.figure(figsize=size, layout="compressed")
        panels = [figure.add_subplot(rows, columns, i + 1) for i in range(len(planes))]
    else:
        figure, panels = ax.figure, [ax]
    for panel, plane in zip(panels, planes, strict=False):
        # Along the cloud's own columns, the axes keep its coordinates.
        is_familiar = any(plane is each for each in familiar)
        start = plane.axes @ star.origin if is_familiar else np.zeros(2)
        _draw_panel(panel, plane, start, star, offsets, labels)
        if is_familiar:
            right, up = (names[column] for column in plane.axes.argmax(axis=1))
            panel.set_xlabel(right, parse_math=False)
            panel.set_ylabel(up, parse_math=False)
        else:
            panel.set_title(plane.title, fontsize="medium")
    return figure


def _draw_panel(
    panel: Any, plane: Plane, start: Floats, star: FittedStar, offsets: Floats, labels: Indices
) -> None:
    """Spokes that leave the plane are drawn faintly, so as not to hide those in it."""
    dots = offsets @ plane.axes.T
    spokes = star.spokes[:MOST_SPOKES]
    labels = np.where(labels < len(spokes), labels, -1)
    is_in_plane = [plane.holds(spoke.direction) for spoke in spokes]
    for label in np.unique(labels).tolist():
        alpha = 0.6 if label >= 0 and is_in_plane[label] else 0.2
        own = start + dots[labels == label]
        panel.scatter(*own.T, s=5, color=color_of(label), alpha=alpha, linewidths=0)
    tips = np.reshape([plane.axes @ spoke.direction * spoke.radius for spoke in spokes], (-1, 2))
    for number in np.flatnonzero(is_in_plane).tolist():
        ends = np.transpose([start, start + tips[number]])
        panel.plot(*ends, color="black", linewidth=1.2)
        box = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": color_of(number)}
        panel.text(*ends[:, 1], str(number), ha="center", va="center", bbox=box, clip_on=True)
    panel.plot(*start, "o", color="black", markersize=4)

    # Clutter or a heavy tail must not shrink the rest to a dot.
    own = np.flatnonzero(is_in_plane)
    framed = dots[np.isin(labels, own)] if np.isin(labels, own).any() else dots
    reach = MOST_RADII * max((spokes[k].radius for k in own), default=np.inf)
    bulk = np.clip(np.quantile(framed, [0.01, 0.99], axis=0), -reach, reach)
    corners = np.vstack([np.zeros(2), tips[own], bulk])
    middle, half = start + (corners.min(0) + corners.max(0)) / 2, 0.6 * np.ptp(corners, 0).max()
    if half > 0:
        panel.set(
            xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half)
        )
    panel.set_aspect("equal")


def _optional(module: str, method: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise ImportError(f"{method} needs {library}; run: pip install {library}") from error
