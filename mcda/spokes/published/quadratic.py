"""The two-dimensional ℓ1 MCDA of Tian, Jin, Lavery and Fang, which fits parabolas to the radii."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.errors import DataError, ParameterError
from mcda.lad import fit_lad
from mcda.spokes.published.paper import PaperSettings, orthogonal_direction, unit_directions
from mcda.spokes.steps.polar import to_polar

# The final fit's window, as a multiple of the climb's. The source leaves it open.
WIDER = 2
# Angles closer than this differ only by rounding.
SAME_ANGLE = 1e-12


def quadratic_spokes(centered: Floats, settings: PaperSettings) -> tuple[Floats, Floats]:
    """Give the (k, 2) major directions of complete, centred points and their median radii.

    They come longest first. Radii are ℓ1 lengths and angles are arcs of the ℓ1 unit diamond,
    so that even a round cloud peaks on the diagonals; `radius_norm=2` makes both Euclidean.
    """
    if centered.shape[1] != 2:
        raise DataError(
            f"method='quadratic' needs points in 2 dimensions, not {centered.shape[1]};"
            " use method='auto' or 'paper'."
        )
    polar = to_polar(centered, settings.radius_norm or 1)
    if len(polar.radii) < 3:
        return np.empty((0, 2)), np.empty(0)
    profile = _Profile(polar.directions, polar.radii, settings)
    peaks = sorted({profile.refine(peak) for peak in _peaks(profile, settings)}, reverse=True)
    # Climbs end all over one summit. Peaks within one window of a higher one are the same spoke.
    kept: list[_Peak] = []
    for peak in peaks:
        if not any(profile.holds(higher.place, peak.place) for higher in kept):
            kept.append(peak)
    directions = [profile.direction(peak.angle) for peak in kept]
    return np.reshape(directions, (-1, 2)), np.array([peak.radius for peak in kept])


class _Peak(NamedTuple):
    """The highest point of the parabola over one window."""

    radius: float
    angle: float
    place: int
    is_inside: bool


class _Profile:
    """Radius against angle, in order around the centre."""

    def __init__(self, directions: Floats, radii: Floats, settings: PaperSettings) -> None:
        measure = settings.angle_norm or (2 if settings.radius_norm == 2 else 1)
        if measure not in (1, 2):
            raise ParameterError(f"angle_norm={measure!r}: method='quadratic' takes only 1 or 2.")
        self.on_diamond = measure == 1
        self.period = 8.0 if self.on_diamond else 2 * np.pi
        angles = self.angles_of(directions)
        order = np.argsort(angles, kind="stable")
        self.size = len(order)
        self.half = max(1, settings.neighbor_count(self.size) // 2)
        self.reach = settings.neighbor_angle and settings.neighbor_angle * self.period / (2 * np.pi)
        # Three turns, so that a window never wraps.
        self.angles = (angles[order] + self.period * np.array([[-1], [0], [1]])).ravel()
        self.radii = np.tile(radii[order], 3)
        self._fits: dict[int, _Peak] = {}

    def angles_of(self, directions: Floats) -> Floats:
        x, y = directions.T
        if not self.on_diamond:
            return np.arctan2(y, x) % self.period
        across = x / (np.abs(x) + np.abs(y))
        return np.where(y >= 0, 2 * (1 - across), 6 + 2 * across)

    def direction(self, angle: float) -> Floats:
        if not self.on_diamond:
            return np.array([np.cos(angle), np.sin(angle)])
        x = 1 - angle / 2 if angle <= 4 else angle / 2 - 3
        y = (1 - abs(x)) * (1 if angle <= 4 else -1)
        return np.array([x, y]) / np.hypot(x, y)

    def place_of(self, angle: float) -> int:
        """The position of the point nearest to an angle of the first turn: the middle of a tie."""
        above = int(np.searchsorted(self.angles, angle))
        below_is_nearer = angle - self.angles[above - 1] < self.angles[above] - angle
        nearest = self.angles[above - below_is_nearer]
        first, stop = np.searchsorted(self.angles, [nearest - SAME_ANGLE, nearest + SAME_ANGLE])
        return int(first + stop) // 2 % self.size

    def window(self, place: int, widen: int = 1) -> slice:
        middle, most = place + self.size, (self.size - 1) // 2
        left = right = widen * self.half
        if self.reach:
            angle, reach = self.angles[middle], widen * self.reach
            left = middle - int(np.searchsorted(self.angles, angle - reach))
            right = int(np.searchsorted(self.angles, angle + reach, "right")) - middle - 1
        return slice(middle - min(left, most), middle + min(right, most) + 1)

    def holds(self, place: int, other: int) -> bool:
        window = self.window(place, WIDER)
        return (other - window.start) % self.size < window.stop - window.start

    def climb_from(self, place: int) -> _Peak:
        """Move the window to its higher end until the maximum is inside, or a window recurs."""
        seen: dict[int, _Peak] = {}
        while place not in seen:
            if place not in self._fits:
                self._fits[place] = self._fit(place, 1)
            seen[place] = peak = self._fits[place]
            if peak.is_inside:
                return peak
            place = peak.place
        return max(list(seen.values())[list(seen).index(place) :])

    def refine(self, peak: _Peak) -> _Peak:
        return self._fit(peak.place, WIDER)

    def _fit(self, place: int, widen: int) -> _Peak:
        window, middle = self.window(place, widen), self.angles[place + self.size]
        offsets, radii = self.angles[window] - middle, self.radii[window]
        span, typical = np.abs(offsets).max(), float(np.median(radii))
        if span < SAME_ANGLE:
            return _Peak(typical, middle, self.place_of(middle), True)
        offsets = offsets / span
        bend, slope, level = parabola = fit_lad(np.vander(offsets, 3), radii / typical)
        is_inside = bend < 0 and offsets[0] < -slope / (2 * bend) < offsets[-1]
        choices = np.array([-slope / (2 * bend)] if is_inside else offsets[[0, -1]])
        best = choices[np.polyval(parabola, choices).argmax()]
        # Across a gap in the angles a parabola can soar above every point.
        radius = np.clip(typical * (level + best * (slope + best * bend)), radii.min(), radii.max())
        angle = float((middle + span * best) % self.period)
        return _Peak(float(radius), angle, self.place_of(angle), bool(is_inside))


def _peaks(profile: _Profile, settings: PaperSettings) -> set[_Peak]:
    def climb_beside(direction: Floats) -> _Peak:
        return profile.climb_from(profile.place_of(profile.angles_of(direction[None])[0]))

    rng = np.random.default_rng(settings.seed)
    if not isinstance(settings.starts, str):
        return set(map(climb_beside, unit_directions(settings.starts, 2, "starts")))
    if settings.starts == "random":
        places = rng.permutation(profile.size)[: settings.n_starts].tolist()
        return set(map(profile.climb_from, places))
    peaks: list[_Peak] = []
    if settings.starts == "orthogonal":
        for _ in range(settings.n_starts):
            found = [profile.direction(peak.angle) for peak in peaks[-1:]]
            peaks.append(climb_beside(orthogonal_direction(found, 2, rng)))
        return set(peaks)
    place = 0
    while place < profile.size:  # Windows that overlap by half leave no summit out.
        peaks.append(profile.climb_from(place))
        place = max(place + 1, profile.window(place).stop - 1 - profile.size)
    return set(peaks)
