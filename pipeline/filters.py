"""Which points an analysis looks at, and how that is written on the command line."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

lazy import numpy as np
lazy from numpy.typing import NDArray

from pipeline.errors import UsageError

GROUND = 2
# 11 is the standard's road surface, and 17 its bridge deck, for which Dutch surveys use 26.
STREET_CLASSES = (GROUND, 11, 17, 26)
NOISE_CLASSES = (7, 18)

Range = tuple[float, float]
# Text as typed on the command line, or numbers as listed in a configuration.
Setting = str | float | Sequence[float] | None


class Attributes(Protocol):
    """What a filter reads of lidar points. `z` is in metres."""

    @property
    def z(self) -> NDArray[np.float64]: ...
    @property
    def classification(self) -> NDArray[np.uint8]: ...
    @property
    def intensity(self) -> NDArray[np.float32]: ...
    @property
    def withheld(self) -> NDArray[np.bool_]: ...


@dataclass(frozen=True)
class PointFilter:
    """A choice of points. `None` admits everything; ranges include both ends.

    Noise is left out unless `classes` names it, and withheld points unless `keep_withheld`.
    `z` is in metres above the datum, and `height` in metres above the local ground.
    """

    classes: tuple[int, ...] | None = None
    intensity: Range | Literal["auto"] | None = None
    z: Range | None = None
    height: Range | None = None
    keep_withheld: bool = False

    @classmethod
    def parse(
        cls,
        classes: Setting = None,
        intensity: Setting = None,
        z: Setting = None,
        height: Setting = None,
        keep_withheld: bool = False,
        *,
        streets: bool = False,
    ) -> PointFilter:
        """Read the options. Those left out admit everything or, with `streets`, seek streets."""
        heights = _parse_range("height", height)
        at_ground_level = heights is None or heights[0] <= 0 <= heights[1]
        chosen = None if classes is None else _parse_classes(classes)
        on_ground = at_ground_level and (chosen is None or GROUND in chosen)
        automatic = _is_word(intensity, "auto")
        if automatic and not streets:
            raise UsageError(
                "--intensity auto leaves the street surface to the street model, so it needs "
                "`mcda sites` or `mcda discover`; give LO:HI or all."
            )
        learn = automatic or (intensity is None and streets and on_ground)
        intensities: Range | Literal["auto"] | None
        intensities = "auto" if learn else _parse_range("intensity", intensity)
        return cls(chosen, intensities, _parse_range("z", z), heights, keep_withheld)

    @property
    def seeks_streets(self) -> bool:
        """Whether this is about the ground, rather than about structures that stand on it."""
        if self.height is not None and self.height[0] > 0:
            return False
        classes = self.classes
        return classes is None or max(classes) <= 1 or not set(classes).isdisjoint(STREET_CLASSES)

    @property
    def is_open(self) -> bool:
        """Whether every usable point passes."""
        return not (self.classes or self.z or self.height or isinstance(self.intensity, tuple))

    def for_classes(self, present: Collection[int]) -> PointFilter:
        """In a tile whose ground is not classified, any point may be the ground asked for."""
        is_moot = GROUND in (self.classes or ()) and GROUND not in present
        return replace(self, classes=None) if is_moot else self

    def usable(self, points: Attributes) -> NDArray[np.bool_]:
        """The points that are real measurements: neither withheld nor unwanted noise."""
        keep = np.ones(len(points.z), bool) if self.keep_withheld else ~points.withheld
        for code in NOISE_CLASSES:
            if code not in (self.classes or ()):
                keep &= points.classification != code
        return keep

    def mask(self, points: Attributes) -> NDArray[np.bool_]:
        """The points that pass every part but `height` and `auto`, which must be learned."""
        keep = self.usable(points)
        if self.classes is not None:
            chosen = np.zeros(256, dtype=bool)
            chosen[list(self.classes)] = True
            keep &= chosen[points.classification]
        if isinstance(self.intensity, tuple):
            keep &= within(points.intensity, self.intensity)
        if self.z is not None:
            keep &= within(points.z, self.z)
        return keep

    def describe(self) -> dict[str, str]:
        """Each part as it would be typed, for results and reports."""
        return {
            "classes": "all" if self.classes is None else ",".join(map(str, self.classes)),
            "intensity": "auto" if self.intensity == "auto" else _format_range(self.intensity),
            "z": _format_range(self.z),
            "height": _format_range(self.height),
            "withheld": "kept" if self.keep_withheld else "left out",
        }


def within(values: NDArray[np.number], limits: Range) -> NDArray[np.bool_]:
    """Which `values` lie in a range, ends included."""
    return (values >= limits[0]) & (values <= limits[1])


def _is_word(setting: Setting, word: str) -> bool:
    return isinstance(setting, str) and setting.strip().lower() == word


def _parts(setting: Setting, separator: str) -> list[str]:
    if isinstance(setting, Sequence) and not isinstance(setting, str):
        return [str(part) for part in setting]
    return [part.strip() for part in re.split(separator, str(setting).strip())]


def _parse_classes(setting: Setting) -> tuple[int, ...] | None:
    if _is_word(setting, "all"):
        return None
    parts = [part for part in _parts(setting, r"[,;\s]+") if part]
    if not parts or not all(re.fullmatch(r"\d{1,3}", part) and int(part) < 256 for part in parts):
        raise UsageError(
            f"--classes {setting!r} is not understood; "
            "give class numbers from 0 to 255, such as 2,11, or all."
        )
    return tuple(sorted({int(part) for part in parts}))


def _parse_range(name: str, setting: Setting) -> Range | None:
    if setting is None or _is_word(setting, "all"):
        return None
    try:
        low_text, high_text = _parts(setting, ":")
        low, high = float(low_text or "-inf"), float(high_text or "inf")
    except ValueError:
        low = high = math.nan
    if not low <= high:
        raise UsageError(
            f"--{name} {setting!r} is not a range; give LO:HI with LO no greater than HI, "
            "such as 0:30. Either end may be left out."
        )
    return low, high


def _format_range(limits: Range | None) -> str:
    if limits is None:
        return "all"
    return ":".join(f"{end:.15g}" if math.isfinite(end) else "" for end in limits)
