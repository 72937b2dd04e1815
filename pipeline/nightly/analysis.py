"""The work of a night on which something has changed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from dataclasses import replace as replace_fields

import msgspec
from msgspec.structs import replace

from pipeline import files
from pipeline.cluster import Cluster
from pipeline.config import Config
from pipeline.errors import InputError
from pipeline.nightly.answers import Answers
from pipeline.nightly.baseline import Baseline, Baselines
from pipeline.nightly.following import Sequel, Survey, follow, start_afresh
from pipeline.nightly.job import Assignment
from pipeline.nightly.runs import RESULT_FILE, Runs
from pipeline.nightly.summary import Summary, Work
from pipeline.nightly.telling import report_on
from pipeline.outputs import CHANGES_FILE
from pipeline.outputs.change_list import hidden_sites, with_change_list
from pipeline.outputs.changes import ChangeReport
from pipeline.outputs.street_result import StreetResult
from pipeline.results import SitesResult
from pipeline.store.archive import Archive, Tile
from pipeline.store.lock import lock_store
from pipeline.store.manifest import FORMAT_VERSION
from pipeline.store.opening import read_archive
from pipeline.store.plan import previous_manifest
from pipeline.store.repair import run_on_intact
from pipeline.streets.finder import find_streets

_REDRAWN = "redrawn.baseline"
_REDRAWN_NOTE = (
    "{cause}, so the last survey was analysed again from the store. "
    "Only changes on the ground are listed."
)
_AFRESH_NOTE = (
    "{cause}, and the store no longer holds the last survey as it was, so the streets were not "
    "compared. The next run is compared with this one."
)


@dataclass
class Analysis:
    """`earlier` are the runs that this one may follow, newest first. It fills in `summary`."""

    config: Config
    job: Assignment
    cluster: Cluster
    runs: Runs
    earlier: Sequence[Summary]
    summary: Summary
    _answers: dict[str, Answers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._kept = Baselines(self.runs.baselines_folder)
        self._before = self._recall()

    def redraw_last_survey(self) -> None:
        """Analyse the stored points by tonight's method, before tonight's tiles replace them.

        Maps drawn by two versions or with two settings differ where the ground does not.
        """
        config, before, store = self.config, self._before, files.locate(self.config.store)
        if before is None or "columns" in self.summary.differs_in or not files.names_in(store):
            return
        # Whatever is wrong with the store is met again when it is opened.
        with suppress(InputError), lock_store(store):
            stored = read_archive(store, config.crs_name(), config.area)
            method = self.job.method(stored)
            if not stored.tiles or self._comparable(method):
                return
            survey = self._survey(stored.only(self._own_tiles(stored)))
            drawn = start_afresh(survey, before)
            baseline = replace(drawn.baseline, run=before.run)
            both = baseline.tiles.keys() & before.tiles.keys()
            if any(baseline.tiles[name][0] != before.tiles[name][0] for name in both):
                return
            if survey.requests is not None:
                listed = {site.id for site in before.sites}
                now = {site.id: site for site in baseline.sites}
                baseline = replace(
                    baseline,
                    sites=[now.get(site.id, site) for site in before.sites],
                    requests=[request for request in survey.requests if request.id in listed],
                )
            self._kept.write(_REDRAWN, baseline, drawn.blocks)

    def run(self, opened: Archive) -> tuple[Archive, ChangeReport, dict[str, bytes]]:
        """The archive without its lost tiles, the comparison, and the result files."""
        archive, survey = run_on_intact(opened, self.cluster, self._survey)
        analyzed, reused = self._answers[survey.method].count(self.job.unit.removesuffix("s"))
        self.summary.work = Work(unit=self.job.unit, analyzed=analyzed, reused=reused)
        self._answers.pop(survey.method).tidy()
        self._answers.clear()  # as large as the findings, and rendering needs the room
        if before := self._comparable(survey.method):
            sequel = follow(survey, before, self._kept, self.cluster, self.config.turn_degrees)
        else:
            sequel = start_afresh(survey, self._before)
        self.summary.baseline = f"{self.summary.run}.baseline"
        self._kept.write(self.summary.baseline, sequel.baseline, sequel.blocks)
        report = self._report(archive, sequel, before)
        job = self.job
        result = StreetResult.of(archive, job.point_filter, sequel.findings, job.inputs, report)
        return archive, report, result.render()

    def tidy(self) -> None:
        """Drop the baselines of runs that are no longer kept."""
        self._kept.keep_only(self.runs.baselines_in_use())

    def _recall(self) -> Baseline | None:
        """The newest baseline. A run without one, as of version 0.1.0, still has its names."""
        for run in self.earlier:
            baseline = self._kept.read(run.baseline) if run.baseline else None
            if baseline is None and (contents := self.runs.read(run, RESULT_FILE, CHANGES_FILE)):
                result = msgspec.json.decode(contents[RESULT_FILE], type=SitesResult)
                sites = (*result.sites, *hidden_sites(contents[CHANGES_FILE]))
                baseline = Baseline(
                    run=run.run,
                    crs=result.crs,
                    unit_m=result.unit_m,
                    sites=result.sites,
                    links=result.links,
                    known=list({site.id: site for site in sites}.values()),
                )
            if baseline:
                self.summary.follow(run)
                return replace(baseline, run=run.run)
        self.summary.previous_run = None
        return None

    def _comparable(self, method: str) -> Baseline | None:
        """The last survey as this method sees it."""
        if self._before is None or self._before.method == method:
            return self._before
        redrawn = self._kept.read(_REDRAWN)
        is_valid = redrawn and (redrawn.run, redrawn.method) == (self._before.run, method)
        return redrawn if is_valid else None

    def _own_tiles(self, stored: Archive) -> list[Tile]:
        """Without those that were ingested by hand. Format 1 did not mark them."""
        manifest = previous_manifest(stored.store)
        if manifest is None or manifest.format_version < FORMAT_VERSION:
            return list(stored.tiles)
        own = {entry.name for entry in manifest.entries if entry.is_nightly}
        return [t for t in stored.tiles if t.name in own or t.name in self.job.listing.sources]

    def _survey(self, archive: Archive) -> Survey:
        method, requests = self.job.method(archive), self.job.requests(archive)
        if method not in self._answers:
            self._answers[method] = Answers(self.runs.answers_folder, method)
        memory = self._answers[method]
        found = find_streets(archive, self.job.point_filter, self.cluster, requests, memory)
        return Survey(
            run=self.summary.run, method=method, archive=archive, requests=requests, findings=found
        )

    def _report(self, archive: Archive, sequel: Sequel, compared: Baseline | None) -> ChangeReport:
        previous = self.summary.previous_run
        report = report_on(archive, previous)
        # Unlike the store's account, this one includes what a killed night had ingested.
        old, new = (compared or self._before or sequel.baseline).tiles, sequel.baseline.tiles
        if old:
            added, removed = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
            changed = sorted(n for n in new.keys() & old.keys() if new[n][0] != old[n][0])
        else:
            plan = archive.changes
            added, changed, removed = (
                [tile.name for tile in tiles] for tiles in (plan.added, plan.changed, plan.removed)
            )
        notes = []
        if compared is not self._before:
            differing = ", ".join(self.summary.differs_in)
            cause = "The last run's evidence is gone"
            cause = f"The settings or versions differ ({differing})" if differing else cause
            notes.append((_REDRAWN_NOTE if compared else _AFRESH_NOTE).format(cause=cause))
        report = replace_fields(
            report,
            changes=sequel.changes,
            earlier_map=sequel.earlier_map,
            earlier_lines=sequel.earlier_lines,
            tiles_added=added,
            tiles_changed=changed,
            tiles_removed=removed,
            not_compared=[*report.not_compared, *sequel.not_compared],
            notes=notes,
        )
        return with_change_list(report, previous, sequel.hidden)
