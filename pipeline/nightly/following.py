"""A night's findings set against the baseline: their names, their changes, the next baseline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from msgspec.structs import replace

from pipeline.cluster import Cluster
from pipeline.inputs.boxes import Box, BoxIndex, overlap
from pipeline.inputs.site_list import SiteRequest
from pipeline.nightly.answers import digest_of
from pipeline.nightly.baseline import Baseline, Baselines
from pipeline.outputs.changes import NotCompared
from pipeline.results import OK, SKIPPED_TILE, Change, Site
from pipeline.store.archive import Archive
from pipeline.store.opening import finished_manifest
from pipeline.streets.changes.names import keep_names, points_of
from pipeline.streets.changes.settling import SETTLED_METRES, settle
from pipeline.streets.changes.surveys import (
    HIDDEN_STREET,
    Terms,
    area_in_metres,
    compare_surveys,
    differing_blocks,
)
from pipeline.streets.findings import Findings
from pipeline.streets.mapping import block_window
from pipeline.streets.street_map import MapBlock, Square, StreetMap, blocks_under

_DAMAGED = "the evidence kept from the last run is missing or damaged"


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What a night has found. `requests` is None for discovery."""

    run: str
    method: str
    archive: Archive
    requests: Sequence[SiteRequest] | None
    findings: Findings


@dataclass(kw_only=True)
class Sequel:
    """`findings` have their lasting names. `blocks` are the next `baseline`'s, by digest.

    `hidden` is the last known state of the sites under skipped tiles.
    """

    findings: Findings
    baseline: Baseline
    blocks: dict[str, MapBlock]
    changes: list[Change] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)
    hidden: list[Site] = field(default_factory=list)
    earlier_map: StreetMap | None = None
    earlier_lines: list[list[tuple[float, float]]] = field(default_factory=list)


def start_afresh(survey: Survey, before: Baseline | None) -> Sequel:
    """Carry on the names of `before`, but compare nothing on the ground with it."""
    archive, findings = survey.archive, survey.findings
    known = _brought(before, archive) if before else []
    if before and survey.requests is None:
        findings = keep_names(findings, known, before.sites, archive.unit_m)
    blocks = {digest_of(found): found for found in findings.street_map.blocks.values()}
    contents = {e.name: e.content for e in finished_manifest(archive.store).entries if e.content}
    baseline = Baseline(
        run=survey.run,
        method=survey.method,
        crs=archive.crs_name,
        unit_m=archive.unit_m,
        sites=findings.sites,
        links=findings.links,
        known=_updated(known, findings.sites, [True] * len(findings.sites), survey),
        requests=list(survey.requests or ()),
        tiles={t.name: (contents[t.name].identity, t.bounds) for t in archive.tiles},
        blocks=[(found.block, digest) for digest, found in blocks.items()],
    )
    sequel = Sequel(findings=findings, baseline=baseline, blocks=blocks)
    if before:
        sequel.hidden = [site for site in known if archive.gaps and _is_hidden(site, survey)]
        if survey.requests is not None:
            sequel.changes += _edits_of_list(before.sites, findings.sites)
    return sequel


def follow(
    survey: Survey, before: Baseline, kept: Baselines, cluster: Cluster, turn_degrees: float
) -> Sequel:
    """Compare with `before`, which must have the survey's method."""
    sequel = start_afresh(survey, before)
    archive, after = survey.archive, sequel.findings
    last, damaged = _street_map(before.blocks, sequel.blocks, kept)
    sequel.not_compared += (_block_not_compared(block, archive.unit_m) for block in damaged)
    differing = [b for b in differing_blocks(last, after.street_map) if b not in damaged]
    blocks = _under_changed_tiles(differing, before.tiles, sequel.baseline.tiles, archive.unit_m)
    terms = _terms(survey, before, blocks, turn_degrees)
    found = compare_surveys(_as_findings(before.sites, before, last), after, terms, cluster)

    settled = dict(before.settled)
    near = {other for block in blocks for other in blocks_under(block.box(1))} & settled.keys()
    older = StreetMap([*last.blocks.values(), *kept.read_blocks(settled[b] for b in near)])
    shown = dict(last.blocks)
    if near:
        earlier = compare_surveys(_as_findings(before.known, before, older), after, terms, cluster)
        for _, lines in found.add_others(earlier):
            shown |= older.within(lines.envelope.buffer(SETTLED_METRES).bounds).blocks
    sequel.changes = found.changes + sequel.changes
    sequel.not_compared += (NotCompared(*HIDDEN_STREET, x, y) for x, y in found.hidden)
    sequel.earlier_map = StreetMap(shown.values())
    sequel.earlier_lines = [link.path for link in before.links]

    parts = shapely.get_parts([lines for _, lines in found.on_ground])
    listed = shapely.union_all(
        shapely.buffer(shapely.simplify(parts, 2), SETTLED_METRES, quad_segs=2)
    )
    for block in (*differing, *damaged):
        settled.pop(block, None)
    for block in blocks:
        old, new = older.blocks.get(block), after.street_map.blocks.get(block)
        if old and (evidence := settle(old, new, listed) if new else old) != new:
            settled[block] = digest_of(evidence)
            sequel.blocks[settled[block]] = evidence
    is_settled = shapely.intersects(listed, points_of(after.sites, archive.unit_m)).tolist()
    known = _updated(before.known, after.sites, is_settled, survey)
    sequel.baseline = replace(sequel.baseline, known=known, settled=sorted(settled.items()))
    return sequel


def _terms(survey: Survey, before: Baseline, blocks: list[Square], turn_degrees: float) -> Terms:
    """A site that the list has only now, or has moved, has no earlier map."""
    archive, listed = survey.archive, None
    if survey.requests is not None:
        listed = {request.id for request in set(survey.requests) & set(before.requests)}
    area = area_in_metres(archive)
    return Terms(
        unit_m=archive.unit_m, blocks=blocks, listed=listed, area=area, turn_degrees=turn_degrees
    )


def _street_map(
    wanted: Sequence[tuple[Square, str]], at_hand: Mapping[str, MapBlock], kept: Baselines
) -> tuple[StreetMap, list[Square]]:
    """The map, and those of its blocks that cannot be read."""
    read = kept.read_blocks(digest for _, digest in wanted if digest not in at_hand)
    whole = StreetMap([*(at_hand[digest] for _, digest in wanted if digest in at_hand), *read])
    return whole, [block for block, _ in wanted if block not in whole.blocks]


def _as_findings(sites: list[Site], baseline: Baseline, street_map: StreetMap) -> Findings:
    return Findings(
        sites=sites, links=baseline.links, profiles=[], street_map=street_map, warnings=[]
    )


def _under_changed_tiles(
    blocks: Iterable[Square],
    before: Mapping[str, tuple[str, Box]],
    after: Mapping[str, tuple[str, Box]],
    unit_m: float,
) -> list[Square]:
    """Where the files are the same the ground is, even if a new store reads more from them."""
    boxes = [box for _, box in set(before.values()) ^ set(after.values())]
    index = BoxIndex(boxes)
    return [block for block in blocks if index.touching(block_window(block, unit_m))]


def _block_not_compared(block: Square, unit_m: float) -> NotCompared:
    x, y = np.reshape(block.box(), (2, 2)).mean(axis=0) / unit_m
    return NotCompared("a block of the map", _DAMAGED, round(float(x), 2), round(float(y), 2))


def _brought(baseline: Baseline, archive: Archive) -> list[Site]:
    """The known sites in the archive's CRS. A CRS that was only corrected moves no place."""
    known = baseline.known
    if not (known and baseline.crs and archive.crs_name) or baseline.crs == archive.crs_name:
        return known
    x, y = archive.bring([site.x for site in known], [site.y for site in known], baseline.crs)
    places = zip(known, x.tolist(), y.tolist(), strict=True)
    moved = [replace(site, x=x, y=y) for site, x, y in places if np.isfinite(x)]

    def count_inside(sites: list[Site]) -> int:
        return sum(overlap((site.x, site.y, site.x, site.y), bounds) for site in sites)

    bounds = archive.bounds
    return max(known, moved, key=count_inside)


def _updated(
    known: Sequence[Site], sites: Sequence[Site], is_settled: Sequence[bool], survey: Survey
) -> list[Site]:
    """A known site takes tonight's arms where it is settled, or seen whole for the first time."""
    by_name = {site.id: site for site in known}
    for site, settles in zip(sites, is_settled, strict=True):
        old = by_name.setdefault(site.id, site)
        if (settles or old.status != OK) and (site.status == OK or old.status != OK):
            by_name[site.id] = replace(site, x=old.x, y=old.y) if survey.requests is None else site
    return [by_name[s.id] for s in (by_name.values() if survey.requests is None else sites)]


def _edits_of_list(before: Sequence[Site], after: Sequence[Site]) -> Iterator[Change]:
    old, new = ({site.id for site in sites} for sites in (before, after))
    for site in after:
        if site.id not in old:
            yield Change(subject="site", change="listed", site=site.id, x=site.x, y=site.y)
    for site in before:
        if site.id not in new:
            yield Change(subject="site", change="unlisted", site=site.id, x=site.x, y=site.y)


def _is_hidden(site: Site, survey: Survey) -> bool:
    """Whether a skipped file may be why a site is missing, or looks different."""
    archive, reach = survey.archive, site.radius / survey.archive.unit_m
    if site.status == SKIPPED_TILE:
        return False
    if archive.skipped_under(site.x - reach, site.y - reach, site.x + reach, site.y + reach):
        return True
    return bool(archive.unplaced) and not archive.within(site.x, site.y, site.x, site.y).tiles
