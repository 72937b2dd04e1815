"""Figures of a cloud and of directions in it, in any dimension, as inline SVG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mcda.arrays import Floats, Indices
from mcda.views import IN_PLANE, Plane, color_of, span
from pipeline.outputs.page import render_page

MAX_DOTS = 4000

_SIZE, _REACH = 400, 176  # of the square, and of its longest ray, in pixels
_CROWD_BINS = 90


class Ray(NamedTuple):
    """A line from the centre along the unit vector `direction`, in the cloud's units.

    One that is not `framed` takes no part in choosing a figure's scale, and is cut at its edge.
    """

    label: str
    direction: Floats
    length: float
    color: str
    dashed: bool = False
    two_sided: bool = False
    framed: bool = True


def draw_cloud(
    offsets: Floats,
    plane: Plane,
    rays: Sequence[Ray],
    labels: Indices | None = None,
    profile: Floats | None = None,
    unit: str = "",
) -> Markup:
    """A figure of points, given from the centre, and of `rays`, projected on `plane`.

    `labels` colour the points, as by `color_of`. `profile` holds radii at equal angles round the
    plane, anticlockwise from the right. A missing coordinate is drawn at the centre's.
    """
    step = -(-len(offsets) // MAX_DOTS)
    points = np.nan_to_num(offsets[::step]) @ plane.axes.T
    labels = np.full(len(points), -1) if labels is None else labels[::step]
    reach, tips = _frame(points, plane.axes, rays, profile)
    scale = _REACH / reach
    is_shown = np.abs(points).max(axis=1) * scale < _SIZE / 2
    bar = _round_down(reach / 2)
    figure = render_page(
        "cloud_figure.html",
        size=_SIZE,
        title=plane.title,
        n_hidden=int((~is_shown).sum()),
        n_dots=len(points),
        dots=[
            (color_of(label), _path(points[is_shown & (labels == label)] * scale, "M{},{}h0"))
            for label in np.unique(labels).tolist()
        ],
        rays=[(ray, *_place_ray(tip * scale)) for ray, tip in zip(rays, tips, strict=True)],
        outline="" if profile is None else _outline(profile * scale),
        bar=(f"{bar:g} {unit}", round(bar * scale)),
    )
    return Markup(figure.decode())


def draw_turntable(
    offsets: Floats, rays: Sequence[Ray], labels: Indices, names: Sequence[str]
) -> Markup:
    """A figure that the reader turns. Above three dimensions, it shows the first rays' span."""
    is_whole = offsets.shape[1] == 3
    directions = [ray.direction for ray in rays]
    axes = np.eye(3) if is_whole else span(_distinct(directions), offsets, 3)
    points = offsets @ axes.T
    reach, tips = _frame(points, axes, rays)
    scale = _REACH / reach
    is_near = np.abs(points).max(axis=1) * scale < _SIZE
    scene = {
        "size": _SIZE,
        "axes": list(names) if is_whole else [],
        "dots": [
            (color_of(label), (points[is_near & (labels == label)] * scale).round(1).tolist())
            for label in np.unique(labels).tolist()
        ],
        "rays": [
            (ray.label, ray.color, ray.dashed, (tip * scale).round(1).tolist())
            for ray, tip in zip(rays, tips, strict=True)
        ],
    }
    title = (
        "The cloud in space"
        if is_whole
        else "The space of the longest spokes"
        if rays
        else "The widest space"
    )
    return Markup(render_page("turntable_figure.html", title=title, scene=scene).decode())


def _distinct(directions: Sequence[Floats]) -> list[Floats]:
    """Those well out of the span of the earlier ones. An axis's second end adds only its error."""
    kept: list[Floats] = []
    for direction in directions:
        basis = np.linalg.qr(np.reshape(kept, (-1, len(direction))).T)[0]
        if len(kept) < 3 and np.linalg.norm(direction @ basis) < IN_PLANE:
            kept.append(direction)
    return kept


def draw_profile(offsets: Floats, plane: Plane, rays: Sequence[Ray], profile: Floats) -> Markup:
    """The `profile` of `draw_cloud` unrolled, over the number of points at each angle."""
    counts = np.histogram(turns_round(plane, offsets), _CROWD_BINS, (0, 1))[0]
    steps = np.linspace(0, 340, _CROWD_BINS + 1)[1:]
    turns = turns_round(plane, np.reshape([ray.direction for ray in rays], (-1, offsets.shape[1])))
    radii = np.nan_to_num(np.append(profile, profile[0]))
    unit = _round_down(max(radii.max(), 1e-300) / 2)
    top = unit * max(np.ceil(radii.max() / unit), 1)
    curve = np.column_stack([np.linspace(0, 340, len(radii)), 90 * radii / top])
    figure = render_page(
        "profile_figure.html",
        crowd=_path(np.column_stack([steps, 90 * counts / counts.max()]), "V{1}H{0}"),
        top=f"{top:.3g}",
        curve=_path(curve, "L{},{}"),
        marks=zip(rays, (turns * 340).round().tolist(), strict=True),
    )
    return Markup(figure.decode())


def turns_round(plane: Plane, offsets: Floats) -> Floats:
    """Each point's angle in the plane, anticlockwise from the right, from 0 to 1."""
    right, up = plane.axes @ offsets.T
    return (np.arctan2(up, right) / (2 * np.pi)).round(3) % 1


def _frame(
    points: Floats, axes: Floats, rays: Sequence[Ray], profile: Floats | None = None
) -> tuple[float, Floats]:
    """How far a figure reaches, and where its rays end.

    It shows the rays and most of the points: a heavy tail must not shrink the rest to a dot.
    """
    tips = np.array([axes @ ray.direction * ray.length for ray in rays]).reshape(-1, len(axes))
    lengths = np.hypot.reduce(tips, axis=1)
    distances = np.abs(points).max(axis=1)
    median, most = np.quantile(distances, [0.5, 0.99])
    longest = lengths.max(initial=0, where=np.array([ray.framed for ray in rays], bool))
    outline = 0 if profile is None else np.nan_to_num(profile).max()
    bulk = min(most, 2 * max(longest, 2 * median))
    reach = float(max(longest, outline, bulk) or distances.max() or 1)
    return reach, tips * (reach / np.maximum(lengths, reach))[:, None]


def _round_down(value: float) -> float:
    power = 10.0 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step == 1 or step * power <= value))


def _place_ray(tip: Floats) -> tuple[list[float], list[float] | None]:
    """Where a ray ends and where its label goes, unless it points at the viewer."""
    length = np.hypot(*tip)
    end = (tip * (1, -1)).round(1)
    return end.tolist(), (end * (1 + 12 / length)).round(1).tolist() if length > 12 else None


def _outline(radii: Floats) -> str:
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    ring = np.nan_to_num(radii)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return _path(ring, "{},{} ")


def _path(points: Floats, step: str) -> str:
    return "".join(step.format(x, y) for x, y in (points * (1, -1)).round(1).tolist())
