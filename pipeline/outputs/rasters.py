"""The report's pictures as deflated bytes, which the page unpacks only when it shows them."""

from __future__ import annotations

import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.streets.site_picture import SHADES, SitePicture

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from mcda.arrays import Floats
    from pipeline.store.overview import Overview

PICTURE_BUDGET = 14_000_000
# From best to smallest: every how many pixels one is kept, and in how many shades.
_QUALITIES = ((1, 32), (1, 8), (1, 4), (2, 8), (2, 4))
_TRIAL_PICTURES = 40
_RAISED_METRES = 2.5


def pack_pictures(pictures: Sequence[SitePicture | None]) -> list[str]:
    """One line a picture, at the best quality that fits the budget; past it, empty lines."""
    present = [picture for picture in pictures if picture]
    trial = present[:: len(present) // _TRIAL_PICTURES + 1]
    for quality in _QUALITIES:
        size = sum(len(_pack_picture(picture, *quality)) for picture in trial)
        if size * len(present) <= PICTURE_BUDGET * len(trial):
            break
    lines, total = [], 0
    for picture in pictures:
        lines.append(_pack_picture(picture, *quality) if picture and total < PICTURE_BUDGET else "")
        total += len(lines[-1])
    return lines


def _pack_picture(picture: SitePicture, stride: int, shades: int) -> str:
    """Its frame as "x y half-width size", its pixels, and its profile in 255ths of a half-width."""
    pixels = np.frombuffer(picture.pixels, np.uint8).reshape(picture.size, picture.size)
    size = picture.size // stride
    kept = ((np.arange(size) + 0.5) * picture.size / size).astype(int)
    codes = np.arange(256)
    step = (256 - SHADES) / shades
    coarse = np.where(codes < SHADES, codes, SHADES + ((codes - SHADES) // step + 0.5) * step)
    profile = np.nan_to_num(picture.profile) * 255 / picture.half_width
    content = coarse.astype(np.uint8)[pixels[np.ix_(kept, kept)]].tobytes()
    content += np.clip(profile.round(), 0, 255).astype(np.uint8).tobytes()
    return f"{picture.x:.3f} {picture.y:.3f} {picture.half_width:.6g} {size} {_deflate(content)}"


def pack_overview(overview: Overview, unit_m: float) -> dict[str, Any] | None:
    """The map's backdrop. Code 0 is empty, 1-127 shade the ground, and 128-255 what is raised."""
    known = np.isfinite(overview.height)
    if not known.any():
        return None
    rows, columns = known.shape
    cell_m = max((overview.bounds[2] - overview.bounds[0]) * unit_m / columns, 1e-3)
    floor = np.where(known, overview.height, np.inf)
    height = np.where(known, overview.height, _lowest_nearby(floor, 2))
    raised = floor - np.where(known, _lowest_nearby(floor, max(int(20 / cell_m), 1)), 0)
    is_raised = raised > _RAISED_METRES + 0.05 * cell_m
    light = _sunlight(np.where(np.isfinite(height), height, np.nan), cell_m)
    tone = np.where(is_raised, light, 0.7 * _ranks(overview.intensity) + 0.3 * light)
    codes = np.where(known, 128 * is_raised + 3 + (tone * 31).round() * 4, 0).astype(np.uint8)
    return {
        "bounds": [float(edge) for edge in overview.bounds],
        "rows": rows,
        "columns": columns,
        "pixels": _deflate(codes.tobytes()),
    }


def _lowest_nearby(values: Floats, reach: int) -> Floats:
    """The minimum over a square of about `reach` cells each way, in steps that double."""
    values = values.copy()
    for view in (values, values.T):
        for shift in 2 ** np.arange(reach.bit_length()):
            view[shift:] = np.minimum(view[shift:], view[:-shift])
            view[:-shift] = np.minimum(view[:-shift], view[shift:])
    return values


def _sunlight(height: Floats, cell_m: float) -> Floats:
    """From 0 to 1, for a sun in the north-west."""
    rise = np.zeros_like(height)
    rise[1:, 1:] = np.nan_to_num(height[1:, 1:] - height[:-1, :-1])
    return 0.5 + np.arctan(rise / cell_m) / np.pi


def _ranks(values: NDArray[np.float32]) -> Floats:
    """Values spread evenly from 0 to 1, since intensity has no fixed scale."""
    known = values[np.isfinite(values)]
    levels = np.unique(np.quantile(known, np.linspace(0, 1, 17))) if known.size else known
    if len(levels) < 2:
        return np.full(values.shape, 0.5)
    return np.nan_to_num(np.interp(values, levels, np.linspace(0, 1, len(levels))), nan=0.5)


def _deflate(content: bytes) -> str:
    return b64encode(zlib.compress(content, 4)).decode()
