"""Bringing tiles into one CRS and unit, or refusing them by name.

The choice depends only on the tiles at hand, never on the order in which they were stored.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from pipeline.inputs.boxes import Box, enclose, overlap, plan_of
from pipeline.inputs.readers.reading import Reference
from pipeline.store.manifest import Content, Entry
from pipeline.wording import name_some

# Two CRSs count as one grid if they place the same point within this distance.
SAME_GRID_M = 0.02
# A tile with no CRS is taken to share that of the others only if it lies this near to them.
NEARBY_M = 10_000.0


@dataclass
class Frame:
    """The archive's reference, and how each tile gets there.

    `factors` multiply a tile's x and y, and its z. `refused` gives a reason and the boxes where
    the tile may belong.
    """

    reference: Reference
    factors: dict[str, tuple[float, float]] = field(default_factory=dict)
    refused: dict[str, tuple[str, list[Box]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def choose_frame(contents: Mapping[str, Content]) -> Frame:
    """Take the CRS that most tiles have, and on a tie one in metres."""
    groups: dict[Reference, dict[str, Content]] = defaultdict(dict)
    for name, content in contents.items():
        if content.count:
            groups[replace(content.reference, z_unit_m=None)][name] = content

    def rank(own: Reference) -> tuple[bool, bool, int, bool, int, str]:
        count = sum(content.count for content in groups[own].values())
        return bool(own.crs), bool(own.unit_m), len(groups[own]), own.unit_m == 1, count, repr(own)

    fit = [own for own in groups if not own.unfit]
    frame = Frame(max(fit, key=rank, default=Reference()))
    if fit and not frame.reference.crs:
        assumed = "" if frame.reference.unit_m else ", so lengths are taken as metres"
        names = name_some(groups[frame.reference])
        frame.warnings.append(f"no CRS is known for {names}{assumed}; give one with --crs")
    area = enclose([_box(c) for c in groups[frame.reference].values()]) if fit else None
    for own, tiles in groups.items():
        _admit(frame, own, tiles, area)
    return frame


def scale_box(box: Box, factor: float) -> Box:
    return box[0] * factor, box[1] * factor, box[2] * factor, box[3] * factor


def _admit(frame: Frame, own: Reference, tiles: dict[str, Content], area: Box | None) -> None:
    common = frame.reference
    common_unit = common.unit_m or 1.0
    unit = own.unit_m or common_unit
    factor = unit / common_unit
    is_same_grid = own == common or _is_same_grid(own, common, tiles, factor)
    adopted, guessed = [], []
    for name, content in tiles.items():
        box = scale_box(_box(content), factor)
        is_near = area is not None and overlap(box, area, NEARBY_M / common_unit)
        if own.unfit or not (is_same_grid or (is_near and not own.crs)):
            frame.refused[name] = _refusal(own, common, _box(content))
            continue
        z_unit = content.reference.z_unit_m
        frame.factors[name] = (factor, z_unit or unit)
        if common.crs and not own.crs:
            adopted.append(name)
        if not z_unit and unit != 1:
            guessed.append(name)
    if own.crs and is_same_grid and factor != 1:
        frame.warnings.append(
            f"tiles differ in unit: {name_some(tiles)} in {own.title} converted to {common.title}, "
            "which is the CRS of sites and results"
        )
    if adopted:
        frame.warnings.append(
            f"no CRS is known for {name_some(adopted)}; that of the tiles around, "
            f"{common.title}, is assumed"
        )
    if guessed:
        frame.warnings.append(
            f"the vertical unit of {name_some(guessed)} is not stated; "
            f"the horizontal one, {unit:.4f} m, is assumed"
        )


def _is_same_grid(
    own: Reference, common: Reference, tiles: dict[str, Content], factor: float
) -> bool:
    if own.unfit or not own.crs or not common.crs:
        return False
    from pipeline.inputs.crs import reproject_box

    box = enclose([_box(content) for content in tiles.values()])
    moved = reproject_box(box, own.crs, common.crs)
    slack = SAME_GRID_M / (common.unit_m or 1.0)
    scaled = scale_box(box, factor)
    return moved is not None and all(
        abs(a - b) <= slack for a, b in zip(moved, scaled, strict=True)
    )


def _refusal(own: Reference, common: Reference, box: Box) -> tuple[str, list[Box]]:
    # The label may be right or wrong, so the tile may be missing from either place.
    boxes = [box]
    if own.crs and common.crs:
        from pipeline.inputs.crs import reproject_box

        boxes += filter(None, [reproject_box(box, own.crs, common.crs)])
    remedy = "reproject it, or give --crs if its label is wrong"
    if own.unfit:
        return f"{own.unfit}{f' ({own.title})' if own.title else ''}; {remedy}", boxes
    if not own.crs:
        return "it has no CRS and lies far from the other tiles; give --crs if all share one", boxes
    return f"its CRS is {own.title}, but the other tiles are in {common.title}; {remedy}", boxes


def given_reference(crs: str | None) -> Reference:
    """What `--crs` states. Raises if it is not a projected CRS."""
    if crs is None:
        return Reference()
    from pipeline.inputs.crs import user_reference

    return user_reference(crs)


def relabeled(entry: Entry, crs: str | None = None) -> Entry:
    """The entry under `crs`, or else under the `--crs` that it was ingested with."""
    if not (crs := crs or entry.crs) or not (content := entry.content):
        return entry
    own, given = content.reference, given_reference(crs)
    # A file that states one unit for all three axes is as wrong about z as about x and y.
    own_z = own.z_unit_m if own.z_unit_m != own.unit_m or own.unit_m == given.unit_m else None
    reference = replace(given, z_unit_m=given.z_unit_m or own_z)
    problems = tuple(problem for problem in content.problems if not problem.startswith("its CRS"))
    return replace(entry, content=replace(content, reference=reference, problems=problems))


def _box(content: Content) -> Box:
    assert content.extent is not None
    return plan_of(content.extent)
