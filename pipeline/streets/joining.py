"""Join the districts into one network, and name its sites and links."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from msgspec.structs import replace

from pipeline.inputs.site_list import DEFAULT_RADIUS
from pipeline.results import OK, Arm, Link, Site
from pipeline.streets.districts import Traced
from pipeline.streets.junctions import Measured
from pipeline.streets.stretches import End, Stretch

# Stretches that end within this many metres of one another, at a border, are one street.
_SAME_CROSSING = 6.0
# A name is a position to this many metres.
_NAMING_STEP = 5
# What only one district saw of a street is dropped if it is shorter than this.
_SHORTEST_STRAY = 30.0

Side = tuple[int, int]
"""A stretch's number, and 0 for its start or 1 for its end."""


def join_districts(districts: Sequence[Traced], unit_m: float) -> tuple[list[Measured], list[Link]]:
    """The sites and the links, each in the order of their names."""
    sites: list[Measured] = []
    stretches: list[Stretch] = []
    for district in districts:
        for stretch in district.stretches:
            source, target = (e and (e[0] + len(sites), e[1]) for e in _ends(stretch))
            stretches.append(replace(stretch, source=source, target=target))
        sites += district.sites
    streets = []
    for street in map(_joined, _chains(stretches)):
        if street.source or street.target or street.length > _SHORTEST_STRAY:
            source = street.source or _add_end(sites, street, unit_m)
            target = street.target or _add_end(sites, _reversed(street), unit_m)
            streets.append(replace(street, source=source, target=target))
    names = _numbered([name_at(found.site.x * unit_m, found.site.y * unit_m) for found in sites])
    sites = [
        replace(s, site=replace(s.site, id=name)) for s, name in zip(sites, names, strict=True)
    ]
    links = [_link(street, sites, unit_m) for street in streets]
    return sorted(sites, key=lambda found: found.site.id), name_links(links)


def name_at(x: float, y: float) -> str:
    """The name of a site at a place in metres."""
    east, north = (_NAMING_STEP * round(value / _NAMING_STEP) for value in (x, y))
    return f"E{east}N{north}"


def name_links(links: Sequence[Link]) -> list[Link]:
    """Name each link after its ends, and put them in order."""
    links = sorted(links, key=lambda link: (link.source, link.target, link.source_arm))
    names = _numbered([f"{link.source}-{link.target}" for link in links])
    return [replace(link, id=name) for link, name in zip(links, names, strict=True)]


def _numbered(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}.{seen[name]}")
    return unique


def _ends(stretch: Stretch) -> tuple[End | None, End | None]:
    return stretch.source, stretch.target


def _partners(stretches: Sequence[Stretch]) -> dict[Side, Side]:
    """Pair the ends at borders, nearest first."""
    squares: dict[tuple[int, int], list[tuple[Side, tuple[float, float]]]] = defaultdict(list)
    pairs = []
    for number, stretch in enumerate(stretches):
        for side, end in enumerate(_ends(stretch)):
            if end is None:
                place = stretch.path[-side]
                column, row = (math.floor(value / _SAME_CROSSING) for value in place)
                for square in product(range(column - 1, column + 2), range(row - 1, row + 2)):
                    pairs += [
                        (math.dist(place, at), (number, side), o) for o, at in squares[square]
                    ]
                squares[column, row].append(((number, side), place))
    partners: dict[Side, Side] = {}
    for distance, first, second in sorted(pairs):
        is_free = first not in partners and second not in partners
        if is_free and distance < _SAME_CROSSING and first[0] != second[0]:
            partners[first], partners[second] = second, first
    return partners


def _chains(stretches: Sequence[Stretch]) -> Iterator[list[Stretch]]:
    """The stretches of each street, end to start. A ring with no site starts anywhere."""
    partners, taken = _partners(stretches), set()
    sides = list(product(range(len(stretches)), (0, 1)))
    for start in sorted(sides, key=partners.__contains__):
        chain, at = [], start
        while at[0] not in taken:
            taken.add(at[0])
            chain.append(_reversed(stretches[at[0]]) if at[1] else stretches[at[0]])
            at = partners.get((at[0], 1 - at[1]), at)
        if chain:
            yield chain


def _reversed(stretch: Stretch) -> Stretch:
    source, target = _ends(stretch)
    return replace(
        stretch, source=target, target=source, path=stretch.path[::-1], rise=-stretch.rise
    )


def _joined(chain: list[Stretch]) -> Stretch:
    length, path = sum(stretch.length for stretch in chain), list(chain[0].path)
    for stretch in chain[1:]:
        (x, y), (other_x, other_y) = path.pop(), stretch.path[0]
        path += [((x + other_x) / 2, (y + other_y) / 2), *stretch.path[1:]]

    def mean(field: str) -> float:
        return sum(getattr(part, field) * part.length for part in chain) / (length or 1)

    return Stretch(
        source=chain[0].source,
        target=chain[-1].target,
        path=path,
        length=length,
        width=mean("width"),
        rise=sum(stretch.rise for stretch in chain),
        bridge=any(stretch.bridge for stretch in chain),
        divided=mean("divided"),
        confidence=mean("confidence"),
    )


def _add_end(sites: list[Measured], street: Stretch, unit_m: float) -> End:
    """A street ends at a border where the next district does not believe in it."""
    (x, y), (next_x, next_y) = street.path[:2]
    bearing = round(math.degrees(math.atan2(next_x - x, next_y - y)), 2) % 360
    measures = min(street.length, DEFAULT_RADIUS), street.width, street.confidence
    site = Site(
        id="",
        x=round(x / unit_m, 3),
        y=round(y / unit_m, 3),
        status=OK,
        kind="dead end",
        radius=DEFAULT_RADIUS,
        spokes=[Arm(bearing, *(round(value, 2) for value in measures))],
    )
    sites.append(Measured(site, []))
    return len(sites) - 1, 0


def _link(street: Stretch, sites: Sequence[Measured], unit_m: float) -> Link:
    assert street.source and street.target
    if (sites[street.source[0]].site.id, street.source) > (
        sites[street.target[0]].site.id,
        street.target,
    ):
        return _link(_reversed(street), sites, unit_m)
    source, target = sites[street.source[0]].site, sites[street.target[0]].site
    inner = [(round(x / unit_m, 3), round(y / unit_m, 3)) for x, y in street.path[1:-1]]
    path = [(source.x, source.y), *inner, (target.x, target.y)]
    length = sum(math.dist(a, b) for a, b in pairwise(path)) * unit_m
    return Link(
        source=source.id,
        target=target.id,
        source_arm=street.source[1],
        target_arm=street.target[1],
        length=round(length, 2),
        width=round(street.width, 2),
        gradient=round(street.rise / (length or 1), 4) + 0.0,
        bridge=street.bridge,
        divided=street.divided > 0.5,
        confidence=round(street.confidence, 2),
        path=path,
    )
