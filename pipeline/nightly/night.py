"""One night: bring the store up to date, analyse what changed, compare, and publish."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec

from pipeline.cluster import Cluster, open_cluster
from pipeline.config import Config
from pipeline.errors import Locked, OutputError
from pipeline.nightly.job import Assignment
from pipeline.nightly.runs import RESULT_FILE, RESULT_FILES, Runs
from pipeline.nightly.summary import Log, Summary, TileCounts, Work
from pipeline.nightly.telling import report_on
from pipeline.outputs import CHANGES_FILE
from pipeline.outputs.change_list import hidden_sites, with_change_list
from pipeline.outputs.changes import ChangeReport, republish
from pipeline.results import FORMAT_VERSION, SitesResult
from pipeline.store.archive import Archive
from pipeline.store.opening import open_archive
lazy from pipeline.nightly.analysis import Analysis


def run_night(
    config: Config, summary: Summary, explain: Callable[[BaseException], str]
) -> ChangeReport:
    """Run, filling in `summary`. A failure is recorded in the words of `explain`, and raised."""
    runs = Runs(config.out)
    with runs.locked():
        night = _Night(config, runs, summary)
        try:
            report = night.run()
        except BaseException as error:
            # The disk may be full, or the lock lost; the next run then closes this one's books.
            with suppress(OutputError, OSError):
                night.abandon(error, explain(error))
            raise
        with suppress(Locked):
            night.close()
    return report


class _Night:
    def __init__(self, config: Config, runs: Runs, summary: Summary) -> None:
        self._config, self._runs, self._summary = config, runs, summary
        self._log = Log()
        self._earlier: list[Summary] = []
        self._analysis: Analysis | None = None

    def run(self) -> ChangeReport:
        config, summary = self._config, self._summary
        history = self._runs.begin(summary)
        self._record("started", run=summary.run)
        self._runs.check_publishable()
        job = Assignment.of(config)
        # A run with a sites file is never compared with a discovery.
        alike = FORMAT_VERSION, job.unit
        self._earlier = [run for run in history if (run.format_version, run.work.unit) == alike]
        if self._earlier:
            summary.follow(self._earlier[0])
        with self._log.capturing(), open_cluster(config.execution()) as cluster:
            if self._earlier and (
                summary.differs_in or not self._runs.has_baseline(self._earlier[0])
            ):
                self._analyst(job, cluster).redraw_last_survey()
            with open_archive(
                job.listing,
                cluster,
                config.store,
                config.crs_name(),
                columns=config.column_names(),
                area=config.area,
                nightly=True,
            ) as archive:
                self._note_tiles(archive)
                outcome = self._repeat_last(job, archive)
                archive, report, contents = outcome or self._analyst(job, cluster).run(archive)
                summary.cluster = cluster.kind
        if outcome is None:
            self._record("analyzed", **msgspec.structs.asdict(summary.work))
        summary.fingerprint = job.fingerprint(archive)
        result = msgspec.json.decode(contents[RESULT_FILE], type=SitesResult)
        self._note_result(result, report)
        summary.end("partial" if result.skipped else "complete")
        self._runs.publish(summary, contents)
        return report

    def close(self) -> None:
        """The results are published; what is left is bookkeeping."""
        self._record("finished", status=self._summary.status, seconds=self._summary.seconds)
        self._runs.prune(self._config.keep_runs)
        if self._analysis:
            self._analysis.tidy()

    def abandon(self, error: BaseException, cause: str) -> None:
        summary = self._summary
        summary.fail(error, cause)
        if summary.run and not self._runs.published_as(summary.run):
            self._runs.discard_results(summary)
            self._runs.prune(self._config.keep_runs)
            self._record("finished", "error", status=summary.status, error=cause)

    def _analyst(self, job: Assignment, cluster: Cluster) -> Analysis:
        self._analysis = self._analysis or Analysis(
            self._config, job, cluster, self._runs, self._earlier, self._summary
        )
        return self._analysis

    def _repeat_last(
        self, job: Assignment, archive: Archive
    ) -> tuple[Archive, ChangeReport, dict[str, bytes]] | None:
        """The last run's files without its changes, if this run would find the same."""
        last = self._earlier[0] if self._earlier else None
        if not last or last.fingerprint != job.fingerprint(archive):
            return None
        if not (contents := self._runs.has_baseline(last) and self._runs.read(last, *RESULT_FILES)):
            return None
        self._summary.work = Work(unit=job.unit, reused=last.work.analyzed + last.work.reused)
        self._summary.baseline = last.baseline
        hidden = hidden_sites(contents[CHANGES_FILE])
        report = with_change_list(report_on(archive, last.run), last.run, hidden)
        return archive, report, republish(contents, report)

    def _note_tiles(self, archive: Archive) -> None:
        plan = archive.changes
        self._summary.tiles = TileCounts.of(plan, len(archive.tiles), len(archive.gaps))
        for change in ("added", "changed", "removed", "suspect"):
            for tile in getattr(plan, change):
                self._log.add(f"tile_{change}", file=tile.name)
        self._record("ingested", tiles=len(archive.tiles), points=archive.n_points)

    def _note_result(self, result: SitesResult, report: ChangeReport) -> None:
        summary = self._summary
        summary.skipped, summary.warnings = result.skipped, result.warnings + self._log.captured()
        summary.tiles.skipped = len(result.skipped)
        summary.sites = dict(Counter(site.status for site in result.sites))
        summary.changes = dict(Counter(f"{c.subject}_{c.change}" for c in report.changes))
        for item in result.skipped:
            self._log.add("tile_skipped", "warning", file=item.file, reason=item.reason)
        for warning in result.warnings:
            self._log.add("warning", "warning", message=warning)

    def _record(self, event: str, level: str = "info", **details: object) -> None:
        if event == "finished":
            details["seal"] = self._log.seal(self._summary)
        self._log.add(event, level, **details)
        self._runs.record(self._summary, self._log)
