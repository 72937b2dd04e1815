"""What happened on the ground between two surveys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import shapely
from msgspec.structs import replace

from pipeline.cluster import Cluster
from pipeline.results import Change
from pipeline.store.archive import Archive
from pipeline.streets.changes import entries
from pipeline.streets.changes.coverage import covered_only_by, join_areas
from pipeline.streets.changes.entries import Network
from pipeline.streets.changes.names import pair_sites
from pipeline.streets.changes.pieces import Event, Piece, group
from pipeline.streets.changes.turns import FAR, Turn, find_turns
from pipeline.streets.changes.works import FOLLOWED, MARGIN, compare_block
from pipeline.streets.findings import Findings
from pipeline.streets.model import MAP_CELL
from pipeline.streets.street_map import BLOCK_SIZE, Square, StreetMap

# Pieces this many metres apart are tested together. Those that pass are one event at the second.
_SAME_STRETCH, _SAME_EVENT = 10.0, 25.0
# An event needs this much evidence: metres of street, times how far their scores are above the
# least that is followed. benchmarks/changes.py --evidence prints what noise and works reach.
LEAST_EVIDENCE = 20.0
_SHORTEST = 14.0
_SECONDS_A_BLOCK = 0.02
HIDDEN_STREET = "a street", "trees or water now hide it"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What to compare. With `listed`, only the surroundings of the sites of these names count."""

    unit_m: float
    blocks: Sequence[Square]
    listed: set[str] | None = None
    area: shapely.Geometry | None = None
    turn_degrees: float = 5.0


class ChangeOnGround(NamedTuple):
    """An entry, and the lines in metres on which its evidence lies."""

    change: Change
    lines: shapely.Geometry


@dataclass
class SurveyComparison:
    """`hidden` are the places, in the result's CRS, of streets that can no longer be seen."""

    on_ground: list[ChangeOnGround] = field(default_factory=list)
    in_extent: list[Change] = field(default_factory=list)
    hidden: list[tuple[float, float]] = field(default_factory=list)

    @property
    def changes(self) -> list[Change]:
        """Those on the ground, surest first, and then those of the survey's extent."""
        found = [finding.change for finding in self.on_ground]
        return sorted(found, key=lambda change: -(change.confidence or 0)) + self.in_extent

    def add_others(self, other: SurveyComparison) -> list[ChangeOnGround]:
        """Take in, and give, those changes on the ground that are not here already."""
        known = shapely.STRtree([finding.lines for finding in self.on_ground])
        new = [
            f for f in other.on_ground if not known.query(f.lines, "dwithin", _SAME_STRETCH).size
        ]
        self.on_ground += new
        return new


def area_in_metres(archive: Archive) -> shapely.Geometry | None:
    return archive.area and shapely.transform(archive.area, lambda xy: xy * archive.unit_m)


def differing_blocks(before: StreetMap, after: StreetMap) -> list[Square]:
    return sorted({block for block, _ in set(before.digests) ^ set(after.digests)})


def compare_surveys(
    before: Findings, after: Findings, terms: Terms, cluster: Cluster
) -> SurveyComparison:
    """Both must have been drawn by the same program with the same settings, in the same CRS."""
    old, new = (_network(findings, terms) for findings in (before, after))
    pieces, lost, gained = compare_maps(before.street_map, after.street_map, terms.blocks, cluster)
    if terms.area is not None:
        pieces = [piece for piece in pieces if terms.area.intersects(piece.line)]
        lost, gained = ([terms.area & part for part in parts] for parts in (lost, gained))
    is_fine = after.street_map.cell != MAP_CELL
    events = [e for kind in ("vanished", "appeared") for e in _events(pieces, kind, is_fine)]
    found = SurveyComparison()
    turns = list(_turns(old, new, before.street_map, after.street_map, terms))
    for turn in turns:
        rays = [new.ray(turn.site, arm.bearing, FAR) for arm in (turn.was, turn.now)]
        wedge = shapely.MultiLineString(rays).convex_hull
        # A street that swings also vanishes on one side and appears on the other.
        swung = [event for event in events if _lies_along(event, wedge, turn, new)]
        events = [event for event in events if not any(event is other for other in swung)]
        lines = shapely.union_all([*rays, *(event.lines for event in swung)])
        found.on_ground.append(ChangeOnGround(entries.turn_entry(turn, new), lines))
    for event, moved in entries.pair_moves(events):
        if change := _entry(event, moved, old, new, terms):
            found.on_ground.append(ChangeOnGround(change, event.lines | (moved or event).lines))
    is_listed = terms.listed is not None
    found.in_extent += entries.area_entries(join_areas(lost), "uncovered", old, is_listed)
    found.in_extent += entries.area_entries(join_areas(gained), "covered", new, is_listed)
    for event in _events(pieces, "hidden", is_fine):
        if not is_listed or old.sites_watching(event.lines):
            place = old.place(event.path.interpolate(0.5, normalized=True))
            found.hidden.append((place["x"], place["y"]))
    return found


def compare_maps(
    before: StreetMap, after: StreetMap, blocks: Sequence[Square], cluster: Cluster
) -> tuple[list[Piece], list[shapely.Geometry], list[shapely.Geometry]]:
    """The pieces of street that differ, and the ground that only one map covers, for each."""
    cell = (after if after.blocks else before).cell
    tasks = [(_part(before, b, cell), _part(after, b, cell), b) for b in blocks]
    seconds = len(tasks) * _SECONDS_A_BLOCK
    results = list(cluster.map(_compare, tasks, "Comparing", seconds))
    pieces = [piece for found, _, _ in results for piece in found]
    return pieces, [lost for _, lost, _ in results], [gained for _, _, gained in results]


def stretches_of(pieces: Sequence[Piece], kind: str) -> list[Event]:
    chosen = [piece for piece in pieces if piece.kind == kind]
    groups = group([piece.line for piece in chosen], _SAME_STRETCH)
    return [Event([chosen[i] for i in members]) for members in groups]


def evidence_of(event: Event) -> float:
    """A strip that neither the model believes in nor joins a street counts half."""
    is_joined = any(piece.is_joined for piece in event.pieces)
    return event.lines.length * (event.mean("score") - FOLLOWED) * (1 if is_joined else 0.5)


def _part(street_map: StreetMap, block: Square, cell: float) -> StreetMap:
    part = street_map.within(block.box(MARGIN))
    # A map without blocks does not know its cells.
    part.cell = cell
    return part


def _compare(
    task: tuple[StreetMap, StreetMap, Square],
) -> tuple[list[Piece], shapely.Geometry, shapely.Geometry]:
    before, after, block = task
    pieces = compare_block(*task) if block in before.blocks and block in after.blocks else []
    return pieces, covered_only_by(*task), covered_only_by(after, before, block)


def _network(findings: Findings, terms: Terms) -> Network:
    sites = [site for site in findings.sites if terms.listed is None or site.id in terms.listed]
    return Network(sites, findings.links, terms.unit_m)


def _events(pieces: Sequence[Piece], kind: str, is_fine: bool) -> list[Event]:
    """Wings and walls, mapped in finer cells, are shorter than streets."""
    share = 0.5 if is_fine else 1.0
    sure = [
        event
        for event in stretches_of(pieces, kind)
        if event.lines.length >= share * _SHORTEST and evidence_of(event) >= share * LEAST_EVIDENCE
    ]
    groups = group([event.lines for event in sure], share**2 * _SAME_EVENT)
    return [Event([piece for i in members for piece in sure[i].pieces]) for members in groups]


def _turns(
    old: Network, new: Network, before: StreetMap, after: StreetMap, terms: Terms
) -> Iterator[Turn]:
    if terms.listed is None:
        pairs = [
            (old.sites[i], new.sites[j]) for i, j in pair_sites(old.sites, new.sites, terms.unit_m)
        ]
    else:
        by_name = {site.id: site for site in old.sites}
        pairs = [(by_name[site.id], site) for site in new.sites if site.id in by_name]
    blocks = set(terms.blocks)
    for was, now in pairs:
        block = Square(*(int(value * terms.unit_m // BLOCK_SIZE) for value in (now.x, now.y)))
        if block in blocks and block in before.blocks and block in after.blocks:
            yield from find_turns(was, now, before, after, terms.unit_m, terms.turn_degrees)


def _lies_along(event: Event, wedge: shapely.Geometry, turn: Turn, network: Network) -> bool:
    arm = turn.now if event.kind == "appeared" else turn.was
    band = network.ray(turn.site, arm.bearing, FAR + event.path.length).buffer(_SAME_STRETCH)
    is_near = wedge.distance(event.lines) < _SAME_EVENT
    return is_near and (event.lines & band).length > event.lines.length / 2


def _entry(
    event: Event, moved: Event | None, old: Network, new: Network, terms: Terms
) -> Change | None:
    shown = moved or event
    network, other = (new, old) if shown.kind == "appeared" else (old, new)
    if terms.listed is None:
        fields = {} if moved else entries.whole_junction(event, network)
    elif (at_site := entries.at_listed_site(shown, network, other)) is not None:
        fields = at_site
    else:
        return None
    # Where the model still finds the street, it may only have been resurfaced.
    excess = max(evidence_of(shown) / LEAST_EVIDENCE, 1) ** (0.5 + shown.mean("doubt") / 2)
    change = entries.street_entry(shown, "moved" if moved else event.kind, network, **fields)
    return replace(change, confidence=entries.confidence_of(excess))
