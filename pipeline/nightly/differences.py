"""The junctions and arms that appeared, vanished or turned between two runs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pipeline.results import FORMAT_VERSION, Site

# A discovered junction is named after its position, which new points may move a little.
SAME_JUNCTION_METRES = 12.0
SAME_ARM_DEGREES = 35.0

Pairs = list[tuple[int | None, int | None]]


class Difference(Struct, frozen=True, omit_defaults=True):
    """`listed` and `unlisted` are edits of the sites file, not changes on the ground."""

    subject: Literal["junction", "arm", "site"]
    change: Literal["appeared", "vanished", "turned", "listed", "unlisted"]
    site: str
    x: float
    y: float
    bearing: float | None = None
    previous_bearing: float | None = None

    def describe(self) -> str:
        if self.change == "turned":
            return f"arm turned from {self.previous_bearing:.0f}° to {self.bearing:.0f}°"
        if self.subject == "arm":
            bearing = self.previous_bearing if self.bearing is None else self.bearing
            return f"arm at {bearing:.0f}° {self.change}"
        return f"{self.subject} {self.change}"


class Changes(Struct, kw_only=True):
    """What `changes.json` holds.

    `not_compared` is the last known state of the sites that an unreadable tile hides. A later run
    compares with that, so that they neither vanish now nor appear when the tile is mended.
    """

    format_version: int = FORMAT_VERSION
    previous_run: str | None
    changes: list[Difference] = []
    not_compared: list[Site] = []

    @classmethod
    def parse(cls, content: bytes) -> "Changes":
        return msgspec.json.decode(content, type=cls)

    def render(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    def baseline(self, sites: Iterable[Site]) -> list[Site]:
        """What the next run compares with, given this run's `sites`."""
        return list({site.id: site for site in (*sites, *self.not_compared)}.values())


def compare_sites(
    before: Sequence[Site],
    after: Sequence[Site],
    *,
    is_hidden: Callable[[Site], bool],
    discovered: bool,
    unit_m: float,
    turn_degrees: float,
) -> tuple[list[Difference], list[Site]]:
    """The differences, and the sites of `before` that could not be compared."""
    pairs = _pair_by_place(before, after, unit_m) if discovered else _pair_by_id(before, after)
    differences: list[Difference] = []
    hidden = []
    for i, j in pairs:
        old, new = None if i is None else before[i], None if j is None else after[j]
        if old and (new or discovered) and is_hidden(new or old):
            hidden.append(replace(old, id=(new or old).id))
        elif old and new:
            differences += _compare_site(old, new, turn_degrees)
        elif site := new or old:
            differences.append(_one_sided(site, is_new=new is not None, discovered=discovered))
    return differences, hidden


def _one_sided(site: Site, is_new: bool, discovered: bool) -> Difference:
    if discovered:
        return Difference("junction", "appeared" if is_new else "vanished", site.id, site.x, site.y)
    return Difference("site", "listed" if is_new else "unlisted", site.id, site.x, site.y)


def _compare_site(old: Site, new: Site, turn_degrees: float) -> Iterator[Difference]:
    if bool(old.spokes) != bool(new.spokes):
        yield _one_sided(new if new.spokes else old, is_new=bool(new.spokes), discovered=True)
        return
    was, now = [arm.bearing for arm in old.spokes], [arm.bearing for arm in new.spokes]
    gaps = [(_angle(a, b), i, j) for (i, a), (j, b) in product(enumerate(was), enumerate(now))]
    place = new.id, new.x, new.y
    for i, j in _pair_nearest(gaps, SAME_ARM_DEGREES, len(was), len(now)):
        if i is not None and j is not None:
            if _angle(was[i], now[j]) >= turn_degrees:
                yield Difference("arm", "turned", *place, now[j], was[i])
        elif j is not None:
            yield Difference("arm", "appeared", *place, bearing=now[j])
        elif i is not None:
            yield Difference("arm", "vanished", *place, previous_bearing=was[i])


def _angle(a: float, b: float) -> float:
    return abs((a - b + 180) % 360 - 180)


def _pair_by_id(before: Sequence[Site], after: Sequence[Site]) -> Pairs:
    indices = {site.id: i for i, site in enumerate(before)}
    pairs: Pairs = [(indices.pop(site.id, None), j) for j, site in enumerate(after)]
    return pairs + [(i, None) for i in indices.values()]


def _pair_by_place(before: Sequence[Site], after: Sequence[Site], unit_m: float) -> Pairs:
    reach = SAME_JUNCTION_METRES / unit_m
    cells = defaultdict(list)
    for i, site in enumerate(before):
        cells[site.x // reach, site.y // reach].append(i)
    gaps = [
        (math.hypot(before[i].x - site.x, before[i].y - site.y), i, j)
        for j, site in enumerate(after)
        for east, north in product((-1, 0, 1), repeat=2)
        for i in cells.get((site.x // reach + east, site.y // reach + north), ())
    ]
    return _pair_nearest(gaps, reach, len(before), len(after))


def _pair_nearest(gaps: list[tuple[float, int, int]], limit: float, olds: int, news: int) -> Pairs:
    """Pair old and new indices, closest first; those left over are paired with None."""
    partners: dict[int, int] = {}
    unpaired = set(range(olds))
    for gap, i, j in sorted(gaps):
        if gap <= limit and i in unpaired and j not in partners:
            partners[j] = i
            unpaired.remove(i)
    pairs: Pairs = [(partners.get(j), j) for j in range(news)]
    return pairs + [(i, None) for i in sorted(unpaired)]
