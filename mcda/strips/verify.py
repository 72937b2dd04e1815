"""Judge a strip: occupied from the centre outward, and emptier on both flanks."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.corridors import FLANK, hub_radius
from mcda.strips.model import Samples, Shape, Strip


class Evidence(NamedTuple):
    length: float
    gap: float
    fill: float
    seen: float
    weak: float
    strong: float
    zweak: float
    zstrong: float
    own: float


def weigh(
    samples: Samples, center: Floats, strip: Strip, taken: Mask, radius: float, shape: Shape
) -> Evidence:
    along, across = samples.about(center, strip.bearing)
    across -= strip.offset
    half = strip.width / 2
    ahead = (along > 0) & (along < radius)
    lane = np.flatnonzero(ahead & (np.abs(across) < max(half * 0.7, shape.narrowest / 2)))
    lane = lane[np.argsort(along[lane], kind="stable")]
    if not len(lane):
        return Evidence(0, 0, 0, 0, 0, 0, 0, 0, 0)
    gain = np.cumsum(samples.weight[lane] * (samples.share[lane] - 0.5))
    end = int(np.argmax(gain))
    length = along[lane[end]]
    gap = np.max(np.maximum.accumulate(np.maximum(gain[: end + 1], 0)) - gain[: end + 1])
    own = (along > hub_radius(radius) / 2) & (along <= length) & ~taken

    def mean(m: Mask) -> tuple[float, float]:
        n = samples.weight[m].sum()
        return n, samples.weight[m] @ samples.share[m] / (n + 1e-9)

    seen, fill = mean(own & (np.abs(across) < half))
    out = []
    for side in (-across, across):
        n, q = mean(own & (side >= half) & (side < half + FLANK))
        q = (q * n + 0.5) / (n + 1)
        out.append((fill - q, (fill - q) * 2 * np.sqrt(n * seen / (n + seen + 1e-9))))
    out.sort()
    return Evidence(
        length,
        gap / max(half * 1.4, shape.narrowest),
        fill,
        seen,
        out[0][0],
        out[1][0],
        out[0][1],
        out[1][1],
        seen / (1e-9 + samples.weight[ahead & (along <= length) & (np.abs(across) < half)].sum()),
    )


def confidence(e: Evidence, strip: Strip, radius: float, shape: Shape) -> float:
    margins = [
        (e.length / radius - shape.shortest) / 0.05,
        (e.fill - 0.72) / 0.04,
        (e.zweak - 1.0) / 0.5,
        (e.zweak + e.zstrong - 5.5) / 1,
        (0.6 - e.gap) / 0.15,
    ]
    return float(1 / (1 + np.exp(-max(min(margins), -30))))
