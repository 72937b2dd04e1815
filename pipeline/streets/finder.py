"""The one street finder: points, rasters, street map, network, arms.

Each stage is tasks whose answers depend only on what they are given, so a nightly run can keep
them in a `Memory`, and repeat only those whose points have changed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from pipeline.cluster import Cluster
from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import Link
from pipeline.store.archive import Archive
from pipeline.streets.districts import District, Traced, district_at, districts_of, trace_district
from pipeline.streets.findings import Findings
from pipeline.streets.joining import join_districts
from pipeline.streets.junctions import Measured, with_gaps
from pipeline.streets.mapping import block_window, map_block
from pipeline.streets.model import WEIGHTS
from pipeline.streets.sites import measure_sites, site_window
from pipeline.streets.street_map import BLOCK_SIZE, MapBlock, Square, StreetMap, blocks_under

type Compute[Answer] = Callable[[list[int]], Iterable[tuple[int, Answer]]]

# Rough costs on one core, which decide between threads and processes.
_SECONDS_A_BLOCK, _SECONDS_A_DISTRICT, _SECONDS_A_SITE = 0.06, 0.05, 0.003
_SITES_A_TASK = 256
NOTHING_FOUND = "Nothing was found: no {} shows in these points."


class Memory(Protocol):
    def obtain[Answer](
        self, questions: Sequence[Any], kind: Any, compute: Compute[Answer]
    ) -> list[Answer]:
        """Each question's answer, of the type `kind`.

        A question holds all that its answer depends on, but for the filter, the unit and the
        program. `compute` takes the indices of the questions that are new, and yields, in any
        order, a position in that list and its answer.
        """


class NoMemory:
    def obtain[Answer](
        self, questions: Sequence[Any], kind: Any, compute: Compute[Answer]
    ) -> list[Answer]:
        answers = dict(compute(list(range(len(questions)))))
        return [answers[i] for i in range(len(questions))]


def find_streets(
    archive: Archive,
    point_filter: PointFilter,
    cluster: Cluster,
    requests: Sequence[SiteRequest] | None = None,
    memory: Memory | None = None,
    weights: Path = WEIGHTS,
) -> Findings:
    """The sites asked for, in their order; or without `requests`, the whole network."""
    memory = memory or NoMemory()
    blocks = plan_blocks(archive, requests)
    street_map = draw_map(archive, blocks, point_filter, cluster, memory, weights)
    warnings = sorted({remark for found in street_map.blocks.values() for remark in found.remarks})
    links: list[Link] = []
    if requests is None:
        sites, links = trace_network(street_map, archive.unit_m, cluster, memory)
        if not sites:
            sought = "street" if point_filter.seeks_streets else "wing, wall or fence"
            warnings.append(NOTHING_FOUND.format(sought))
    else:
        sites = find_sites(street_map, requests, archive.unit_m, cluster, memory)
    return Findings(
        sites=[with_gaps(found.site, archive) for found in sites],
        links=links,
        profiles=[found.profile for found in sites],
        street_map=street_map,
        warnings=warnings,
    )


def plan_blocks(archive: Archive, requests: Sequence[SiteRequest] | None = None) -> list[Square]:
    """The blocks that may hold points or, with `requests`, those that the sites need."""
    if requests is None:
        return [Square(*at) for at in archive.occupied_blocks(BLOCK_SIZE / archive.unit_m)]
    windows = {site_window(request, archive.unit_m) for request in requests}
    needed = {block for window in windows for block in blocks_under(window)}
    return [b for b in sorted(needed) if archive.within(*block_window(b, archive.unit_m)).tiles]


def block_question(archive: Archive, block: Square) -> Any:
    tiles = archive.within(*block_window(block, archive.unit_m)).tiles
    return "block", block, [(tile.digest, tile.date) for tile in tiles]


def site_question(request: SiteRequest, part: StreetMap) -> Any:
    return "site", request, part.digests


def draw_map(
    archive: Archive,
    blocks: Sequence[Square],
    point_filter: PointFilter,
    cluster: Cluster,
    memory: Memory,
    weights: Path = WEIGHTS,
) -> StreetMap:
    def compute(indices: list[int]) -> Iterator[tuple[int, MapBlock | None]]:
        chosen = [blocks[i] for i in indices]
        tasks = [(archive.within(*block_window(b, archive.unit_m)), b) for b in chosen]
        # Each worker has its own copy of the weights that ship.
        work = partial(_map, point_filter, None if weights == WEIGHTS else weights)
        seconds = len(tasks) * _SECONDS_A_BLOCK
        return enumerate(cluster.map(work, tasks, label="Mapping streets", seconds=seconds))

    questions = [block_question(archive, block) for block in blocks]
    return StreetMap(filter(None, memory.obtain(questions, MapBlock | None, compute)))


def trace_network(
    street_map: StreetMap, unit_m: float, cluster: Cluster, memory: Memory
) -> tuple[list[Measured], list[Link]]:
    tasks = [(street_map.within(d.box()), d) for d in districts_of(street_map.blocks)]

    def compute(indices: list[int]) -> Iterator[tuple[int, Traced]]:
        chosen = [(tasks[i][0].without_pictures(), tasks[i][1]) for i in indices]
        seconds = len(chosen) * _SECONDS_A_DISTRICT
        work = partial(_trace, unit_m)
        return enumerate(cluster.map(work, chosen, label="Tracing the network", seconds=seconds))

    questions = [("district", district, part.digests) for part, district in tasks]
    return join_districts(memory.obtain(questions, Traced, compute), unit_m)


def find_sites(
    street_map: StreetMap,
    requests: Sequence[SiteRequest],
    unit_m: float,
    cluster: Cluster,
    memory: Memory,
) -> list[Measured]:
    within = cache(street_map.within)
    parts = [within(site_window(request, unit_m)) for request in requests]

    def compute(indices: list[int]) -> Iterator[tuple[int, Measured]]:
        near = defaultdict(list)
        for position, i in enumerate(indices):
            near[district_at(requests[i].x * unit_m, requests[i].y * unit_m)].append(position)
        batches = [
            group[start : start + _SITES_A_TASK]
            for group in near.values()
            for start in range(0, len(group), _SITES_A_TASK)
        ]
        tasks = []
        for batch in batches:
            part = StreetMap(b for p in batch for b in parts[indices[p]].blocks.values())
            tasks.append((part.without_pictures(), [requests[indices[p]] for p in batch]))
        seconds = len(indices) * _SECONDS_A_SITE
        results = cluster.map(partial(_measure, unit_m), tasks, "Analysing sites", seconds)
        for batch, result in zip(batches, results, strict=True):
            yield from zip(batch, result, strict=True)

    questions = [site_question(r, part) for r, part in zip(requests, parts, strict=True)]
    return memory.obtain(questions, Measured, compute)


def _map(
    point_filter: PointFilter, weights: Path | None, task: tuple[Archive, Square]
) -> MapBlock | None:
    return map_block(*task, point_filter, weights or WEIGHTS)


def _trace(unit_m: float, task: tuple[StreetMap, District]) -> Traced:
    return trace_district(*task, unit_m)


def _measure(unit_m: float, task: tuple[StreetMap, list[SiteRequest]]) -> list[Measured]:
    return measure_sites(*task, unit_m)
