"""Arms that leave their junction in another direction than before."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from pipeline.results import Arm, Site
from pipeline.streets.changes.ground import GroundPair, View
from pipeline.streets.changes.names import angle_between, closest_first
from pipeline.streets.model import MAP_CELL
from pipeline.streets.street_map import StreetMap

SAME_ARM_DEGREES = 35.0
# An arm is looked at between these distances from its junction, in metres.
NEAR, FAR = 8.0, 36.0
# The chance of a street must have risen by this much on one side, and fallen so on the other,
# over this many square metres of each.
_SWING, _LEAST_AREA = 0.25, 24.0


class Turn(NamedTuple):
    """`score` is 1 where the evidence is just enough."""

    site: Site
    was: Arm
    now: Arm
    score: float


def find_turns(
    old: Site, new: Site, before: StreetMap, after: StreetMap, unit_m: float, least_degrees: float
) -> Iterator[Turn]:
    """Those arms whose bearings differ, where the ground shows that the street has swung."""
    angles = [
        (angle, i, j)
        for (i, was), (j, now) in product(enumerate(old.spokes), enumerate(new.spokes))
        if (angle := angle_between(was.bearing, now.bearing)) <= SAME_ARM_DEGREES
    ]
    pairs = [(old.spokes[i], new.spokes[j]) for i, j in closest_first(angles)]
    pairs = [(a, b) for a, b in pairs if angle_between(a.bearing, b.bearing) >= least_degrees]
    if not pairs:
        return
    x, y, reach = new.x * unit_m, new.y * unit_m, 2 * FAR
    box = x - reach, y - reach, x + reach, y + reach
    ground = GroundPair(View(before, box), View(after, box))
    for was, now in pairs:
        if (score := _swing(ground, complex(x, y), was, now)) >= 1:
            yield Turn(new, was, now, score)


def _swing(ground: GroundPair, center: complex, was: Arm, now: Arm) -> float:
    first, second = (view.street for view in ground.views)
    north, east = (np.indices(first.values.shape) + 0.5) * ground.cell
    places = first.west + east + 1j * (first.south + north) - center
    gain = (second.values - first.values) * ground.surveyed
    shift = (ground.tones[1] - ground.tones[0]) / ground.clear_shift
    scores = []
    for arm, sign in ((was, -1), (now, 1)):
        local = places * np.exp(1j * np.radians(arm.bearing - 90))
        on_arm = (local.real > NEAR) & (local.real < FAR) & (abs(local.imag) < arm.width / 2 + 1)
        swung = on_arm & (sign * gain > _SWING)
        if ground.cell != MAP_CELL:
            scores.append(swung.sum() * ground.cell**2 / _LEAST_AREA)
            continue
        weights = swung * ground.shared
        is_enough = weights.sum() * ground.cell**2 >= _LEAST_AREA
        scores.append(np.average(sign * shift, weights=weights) if is_enough else 0)
    return float(min(scores))
