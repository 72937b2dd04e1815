"""Which sites of two surveys are the same, and names that last from night to night."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as replace_fields
from itertools import count

import numpy as np
import shapely
from msgspec.structs import replace

from pipeline.results import Link, Site
from pipeline.streets.findings import Findings
from pipeline.streets.joining import name_links

# New points move a junction a little, and the end of a street, which fades out, more.
SAME_SITE_METRES = 15.0
# A junction and an end are the same site only this close, as when a tile's edge cuts off arms.
_SAME_SPOT_METRES = 8.0
# In pairing sites, each arm without a partner within these degrees counts as so many metres.
_SAME_WAY_DEGREES, _METRES_AN_ARM = 25.0, 2.0
# So many metres are added for a site that the last survey did not show.
_ABSENCE_METRES = 6.0


def angle_between(a: float, b: float) -> float:
    return abs((a - b + 180) % 360 - 180)


def closest_first(costs: Iterable[tuple[float, int, int]]) -> list[tuple[int, int]]:
    """Pair indices one to one, from (cost, first, second), taking the cheapest first."""
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(costs):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return list(pairs.items())


def points_of(sites: Sequence[Site], unit_m: float) -> np.ndarray:
    """The sites as shapely's points, in metres."""
    return shapely.points(np.reshape([(site.x, site.y) for site in sites], (-1, 2)) * unit_m)


def pair_sites(
    before: Sequence[Site], after: Sequence[Site], unit_m: float, absent: set[str] | None = None
) -> list[tuple[int, int]]:
    """The indices of the same site in both lists. Those of `before` named in `absent` yield."""
    old, new = points_of(before, unit_m), points_of(after, unit_m)
    news, olds = shapely.STRtree(old).query(new, "dwithin", SAME_SITE_METRES)
    gaps = shapely.distance(old[olds], new[news])
    costs = []
    for gap, i, j in zip(gaps.tolist(), olds.tolist(), news.tolist(), strict=True):
        was, now = before[i], after[j]
        if gap <= _SAME_SPOT_METRES or (len(was.spokes) > 1) == (len(now.spokes) > 1):
            unlike = _arms_unmatched(was, now) + _arms_unmatched(now, was)
            absence = _ABSENCE_METRES * (was.id in (absent or ()))
            costs.append((gap + _METRES_AN_ARM * unlike + absence, i, j))
    return closest_first(costs)


def keep_names(
    findings: Findings, known: Sequence[Site], last: Sequence[Site], unit_m: float
) -> Findings:
    """Give each site the name that it has among the `known`, or else one that was never used.

    The known sites stand where they were first named, so a name cannot wander off in small steps.
    `last` are the sites of the last survey.
    """
    used = {site.id for site in known}
    pairs = pair_sites(known, findings.sites, unit_m, used - {site.id for site in last})
    names = {findings.sites[j].id: known[i].id for i, j in pairs}
    for site in findings.sites:
        if site.id not in names:
            stem = site.id.partition(".")[0]
            spellings = (f"{stem}.{number}" if number > 1 else stem for number in count(1))
            names[site.id] = next(name for name in spellings if name not in used)
            used.add(names[site.id])
    if all(old == new for old, new in names.items()):
        return findings
    order = sorted(range(len(findings.sites)), key=lambda i: names[findings.sites[i].id])
    return replace_fields(
        findings,
        sites=[replace(findings.sites[i], id=names[findings.sites[i].id]) for i in order],
        profiles=[findings.profiles[i] for i in order],
        links=name_links([_renamed(link, names) for link in findings.links]),
    )


def _arms_unmatched(site: Site, other: Site) -> int:
    return sum(
        all(angle_between(arm.bearing, o.bearing) > _SAME_WAY_DEGREES for o in other.spokes)
        for arm in site.spokes
    )


def _renamed(link: Link, names: dict[str, str]) -> Link:
    """A link runs from the earlier name to the later, so that its own name lasts too."""
    source, target = names[link.source], names[link.target]
    if source <= target:
        return replace(link, source=source, target=target)
    return replace(
        link,
        source=target,
        target=source,
        source_arm=link.target_arm,
        target_arm=link.source_arm,
        gradient=link.gradient and -link.gradient,
        path=link.path[::-1],
    )
