"""What a night would do, found without decoding a point or writing a file."""

from contextlib import suppress
from typing import Any

from pipeline import files
from pipeline.config import Config
from pipeline.inputs.boxes import overlap
from pipeline.nightly.answers import Answers
from pipeline.nightly.job import Assignment
from pipeline.nightly.runs import Runs
from pipeline.nightly.summary import Summary, TileCounts, Work
from pipeline.store.archive import Archive
from pipeline.store.opening import read_archive
from pipeline.store.plan import Plan, plan_update, previous_manifest
lazy from pipeline.streets.finder import block_question, plan_blocks, site_question
lazy from pipeline.streets.mapping import block_window
lazy from pipeline.streets.sites import site_window
lazy from pipeline.streets.street_map import MapBlock, StreetMap, blocks_under


def forecast_night(config: Config, summary: Summary) -> Plan:
    """Fill in `summary`, and give the tiles that would be read or dropped."""
    job, runs = Assignment.of(config), Runs(config.out)
    if store := job.listing.only_store():
        plan = Plan()
    else:
        store = files.locate(config.store)
        plan = plan_update(
            job.listing, store, config.column_names(), config.area, config.crs_name()
        )
    if last := next((run for run in runs.history().values() if run and run.has_results), None):
        summary.follow(last)
    total = len(plan.added) + len(plan.changed) + plan.unchanged
    summary.tiles = TileCounts.of(plan, total, len(plan.unreadable))
    summary.work = Work(unit=job.unit, analyzed=len(job.site_list.sites) if job.site_list else 0)
    if previous_manifest(store):
        archive = read_archive(store, config.crs_name(), config.area)
        if archive.tiles:
            answers = Answers(runs.answers_folder, job.method(archive))
            summary.work = _count_work(job, archive, plan, answers)
    summary.end("planned")
    return plan


def _count_work(job: Assignment, archive: Archive, plan: Plan, answers: Answers) -> Work:
    """Of the sites, or the blocks stored so far. A file without bounds might touch any."""
    boxes = [
        archive.bring_box(box, tile.name)
        for tile in (*plan.added, *plan.changed, *plan.removed)
        for box in (tile.old_bounds, tile.new_bounds)
        if box
    ]
    is_unbounded = any(tile.new_bounds is None for tile in (*plan.added, *plan.changed))
    requests = job.requests(archive)
    blocks = plan_blocks(archive, requests)
    known: dict[Any, MapBlock | None] = {}
    for block in blocks:
        window = block_window(block, archive.unit_m)
        if not is_unbounded and not any(overlap(window, box) for box in boxes):
            with suppress(KeyError):
                known[block] = answers.recall(block_question(archive, block), MapBlock | None)
    if requests is None:
        return Work(unit="blocks", analyzed=len(blocks) - len(known), reused=len(known))
    street_map, outdated = StreetMap(filter(None, known.values())), set(blocks) - known.keys()
    reused = 0
    for request in requests:
        window = site_window(request, archive.unit_m)
        if outdated.isdisjoint(blocks_under(window)):
            with suppress(KeyError):
                answers.recall(site_question(request, street_map.within(window)), Any)
                reused += 1
    return Work(unit="sites", analyzed=len(requests) - reused, reused=reused)
