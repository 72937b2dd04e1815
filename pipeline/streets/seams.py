"""Put tiles' brightness on one scale, by comparing the readings that face across their seams."""

from itertools import combinations

import numpy as np

from mcda.arrays import Floats, Indices
from pipeline.streets.cells import Readings, Scales

# Readings face one another within this many cells, and nearer if that leaves this many pairs.
_REACH, _ENOUGH = 3, 60
_STEPS = sorted(
    np.ndindex(2 * _REACH + 1, 2 * _REACH + 1), key=lambda at: np.hypot(*np.subtract(at, _REACH))
)
# Kolmogorov-Smirnov distances that show another scale: along a seam, and between whole tiles.
_ON_SEAM, _ANYWHERE = 0.3, 0.9
# Facing readings must have this correlation for one scale to be converted to the other.
_RELATED = 0.4


def match_tiles(readings: Readings, n_tiles: int, side: int) -> Scales:
    """Tiles share a scale unless their readings show that they do not.

    A scale that differs is converted to its neighbour's where the seam shows how.
    """
    scales = Scales.apart(n_tiles)
    order = np.argsort(readings.tiles.astype(np.uint16), kind="stable")
    owned = np.split(order, np.cumsum(np.bincount(readings.tiles, minlength=n_tiles))[:-1])
    tiles = {
        n: _Tile(readings.cells[r], readings.values[r], side) for n, r in enumerate(owned) if len(r)
    }
    seams = {(a, b): tiles[a].facing(tiles[b]) for a, b in combinations(tiles, 2)}
    apart: list[tuple[int, int]] = []
    for a, b in sorted(seams, key=lambda pair: -seams[pair].size):
        joined = {scales.like[a], scales.like[b]}
        if len(joined) == 1 or any({scales.like[c], scales.like[d]} == joined for c, d in apart):
            continue
        on_seam = seams[a, b].size and _differ(*seams[a, b], limit=_ON_SEAM)
        if on_seam or _differ(tiles[a].sample, tiles[b].sample, limit=_ANYWHERE):
            apart.append((a, b))
        else:
            scales.like[scales.like == scales.like[b]] = scales.like[a]
    _convert(scales, seams)
    return scales


class _Tile:
    """One tile's readings as a raster over its own bounds, with NaN where it has none."""

    def __init__(self, cells: Indices, values: Floats, side: int) -> None:
        places = np.array(np.divmod(cells.astype(np.int32), np.int32(side)))
        self.low, self.high = places.min(axis=1), places.max(axis=1) + 1
        self.values = np.full(self.high - self.low, np.nan)
        self.values[tuple(places - self.low[:, None])] = values
        self.sample = values[:: len(values) // 2000 + 1]

    def facing(self, other: _Tile) -> Floats:
        """The (2, N) readings of this tile and the other that lie side by side."""
        pairs, distance = [np.empty((2, 0))], 0.0
        if (np.maximum(self.low, other.low) >= np.minimum(self.high, other.high) + _REACH).any():
            return pairs[0]
        for step in np.subtract(_STEPS, _REACH):
            if np.hypot(*step) > distance and sum(p.shape[1] for p in pairs) >= _ENOUGH:
                break
            distance = np.hypot(*step)
            low = np.maximum(self.low, other.low + step)
            high = np.minimum(self.high, other.high + step)
            if (low < high).all():
                both = np.array([self._part(low, high), other._part(low - step, high - step)])
                pairs.append(both[:, ~np.isnan(both).any(axis=0)])
        return np.hstack(pairs)

    def _part(self, low: Indices, high: Indices) -> Floats:
        return self.values[tuple(map(slice, low - self.low, high - self.low, strict=True))]


def _convert(scales: Scales, seams: dict[tuple[int, int], Floats]) -> None:
    """Join scales by a straight line through the readings that face, longest seam first."""
    like, gains, offsets = scales
    refused = set()
    while True:
        between: dict[tuple[int, int], list[Floats]] = {}
        for (a, b), values in seams.items():
            if like[a] != like[b]:
                values = values * gains[[a, b], None] + offsets[[a, b], None]
                key = min(like[a], like[b]), max(like[a], like[b])
                between.setdefault(key, []).append(values if like[a] < like[b] else values[::-1])
        pooled = {key: np.hstack(parts) for key, parts in between.items() if key not in refused}
        if not pooled:
            return
        first, second = key = max(pooled, key=lambda key: pooled[key].size)
        if line := _line(pooled[key]):
            moved = like == second
            like[moved], offsets[moved] = first, offsets[moved] * line[0] + line[1]
            gains[moved] *= line[0]
        else:
            refused.add(key)


def _line(pairs: Floats) -> tuple[float, float] | None:
    """The gain and offset that give the second row the first one's mean and spread."""
    if pairs.shape[1] < _ENOUGH:
        return None
    pairs = pairs.clip(*np.quantile(pairs, [0.05, 0.95], axis=1, keepdims=True))
    means, spreads = pairs.mean(axis=1), pairs.std(axis=1)
    if (
        not np.ptp(pairs, axis=1).all()
        or abs(related := np.asarray(np.corrcoef(pairs))[0, 1]) < _RELATED
    ):
        return None
    gain = np.sign(related) * spreads[0] / spreads[1]
    return gain, means[0] - gain * means[1]


def _differ(*samples: Floats, limit: float) -> bool:
    """Whether the Kolmogorov-Smirnov distance of two samples is clearly above `limit`."""
    ordered = [np.sort(sample) for sample in samples]
    probes = np.concatenate([own[:: len(own) // 64 + 1] for own in ordered])
    a, b = (np.searchsorted(own, probes, "right") / len(own) for own in ordered)
    # Readings along a seam resemble their neighbours, so chance allows much.
    chance = 5.5 / np.sqrt(min(map(len, samples)))
    return bool(abs(a - b).max() > limit + (1 - limit) * chance)
