"""A simulated airborne survey of one square patch of a town."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pipeline.town.furnish import GRASS, GROUND, NOISE, TREE, Shape

PATCH = 50.0
CELL = 0.2
POINT = np.dtype(
    [(name, "f8") for name in "xyz"]
    + [("intensity", "u2")]
    + [(name, "u1") for name in ("classification", "return_number", "number_of_returns")]
)
FLIGHT_SPACING, FLIGHT_OVERLAP = 170.0, 50.0
CANOPY_COVER = 0.75
NOISE_SHARE = 2e-4


class _Canvas:
    """Rasters of a patch: the ground's intensity, what stands on it, and the canopy above."""

    def __init__(self, corner: complex, shapes: Iterable[Shape]) -> None:
        side = round(PATCH / CELL)
        self.corner = corner
        self.intensity = np.full((side, side), GRASS)
        self.classification = np.full((side, side), GROUND, np.uint8)
        self.height = np.zeros((side, side))
        self.canopy = np.zeros((side, side))
        for shape in shapes:
            self._paint(shape)

    def _paint(self, shape: Shape) -> None:
        center = shape.center - self.corner
        box = tuple(
            slice(
                max(0, int((at - shape.reach) / CELL)), max(0, int((at + shape.reach) / CELL) + 1)
            )
            for at in (center.real, center.imag)
        )
        ticks = (np.arange(len(self.height)) + 0.5) * CELL
        local = (ticks[box[0], None] + 1j * ticks[box[1]] - center) / shape.heading
        along = np.maximum(np.abs(local.real) - shape.length / 2, 0)
        across = np.maximum(np.abs(local.imag) - shape.width / 2, 0)
        inside = along**2 + across**2 <= shape.margin**2
        if shape.classification == GROUND:
            self.intensity[box][inside] = shape.value
        elif shape.classification == TREE:
            self.canopy[box][inside] = shape.value
        else:
            self.height[box][inside] = shape.value
            self.classification[box][inside] = shape.classification


def survey_patch(
    rng: np.random.Generator, corner: complex, shapes: Iterable[Shape], density: float, hard: bool
) -> NDArray[np.void]:
    """The returns from the patch whose south-west corner is `corner`, as `POINT` records."""
    canvas = _Canvas(corner, shapes)
    u, v, gain = _pulses(rng, corner, density, hard)
    cell = (u / CELL).astype(int), (v / CELL).astype(int)
    classification, height = canvas.classification[cell], canvas.height[cell]
    intensity = np.where(classification == GROUND, canvas.intensity[cell], 900.0)

    canopy = canvas.canopy[cell]
    shaded = canopy > height
    if hard:
        intensity[shaded] *= 0.55
    leaves = shaded & (rng.random(len(u)) < CANOPY_COVER)
    height[leaves] = canopy[leaves] * rng.uniform(0.5, 1, leaves.sum())
    classification[leaves], intensity[leaves] = TREE, 400.0

    stray = rng.random(len(u)) < NOISE_SHARE
    height[stray], classification[stray] = rng.uniform(-15, 60, stray.sum()), NOISE

    points = np.empty(len(u), POINT)
    points["x"], points["y"] = corner.real + u, corner.imag + v
    points["z"] = _terrain(points["x"], points["y"], hard) + height + rng.normal(0, 0.03, len(u))
    points["classification"] = classification
    points["intensity"] = intensity * gain * rng.lognormal(0, 0.22 if hard else 0.15, len(u))
    points["number_of_returns"] = 1 + shaded
    points["return_number"] = 1 + (shaded & ~leaves)
    return points


def _pulses(
    rng: np.random.Generator, corner: complex, density: float, overlap: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Where pulses land within the patch, in scan order, and their flight line's gain."""
    side = max(1, round(PATCH * density**0.5))
    passes = 2 if overlap else 1
    cells = np.tile(np.indices((side, side)).reshape(2, -1), passes)
    u, v = (cells + rng.uniform(0, 0.999, cells.shape)) * PATCH / side
    if not overlap:
        return u, v, np.ones(len(u))
    line, across = np.divmod(corner.real + u + 0.3 * (corner.imag + v), FLIGHT_SPACING)
    earlier = np.arange(len(u)) >= side**2
    kept = ~earlier | (across < FLIGHT_OVERLAP)
    return u[kept], v[kept], np.where((line - earlier) % 2, 1.2, 0.85)[kept]


def _terrain(x: NDArray[np.float64], y: NDArray[np.float64], hilly: bool) -> NDArray[np.float64]:
    plain = 40 + 0.004 * x
    return plain + 7 * np.sin(x / 90) * np.cos(y / 120) if hilly else plain
