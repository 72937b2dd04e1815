"""What a night would do, found without decoding a point or writing a file."""

from pipeline import files
from pipeline.config import Config
from pipeline.inputs.boxes import overlap
from pipeline.nightly.answers import Answers
from pipeline.nightly.job import Job
from pipeline.nightly.runs import Runs
from pipeline.nightly.summary import Summary, TileCounts, Work
from pipeline.store.archive import Archive
from pipeline.store.opening import read_archive
from pipeline.store.plan import Plan, plan_update, previous_manifest


def forecast_night(config: Config, summary: Summary) -> Plan:
    """Fill in `summary`, and give the tiles that would be read or dropped."""
    job, runs = Job.of(config), Runs(config.out)
    if store := job.listing.only_store():
        plan = Plan()
    else:
        store = files.locate(config.store)
        plan = plan_update(job.listing, store, config.column_names())
    if last := next((run for run in runs.history().values() if run and run.has_results), None):
        summary.follow(last)
    total = len(plan.added) + len(plan.changed) + plan.unchanged
    summary.tiles = TileCounts.of(plan, total, len(plan.unreadable))
    summary.work = Work(unit=job.unit, analyzed=len(job.site_list.sites) if job.site_list else 0)
    if previous_manifest(store) and (archive := read_archive(store, config.crs_name())).tiles:
        summary.work = _count_work(job, archive, plan, Answers(runs.answers_folder))
    summary.end("planned")
    return plan


def _count_work(job: Job, archive: Archive, plan: Plan, answers: Answers) -> Work:
    """Of the sites, or the blocks stored so far. A file without bounds might touch any."""
    from pipeline.nightly.findings import list_questions

    boxes = [
        archive.bring_box(box, tile.name)
        for tile in (*plan.added, *plan.changed, *plan.removed)
        for box in (tile.old_bounds, tile.new_bounds)
        if box
    ]
    is_unbounded = any(tile.new_bounds is None for tile in (*plan.added, *plan.changed))
    questions = list_questions(job, archive)
    analyzed = sum(
        is_unbounded or q.key not in answers or any(overlap(q.window, box) for box in boxes)
        for q in questions
    )
    return Work(unit=job.unit, analyzed=analyzed, reused=len(questions) - analyzed)
