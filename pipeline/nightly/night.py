"""One night: bring the store up to date, analyse what changed, compare, and publish."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from pipeline.cluster import Cluster, open_cluster
from pipeline.config import Config
from pipeline.errors import OutputError
from pipeline.nightly.answers import Answers
from pipeline.nightly.differences import Changes, compare_sites
from pipeline.nightly.job import Job
from pipeline.nightly.runs import CHANGES_FILE, Runs
from pipeline.nightly.summary import Log, Summary, TileCounts, Work
from pipeline.outputs import SITE_FILES
from pipeline.outputs.changes import ChangeReport, republish
from pipeline.results import FORMAT_VERSION, SKIPPED_TILE, Site, SitesResult
from pipeline.store.archive import Archive
from pipeline.store.opening import open_archive

_RESULT_FILE, _REPORT_FILE = "result.json", "report.html"


def run_night(config: Config, summary: Summary, explain: Callable[[BaseException], str]) -> Changes:
    """Run, filling in `summary`. A failure is recorded in the words of `explain`, and raised."""
    runs = Runs(config.out)
    with runs.locked():
        night = _Night(config, runs, summary)
        try:
            changes = night.run()
        except BaseException as error:
            # The disk may be full; the next run then closes this one's books.
            with suppress(OutputError, OSError):
                night.abandon(error, explain(error))
            raise
        night.close()
    return changes


class _Night:
    def __init__(self, config: Config, runs: Runs, summary: Summary) -> None:
        self._config, self._runs, self._summary = config, runs, summary
        self._log = Log()
        self._earlier: list[Summary] = []

    def run(self) -> Changes:
        config, summary = self._config, self._summary
        self._earlier = self._runs.begin(summary)
        self._record("started", run=summary.run)
        self._runs.check_publishable()
        job = Job.of(config)
        with (
            self._log.capturing(),
            open_cluster(config.execution()) as cluster,
            open_archive(
                job.listing,
                cluster,
                config.store,
                config.crs_name(),
                columns=config.column_names(),
                area=config.area,
                nightly=True,
            ) as archive,
        ):
            self._note_tiles(archive)
            contents = self._unchanged_files(job, archive)
            if contents is None:
                archive, contents = self._analyze(job, archive, cluster)
            summary.cluster = cluster.kind
        summary.fingerprint = job.fingerprint(archive)
        result = msgspec.json.decode(contents[_RESULT_FILE], type=SitesResult)
        changes = self._compare(result, archive)
        self._note_result(result, changes)
        report = ChangeReport(against=changes.previous_run, json=changes.render())
        summary.end("partial" if result.skipped else "complete")
        self._runs.publish(summary, republish(contents, report))
        return changes

    def close(self) -> None:
        """The results are published; what is left is bookkeeping."""
        self._record("finished", status=self._summary.status, seconds=self._summary.seconds)
        self._runs.prune(self._config.keep_runs)

    def abandon(self, error: BaseException, cause: str) -> None:
        summary = self._summary
        summary.fail(error, cause)
        if summary.run and not self._runs.published_as(summary.run):
            self._runs.discard_results(summary)
            self._runs.prune(self._config.keep_runs)
            self._record("finished", "error", status=summary.status, error=cause)

    def _unchanged_files(self, job: Job, archive: Archive) -> dict[str, bytes] | None:
        """The last run's files, if this run would write the same."""
        last = self._earlier[0] if self._earlier else None
        if last is None or last.fingerprint != job.fingerprint(archive):
            return None
        self._summary.work = Work(unit=last.work.unit, reused=last.work.analyzed + last.work.reused)
        return self._runs.read(last, *SITE_FILES)

    def _analyze(
        self, job: Job, opened: Archive, cluster: Cluster
    ) -> tuple[Archive, dict[str, bytes]]:
        # Imported here, since an unchanged night takes less time than these imports.
        from pipeline.outputs.street_result import StreetResult
        from pipeline.store.repair import run_on_intact
        from pipeline.streets.finder import find_streets

        answers = Answers(self._runs.answers_folder, job.method(opened))
        archive, found = run_on_intact(
            opened,
            cluster,
            lambda intact: find_streets(
                intact, job.point_filter, cluster, job.requests(intact), answers
            ),
        )
        analyzed, reused = answers.count(job.unit.removesuffix("s"))
        answers.tidy()
        work = Work(unit=job.unit, analyzed=analyzed, reused=reused)
        self._summary.work = work
        self._record("analyzed", **msgspec.structs.asdict(work))
        report = ChangeReport(against=None)
        return archive, StreetResult.of(
            archive, job.point_filter, found, job.inputs, report
        ).render()

    def _compare(self, result: SitesResult, archive: Archive) -> Changes:
        """Compare with the newest run that asked the same kind of question, and is intact."""
        summary = self._summary
        for run in self._earlier:
            is_alike = (run.format_version, run.work.unit) == (FORMAT_VERSION, summary.work.unit)
            if is_alike and (contents := self._runs.read(run, _RESULT_FILE, CHANGES_FILE)):
                before = msgspec.json.decode(contents[_RESULT_FILE], type=SitesResult)
                baseline = Changes.parse(contents[CHANGES_FILE]).baseline(before.sites)
                summary.follow(run)
                changes, hidden = compare_sites(
                    baseline,
                    result.sites,
                    is_hidden=partial(_is_hidden, archive),
                    unit_m=result.unit_m,
                    discovered=self._config.sites is None,
                    turn_degrees=self._config.turn_degrees,
                )
                return Changes(previous_run=run.run, changes=changes, not_compared=hidden)
        return Changes(previous_run=None)

    def _note_tiles(self, archive: Archive) -> None:
        plan = archive.changes
        self._summary.tiles = TileCounts.of(plan, len(archive.tiles), len(archive.gaps))
        for change in ("added", "changed", "removed"):
            for tile in getattr(plan, change):
                self._log.add(f"tile_{change}", file=tile.name)
        self._record("ingested", tiles=len(archive.tiles), points=archive.n_points)

    def _note_result(self, result: SitesResult, changes: Changes) -> None:
        summary = self._summary
        summary.skipped, summary.warnings = result.skipped, result.warnings + self._log.captured()
        summary.tiles.skipped = len(result.skipped)
        summary.sites = dict(Counter(site.status for site in result.sites))
        summary.changes = dict(Counter(f"{c.subject}_{c.change}" for c in changes.changes))
        for item in result.skipped:
            self._log.add("tile_skipped", "warning", file=item.file, reason=item.reason)
        for warning in result.warnings:
            self._log.add("warning", "warning", message=warning)

    def _record(self, event: str, level: str = "info", **details: object) -> None:
        self._log.add(event, level, **details)
        self._runs.record(self._summary, self._log)


def _is_hidden(archive: Archive, site: Site) -> bool:
    """Whether a skipped file, not the ground, may be why a site looks different."""
    if not archive.gaps:
        return False
    reach = site.radius / archive.unit_m
    window = site.x - reach, site.y - reach, site.x + reach, site.y + reach
    if site.status == SKIPPED_TILE or archive.skipped_under(*window):
        return True
    return bool(archive.unplaced) and not archive.within(site.x, site.y, site.x, site.y).tiles
