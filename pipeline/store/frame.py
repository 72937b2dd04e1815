"""One CRS for all the tiles, in which x is east, y is north and lengths are true.

The store keeps each file's own coordinates. A tile's `Placement` moves them as they are read, so
a new label or another CRS decodes nothing.
"""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box, Extent, enclose, overlap, plan_of
from pipeline.inputs.crs import (
    DEGREES,
    GEOCENTRIC,
    LONGITUDE_LATITUDE,
    Reference,
    given_reference,
    reference_of,
    with_zone_prefix,
)
from pipeline.inputs.readers.reading import DateSource
from pipeline.inputs.reprojection import degrees_outside, locate, reproject, scale_error, utm_zone
from pipeline.store.manifest import Content, Entry, Grids, Manifest
from pipeline.wording import name_some

# A CRS is chosen if lengths in it are this true, and serves until they are twice as wrong.
TRUE_SCALE = 0.01
USABLE_SCALE = 0.02
# Two CRSs count as one grid if they place the same point within this distance.
SAME_GRID_M = 0.02
# A tile with no CRS is taken to share that of the others only if it lies this near to them.
NEARBY_M = 10_000.0
# Surveys overrun their CRS's area by a little, and a country may use one zone far to its east and
# west. Farther out than that, a projection's label must be wrong.
OUTSIDE_DEGREES = 2.0
OTHER_ZONE_DEGREES = 20.0
_METRES_A_DEGREE = 111_000.0
# A straight edge of length L bulges by less than L² over this, in any projection in use.
_BULGE_RADIUS = 4e7


class Placement(Struct, frozen=True):
    """How a file's coordinates reach the archive's CRS.

    x and y are multiplied by `factor` and then, if there is a `source`, reprojected from it to
    `target`. z is multiplied by `z_unit_m`, or if `is_geocentric` goes with x and y.
    """

    factor: float = 1.0
    z_unit_m: float = 1.0
    source: str = ""
    target: str = ""
    is_geocentric: bool = False

    def box(self, box: Box) -> Box:
        return tuple(self.boxes(np.insert([box], [2, 4], 0, axis=1))[0].tolist())

    def boxes(self, extents: Floats) -> Floats:
        """For each row of three minima and three maxima, a box that holds them, or NaN."""
        low, high = np.split(extents * self.factor, 2, axis=1)
        if not self.source:
            return np.hstack([low[:, :2], high[:, :2]])
        steps = np.mgrid[0:1:3j, 0:1:3j, 0 : 1 + self.is_geocentric].reshape(3, 1, -1)
        marks = low.T[..., None] + (high - low).T[..., None] * steps
        moved = reproject(self.source, self.target, *marks[: 2 + self.is_geocentric])[:2]
        low, high = moved.min(axis=2).T, moved.max(axis=2).T
        margin = 0.005 + (high - low).max(axis=1, keepdims=True) ** 2 / _BULGE_RADIUS
        return np.hstack([low - margin, high + margin])


class Tile(Struct, frozen=True, kw_only=True):
    """A stored file. `digest` changes whenever its points, as read, do.

    `bounds` and `core` (which leaves out stray points) are in the archive's CRS. It is rebuilt
    from `location`.

    `date` is the day of flight if `date_source` is "gps". If that is "header" it is the day on
    which the file was written, which may be years later. A tile has intensity or colour if its
    values differ.
    """

    name: str
    digest: str
    bounds: Box
    core: Box
    count: int
    classes: dict[int, int]
    withheld: int
    date: datetime.date | None
    date_source: DateSource | None
    has_intensity: bool
    has_color: bool
    key: str
    kind: str
    location: str
    columns: Sequence[str] | None
    placement: Placement


@dataclass
class Frame:
    """The input's CRS, the archive's `working` one, and how each tile gets there.

    `placed` gives a tile's placement, bounds and core. `refused` gives a reason and the boxes
    where the tile may belong.
    """

    input: Reference
    working: Reference
    placed: dict[str, tuple[Placement, Box, Box]] = field(default_factory=dict)
    refused: dict[str, tuple[str, list[Box]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    doubts: dict[str, list[str]] = field(default_factory=dict)

    def doubt(self, names: Sequence[str], remark: str) -> None:
        """Warn once of all the files, and note it against each for `mcda check`."""
        if names:
            self.warnings.append(f"{name_some(names)}: {remark}")
        for name in names:
            self.doubts.setdefault(name, []).append(remark)


class _CrsGroup:
    """Tiles in one CRS, once x and y are multiplied by `factor`, and where they lie on the Earth.

    A tile `is_inside` its CRS's area, or at least `is_located` if its label can be believed.
    """

    def __init__(self, own: Reference, contents: Mapping[str, Content], factor: float = 1) -> None:
        self.own, self.contents, self.factor = own, contents, factor
        self.names = np.array(list(contents), object)
        self.extents = np.array([_extent(content) for content in contents.values()])
        self.cores = self.extents.copy()
        self.cores[:, [0, 1, 3, 4]] = [c.core or plan_of(_extent(c)) for c in contents.values()]
        self.is_geocentric = own.unfit == GEOCENTRIC
        middles = factor * (self.cores[:, :3] + self.cores[:, 3:]).T / 2
        self.middles = middles[: 2 + self.is_geocentric]
        self.places = np.full((2, len(contents)), np.nan)
        across = along = np.zeros(len(contents))
        if own.crs:
            self.places = locate(own.crs, *self.middles)
            across, along = degrees_outside(own.crs, *self.places)
        self.is_inside = np.maximum(across, along) <= OUTSIDE_DEGREES
        is_believed = (across <= OTHER_ZONE_DEGREES) & (along <= OUTSIDE_DEGREES)
        widths = self.cores[:, 3] - self.cores[:, 0]
        self.is_wrapped = (own.unfit == DEGREES) & (widths > 180) & np.isfinite(self.places[0])
        self.is_located = np.isfinite(self.places[0]) & (is_believed | bool(own.unfit))
        self.is_located &= ~self.is_wrapped

    def box(self) -> Box:
        return enclose([plan_of(core) for core in (self.cores * self.factor).tolist()])


def box_between(box: Box, source: str | None, target: str | None) -> Box:
    """A box that holds `box` in another CRS. It is NaN if there is none."""
    placement = Placement() if source == target else Placement(1, 1, source or "", target or "")
    return placement.box(box)


def labeled(entry: Entry, crs: str | None = None) -> Entry:
    """The entry with the CRS that counts: `crs`, its own `--crs`, its header's or its .prj's."""
    if not (content := entry.content) or not content.extent:
        return entry
    own, problems = content.reference, list(content.problems)
    others = [problem for problem in problems if not problem.startswith("its CRS")]
    if crs := crs or entry.crs:
        given = given_reference(crs)
        # A file that states one unit for all three axes is as wrong about z as about x and y.
        own_z = own.z_unit_m if own.z_unit_m != own.unit_m or own.unit_m == given.unit_m else None
        own, problems = replace(given, z_unit_m=given.z_unit_m or own_z), others
    elif beside := entry.prj:
        if beside.crs and not own.crs:
            own, problems = replace(beside, z_unit_m=own.z_unit_m or beside.z_unit_m), others
        elif not own.crs:
            problems.append("its .prj states no CRS that is known; give one with --crs")
        elif beside.crs and beside.title != own.title:
            problems.append(f"its .prj says {beside.title}, but its own CRS, {own.title}, is used")
    if own.unfit and not own.crs:
        problems.append(f"{own.unfit}, of no stated CRS; WGS 84 is assumed, or give --crs")
        own = replace(reference_of(LONGITUDE_LATITUDE), z_unit_m=own.z_unit_m)
    elif prefixed := with_zone_prefix(own, (content.core or _extent(content))[0]):
        problems.append(
            f"its eastings lie outside {own.title}, since they begin with the zone's number; "
            f"the CRS is taken as {prefixed.title}"
        )
        own = prefixed
    return replace(entry, content=replace(content, reference=own, problems=tuple(problems)))


def group_by_crs(entries: Sequence[Entry]) -> dict[Reference, dict[str, Content]]:
    """The contents that hold points, by their horizontal reference and their file's name."""
    groups: dict[Reference, dict[str, Content]] = defaultdict(dict)
    for entry in entries:
        if entry.content and entry.content.extent:
            groups[replace(entry.content.reference, z_unit_m=None)][entry.name] = entry.content
    return groups


def choose_input(groups: Mapping[Reference, Mapping[str, Content]], kept: Grids) -> Reference:
    """The store's while a tile has it, or else the CRS of most tiles: on a tie, one in metres."""

    def rank(own: Reference) -> tuple[object, ...]:
        points = sum(content.count for content in groups[own].values())
        is_known = bool(own.crs), own.crs == kept.input, bool(own.crs or own.unit_m)
        return *is_known, len(groups[own]), own.unit_m == 1, points, repr(own)

    return max(groups, key=rank, default=Reference())


def plan_crs(own: Reference) -> str | None:
    """The CRS of places that are given by x and y alone."""
    return LONGITUDE_LATITUDE if own.unfit == GEOCENTRIC else own.crs


def kept_grids(before: Manifest, entries: Sequence[Entry]) -> Grids:
    """The store's CRSs, unless its files have been given another label since."""
    kept = before.grids
    if before.format_version == 1:
        # That format did not record them.
        frame = choose_frame([labeled(entry) for entry in before.entries], kept)
        kept = Grids(frame.input.crs, frame.working.crs)
    if not kept.input:
        return kept
    now = {e.content.identity: e.content.reference.crs for e in entries if e.content}
    if kept.input in now.values():
        return kept
    earlier = (entry.content for entry in map(labeled, before.entries))
    is_relabeled = any(
        c and now.get(c.identity, c.reference.crs) != c.reference.crs for c in earlier
    )
    return Grids() if is_relabeled else kept


def choose_frame(entries: Sequence[Entry], kept: Grids, common: Reference | None = None) -> Frame:
    """Place `labeled` entries. The choice rests on them and on `kept`, never on their order.

    `common` is the input's CRS, where more files than these have decided it.
    """
    by_crs = group_by_crs(entries)
    groups = {own: _CrsGroup(own, contents) for own, contents in by_crs.items() if own.crs}
    hopeless = {own for own, group in groups.items() if own.unfit and not group.is_located.any()}
    kept = replace(kept, input=common.crs) if common else kept
    given = choose_input({own: by_crs[own] for own in by_crs.keys() - hopeless}, kept)
    frame = Frame(common if common and common.crs else given, given)
    if given in by_crs and given not in hopeless:
        main = groups.setdefault(given, _CrsGroup(given, by_crs[given]))
        for own in sorted(by_crs.keys() - groups.keys(), key=repr):
            if adopted := _adopt(frame, main, own, by_crs[own]):
                groups[own] = adopted
        frame.working = _choose_working(main, list(groups.values()), kept)
        if not given.crs:
            assumed = "" if given.unit_m else ", so lengths are taken as metres"
            names = name_some(by_crs[given])
            frame.warnings.insert(0, f"no CRS is known for {names}{assumed}; give one with --crs")
    for group in groups.values():
        _place(frame, group)
    _warn_of_wrong_labels(frame, groups.get(given), groups)
    return frame


def _adopt(
    frame: Frame, main: _CrsGroup, own: Reference, contents: Mapping[str, Content]
) -> _CrsGroup | None:
    """Tiles without a CRS join the input's if they lie near its tiles."""
    unit = main.own.unit_m or (_METRES_A_DEGREE if main.own.crs else 1.0)
    factor, area, near = (own.unit_m or unit) / unit, main.box(), {}
    for name, content in contents.items():
        box = plan_of(_extent(content))
        if overlap(tuple(np.multiply(box, factor)), area, NEARBY_M / unit):
            near[name] = content
        else:
            reason = "it has no CRS and lies far from the other tiles; give --crs if all share one"
            frame.refused[name] = reason, [box]
    if near and main.own.crs:
        frame.warnings.append(
            f"no CRS is known for {name_some(near)}; that of the tiles around, "
            f"{main.own.title}, is assumed"
        )
    return _CrsGroup(main.own, near, factor) if near else None


def _choose_working(main: _CrsGroup, groups: list[_CrsGroup], kept: Grids) -> Reference:
    """The store's CRS while it serves most tiles; else the input's, unless a UTM zone fits more."""
    if not main.is_located.any():
        return main.own
    places = np.hstack([group.places[:, group.is_located] for group in groups])

    def served(candidate: Reference, limit: float) -> float:
        if candidate.unfit or not candidate.crs or not candidate.unit_m:
            return 0.0
        return float(np.mean(scale_error(candidate.crs, candidate.unit_m, *places) <= limit))

    if kept.working:
        earlier = main.own if kept.working == main.own.crs else reference_of(kept.working)
        if served(earlier, USABLE_SCALE) >= 0.5:
            return earlier
    if (share := served(main.own, TRUE_SCALE)) == 1:
        return main.own
    zone = reference_of(utm_zone(*places))
    if not served(zone, TRUE_SCALE):
        # The middle of two distant surveys is near neither.
        zone = reference_of(utm_zone(*main.places[:, main.is_located][:, :1]))
    return main.own if share >= served(zone, TRUE_SCALE) else zone


def _place(frame: Frame, group: _CrsGroup) -> None:
    own, working = group.own, frame.working
    unit = own.unit_m or 1.0
    factor = unit / (working.unit_m or 1.0)
    is_same_grid = not own.unfit and (own.crs == working.crs or _is_same_grid(group, working))
    placement = (
        Placement(group.factor * factor)
        if is_same_grid
        else Placement(group.factor, 1.0, own.crs or "", working.crs or "", group.is_geocentric)
    )
    errors = np.zeros(len(group.names))
    if working.crs and working.unit_m and group.is_located.any():
        located = group.places[:, group.is_located]
        errors[group.is_located] = scale_error(working.crs, working.unit_m, *located)
    cores, bounds = placement.boxes(group.cores), placement.boxes(group.extents)
    # A stray point may lie where no CRS reaches.
    bounds = np.where(np.isnan(bounds), cores, bounds)
    is_lost = np.isnan(cores[:, 0]) | (~group.is_located & (not is_same_grid))
    is_placed = ~is_lost & (errors <= USABLE_SCALE)
    guessed = []
    for number, (name, content) in enumerate(group.contents.items()):
        box, core = tuple(bounds[number].tolist()), tuple(cores[number].tolist())
        if is_placed[number]:
            z_unit = content.reference.z_unit_m or unit * group.factor
            frame.placed[name] = replace(placement, z_unit_m=z_unit), box, core
            guessed += [name] if not content.reference.z_unit_m and z_unit != 1 else []
        elif group.is_located[number]:
            reason = (
                f"it lies too far from the other tiles for lengths to be true in {working.title}; "
                "run it apart from them, or give --crs if its label is wrong"
            )
            frame.refused[name] = reason, [] if is_lost[number] else [box]
        elif group.is_wrapped[number]:
            reason = "it spans over 180° of longitude; if it crosses 180°, give them from 0 to 360"
            frame.refused[name] = reason, []
        else:
            reason = f"its coordinates lie outside the area of {own.title}; give its CRS with --crs"
            frame.refused[name] = reason, [plan_of(_extent(content))]
    frame.doubt(
        group.names[is_placed & ~group.is_inside].tolist(),
        f"its coordinates lie outside the area of {own.title}; if that is not its CRS, give --crs",
    )
    if (names := group.names[is_placed].tolist()) and (not is_same_grid or factor != 1):
        cause, verb = (
            ("tiles differ in unit: ", "converted") if is_same_grid else ("", "reprojected")
        )
        frame.warnings.append(
            f"{cause}{name_some(names)} in {own.title} {verb} to {working.title}, "
            "which is the CRS of the results"
        )
    if guessed:
        frame.warnings.append(
            f"the vertical unit of {name_some(guessed)} is not stated; "
            f"the horizontal one, {unit * group.factor:.4f} m, is assumed"
        )


def _is_same_grid(group: _CrsGroup, working: Reference) -> bool:
    if not (group.own.crs and group.own.unit_m and working.crs and working.unit_m):
        return False
    corners = np.reshape(group.box(), (2, 2)).T
    moved = reproject(group.own.crs, working.crs, *corners) * working.unit_m
    return bool(np.abs(moved - corners * group.own.unit_m).max() <= SAME_GRID_M)


def _warn_of_wrong_labels(
    frame: Frame, main: _CrsGroup | None, groups: Mapping[Reference, _CrsGroup]
) -> None:
    """A tile whose numbers lie among the others', and whose label takes it far from them."""
    if not main or not (boxes := [frame.placed[n][2] for n in main.names if n in frame.placed]):
        return
    numbers, ground = main.box(), enclose(boxes)
    margin = NEARBY_M / (frame.working.unit_m or 1.0)
    doubtful = [
        name
        for group in groups.values()
        for name, content in group.contents.items()
        if name in frame.placed
        and not overlap(frame.placed[name][2], ground, margin)
        and overlap(plan_of(_extent(content)), numbers, margin)
    ]
    frame.doubt(
        doubtful,
        "its CRS puts it far from the other tiles, though its coordinates lie among theirs; "
        "give --crs if its label is wrong",
    )


def _extent(content: Content) -> Extent:
    assert content.extent is not None
    return content.extent
