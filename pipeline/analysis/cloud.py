"""From a command's inputs to one `Cloud`, for `analyze` and `compare`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Cloud, MemoryCloud, split_columns
from mcda.clouds.chunked import ChunkedCloud
from pipeline.analysis.pieces import JoinedRows
from pipeline.analysis.staging import ATTRIBUTES, ColumnChoice, Staged, stage_tables
from pipeline.cluster import Cluster
from pipeline.errors import InputError, UsageError
from pipeline.filters import PointFilter
from pipeline.inputs.crs import Reference, given_reference, reference_of
from pipeline.inputs.listing import Given, Listing, Source
from pipeline.inputs.points import PART_POINTS, LidarPoints
from pipeline.inputs.readers.table import Matrix
from pipeline.inputs.reprojection import locate, scale_error
from pipeline.inputs.sources import find_sources
from pipeline.results import Skipped
from pipeline.scratch import scratch_folder
from pipeline.store.archive import Archive
from pipeline.store.frame import TRUE_SCALE, Tile
from pipeline.store.ingest import map_sources
from pipeline.store.opening import nothing_readable, open_archive
from pipeline.store.repair import map_tiles, run_on_intact
from pipeline.store.windows import map_part
from pipeline.store.writing import save
from pipeline.wording import name_some

# A cloud of no more values than this is read once and kept in memory.
MEMORY_VALUES = 1 << 23


@dataclass(frozen=True)
class OpenedCloud:
    """`n_points` counts the points before filters. `unit_m` is None where it is not known.

    `columns` are the headings of a table's dimensions, if it has any.
    """

    cloud: Cloud
    n_points: int
    skipped: list[Skipped]
    crs_name: str | None
    unit_m: float | None
    warnings: list[str]
    columns: tuple[str, ...] | None = None


@contextmanager
def open_cloud(
    inputs: Iterable[Given],
    cluster: Cluster,
    point_filter: PointFilter | None = None,
    crs: str | None = None,
    scratch: Given | None = None,
    columns: Sequence[str] | None = None,
    weights: str | None = None,
    groups: str | None = None,
) -> Iterator[OpenedCloud]:
    """Lidar gives its filtered x, y and z, all in the CRS's unit. A table gives all its numbers.

    `weights` and `groups` are each a column's heading or number, or an attribute of lidar.
    """
    point_filter = point_filter or PointFilter()
    is_filtered = point_filter != PointFilter(keep_withheld=point_filter.keep_withheld)
    choice = ColumnChoice(columns, weights, groups, is_filtered)
    reference = given_reference(crs)
    listing = find_sources(inputs)
    listing.require_inputs()
    with ExitStack() as stack:
        if not listing.stores and all(s.kind != "las" for s in listing.sources.values()):
            folder = stack.enter_context(scratch_folder(scratch))
            tables = _stage(listing, cluster, folder, choice)
            is_survey = any(table.is_survey for table in tables)
            if not is_survey and not _needs_reprojection(tables, crs, choice):
                yield _table_cloud(tables, listing, cluster, reference, choice)
                return
        if choice.attributes is None:
            raise UsageError(
                f"Lidar has no column {' or '.join(choice.extras)} to take weights or groups from; "
                f"name one of {', '.join(ATTRIBUTES)}."
            )
        archive = stack.enter_context(open_archive(listing, cluster, None, crs, scratch, columns))
        yield _lidar_cloud(listing, archive, cluster, point_filter, choice)


def _stage(listing: Listing, cluster: Cluster, folder: str, choice: ColumnChoice) -> list[Staged]:
    sources = sorted(listing.sources.values(), key=_in_order_of_parts)
    stage = partial(stage_tables, folder=folder, choice=choice)
    # Arrays are only opened here, which is no work for a cluster.
    are_arrays = all(source.kind in ("zarr", "npy") for source in sources)
    if are_arrays and choice.names is None and choice.groups is None:
        cluster.require_paths(source.location for source in sources)
        return stage(sources)
    save(folder, {"probe": ()})
    cluster.require_paths([f"{folder}/probe"])
    return list(map_sources(stage, sources, cluster, "Reading tables"))


def _in_order_of_parts(source: Source) -> str:
    """Dask does not pad its numbers, so part.10 would come before part.2."""
    return re.sub(r"(?<=part[.-])\d+|\d+(?=\.part)", lambda n: n[0].zfill(12), source.name)


def _needs_reprojection(tables: list[Staged], crs: str | None, choice: ColumnChoice) -> bool:
    """Whether these are x, y and z in several CRSs, or in one that distorts angles or lengths.

    Only lidar is reprojected. Other tables are refused, or if a grid only distorts them, marked.
    """
    tables = [table for table in tables if table.pieces]
    stated = {reference_of(text) for table in tables if (text := crs or table.crs)}
    references = [reference for reference in stated if reference.crs]
    if not references or any(table.width < 2 for table in tables):
        return False
    is_movable = choice.attributes is not None and all(table.width == 3 for table in tables)
    remedy = "project it, or name only its x, y and z with --columns"
    if len({reference.crs for reference in references}) > 1 or references[0].unfit:
        if not is_movable:
            cause = references[0].unfit or "its CRS differs from that of another table"
            raise InputError(f"Cannot use {tables[0].name}: {cause}; {remedy}.")
        return True
    name, first = references[0].crs or "", tables[0].pieces[0]
    rows = np.asarray(first.read(0, min(first.n_rows, 100)), np.float64)
    errors = scale_error(name, references[0].unit_m or 1.0, *locate(name, rows[:, 0], rows[:, 1]))
    is_distorted = bool((errors > TRUE_SCALE).all())
    if is_distorted and not is_movable:
        tables[0].remarks.append(f"its CRS distorts lengths or bearings there; {remedy}")
    return is_movable and (is_distorted or len(references) > 1)


def _table_cloud(
    tables: list[Staged],
    listing: Listing,
    cluster: Cluster,
    reference: Reference,
    choice: ColumnChoice,
) -> OpenedCloud:
    skipped = [Skipped(name, reason) for name, reason in listing.unreachable.items()]
    skipped += [Skipped(table.name, table.failure) for table in tables if table.failure]
    tables = [table for table in tables if any(piece.n_rows for piece in table.pieces)]
    if not tables:
        raise nothing_readable(listing, skipped)
    _require_alike(tables)
    if choice.is_filtered:
        raise UsageError(
            f"{tables[0].name} is a table of {tables[0].width} dimensions, and filters need "
            "x, y and z; leave them out, or name those columns with --columns."
        )
    cloud = _join([p for table in tables for p in table.pieces], tables[0].width, cluster, choice)
    subjects = defaultdict(list)
    for table in tables:
        for remark in table.remarks:
            subjects[remark].append(table.name)
    remarks = [f"{name_some(names)}: {remark}" for remark, names in subjects.items()]
    remarks += listing.warnings
    if not reference.crs and len(stated := {table.crs for table in tables}) == 1:
        reference = reference_of(stated.pop() or "")
    headings = next((table.headings for table in tables if table.headings), None)
    return OpenedCloud(
        cloud, cloud.n_points, skipped, reference.crs, reference.unit_m, remarks, headings
    )


def _require_alike(tables: list[Staged]) -> None:
    first = next((table for table in tables if table.headings), tables[0])
    for table in tables:
        if table.width != first.width or table.headings not in (None, first.headings):
            own, other = (t.headings[:12] if t.headings else t.width for t in (table, first))
            raise InputError(
                f"{table.name} has columns {own}, but {first.name} has {other}; "
                "give tables that are alike, or name the columns with --columns."
            )


def _lidar_cloud(
    listing: Listing,
    archive: Archive,
    cluster: Cluster,
    point_filter: PointFilter,
    choice: ColumnChoice,
) -> OpenedCloud:
    def count(archive: Archive) -> list[list[int]]:
        return map_tiles(partial(_count, point_filter), archive, cluster, "Filtering points")

    archive, counts = run_on_intact(archive, cluster, count)
    if not archive.tiles:
        raise nothing_readable(listing, archive.skipped)
    attributes = choice.attributes or []
    pieces = [
        Matrix(partial(_rows, archive.only([tile]), part, point_filter, attributes), kept, kept)
        for tile, parts in zip(archive.tiles, counts, strict=True)
        for part, kept in enumerate(parts)
        if kept
    ]
    if not pieces:
        raise InputError(
            f"The filters leave none of the {archive.n_points:,} points (classes present: "
            f"{', '.join(map(str, archive.classes))}); widen --classes, --intensity or --z."
        )
    unit_m = archive.unit_m if archive.crs_name or archive.unit_m != 1 else None
    cloud = _join(pieces, 3, cluster, choice)
    warnings = [*archive.warnings, *archive.left_out(point_filter)]
    return OpenedCloud(cloud, archive.n_points, archive.skipped, archive.crs_name, unit_m, warnings)


def _count(point_filter: PointFilter, archive: Archive, tile: Tile) -> list[int]:
    def count(points: LidarPoints) -> int:
        return int(np.count_nonzero(point_filter.mask(points)))

    parts = range(-(-tile.count // PART_POINTS))
    return [sum(map_part(archive.store, tile, part, count)) for part in parts]


def _rows(
    archive: Archive,
    part: int,
    point_filter: PointFilter,
    attributes: list[str],
    start: int,
    stop: int,
) -> Floats:
    def select(points: LidarPoints) -> Floats:
        extras = (getattr(points, name) for name in attributes)
        rows = np.column_stack([points.x, points.y, points.z / archive.unit_m, *extras])
        kept = point_filter.mask(points)
        return rows if kept.all() else rows.compress(kept, axis=0)

    return np.concatenate(map_part(archive.store, archive.tiles[0], part, select))[start:stop]


def _join(pieces: list[Matrix], n_dimensions: int, cluster: Cluster, choice: ColumnChoice) -> Cloud:
    rows, width = JoinedRows(pieces), n_dimensions + len(choice.extras)
    edges = rows.edges
    cloud: Cloud
    if edges[-1] * width <= MEMORY_VALUES and not cluster.execution.scheduler:
        cloud = MemoryCloud(np.array(rows(0, edges[-1]), np.float64, order="C"))
    else:
        cloud = ChunkedCloud(rows, edges, width)
    return split_columns(cloud, choice.weights is not None, choice.groups is not None)
