"""A nightly job's results folder: the newest results on top, and every kept run under `runs/`.

A run's files are written to its own folder first. Publishing them on top then commits the run, so
whatever stops it earlier leaves the last results as they were.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

import msgspec

from pipeline import files
from pipeline.errors import Locked, OutputError
from pipeline.files import writing
from pipeline.nightly.answers import digest_of
from pipeline.nightly.summary import Log, Summary, is_as_written
from pipeline.outputs import CHANGES_FILE, SITE_FILES
from pipeline.outputs.folder import ResultFolder
from pipeline.store.lock import lock_store
from pipeline.urls import redact

SUMMARY_FILE, RESULT_FILE, LOG_FILE = "run.json", "result.json", "log.jsonl"
STATUS_FILE = "status.json"
RESULT_FILES = (CHANGES_FILE, *SITE_FILES)
_PRIVATE = ".mcda-nightly"
_BASELINES = f"{_PRIVATE}/baselines"
# Numbered, so that the order survives a clock that is set back.
_RUN_NAME = re.compile(r"\d{6}-\d{8}T\d{6}Z")


class Runs:
    """Only reads, unless `locked`."""

    def __init__(self, out: str) -> None:
        self.root = files.locate(out)
        self.answers_folder = f"{self.root}/{_PRIVATE}/answers"
        self.baselines_folder = f"{self.root}/{_BASELINES}"
        self._confirm_lock: Callable[[], None] = lambda: None

    def history(self) -> dict[str, Summary | None]:
        """Each run's summary by its name, newest first, or None where it cannot be read."""
        names = filter(_RUN_NAME.fullmatch, files.names_in(f"{self.root}/runs"))
        return {
            name: _read_summary(self._locate(name, SUMMARY_FILE))
            for name in sorted(names, reverse=True)
        }

    def read(self, run: Summary, *names: str) -> dict[str, bytes] | None:
        """A run's files, or None if any is no longer as it was written."""
        with suppress(FileNotFoundError):
            contents = {name: files.read(self._locate(run.run, name)) for name in names}
            if all(digest_of(contents[name]) == run.files.get(name) for name in names):
                return contents
        return None

    def has_baseline(self, run: Summary) -> bool:
        return bool(run.baseline) and files.exists(f"{self.baselines_folder}/{run.baseline}")

    def baselines_in_use(self) -> set[str]:
        """Those of all runs under `runs/`, whatever their folders have been renamed to."""
        renamed = []
        for name in files.names_in(f"{self.root}/runs"):
            if not _RUN_NAME.fullmatch(name):
                with suppress(PermissionError):
                    renamed.append(_read_summary(self._locate(name, SUMMARY_FILE)))
        return {run.baseline for run in (*self.history().values(), *renamed) if run} - {""}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out."""
        with ExitStack() as stack:
            try:
                with writing(self.root):
                    files.make_folder(f"{self.root}/{_PRIVATE}")
                self._confirm_lock = stack.enter_context(lock_store(f"{self.root}/{_PRIVATE}"))
            except Locked:
                raise OutputError(
                    f"Another run is still alive and holds the lock on {redact(self.root)}; "
                    "wait for it to finish."
                ) from None
            with writing(self.root):
                self._check_status_file()
            yield

    def begin(self, summary: Summary) -> list[Summary]:
        """Name a new run, close the books of killed ones, and give those that have results."""
        with writing(self.root):
            history = self.history()
            if newest := next(iter(history), None):
                self._delete(newest, ())
            # Its folder may have been renamed, to keep it, or deleted. It is still the last run.
            on_top = _read_summary(f"{self.root}/{SUMMARY_FILE}")
            if on_top and on_top.run not in history:
                history = dict(sorted((history | {on_top.run: on_top}).items(), reverse=True))
            number = 1 + int(next(iter(history), "0").partition("-")[0])
            summary.run = f"{number:06d}-{summary.started:%Y%m%dT%H%M%SZ}"
            # Completes a publication that a kill cut short; a fault is met again, and recorded.
            with suppress(OutputError):
                self.check_publishable()
            runs = [
                self._close_killed(run) if run.status == "running" else run
                for name, run in history.items()
                if run and run.run == name
            ]
        return [run for run in runs if run.has_results]

    def check_publishable(self) -> None:
        ResultFolder(self.root).check([SUMMARY_FILE, *RESULT_FILES])

    def record(self, summary: Summary, log: Log) -> None:
        """Write how the run stands, unless it stalled so long that a newer one took over."""
        with writing(self.root):
            self._confirm_lock()
            self._write(summary.run, {SUMMARY_FILE: summary.render(), LOG_FILE: log.render()})
            self._confirm_lock()
            files.write(f"{self.root}/{STATUS_FILE}", summary.render())

    def publish(self, summary: Summary, results: Mapping[str, bytes]) -> None:
        summary.files = {name: digest_of(content) for name, content in results.items()}
        with writing(self.root):
            self._confirm_lock()
            self._write(summary.run, results)
            self._confirm_lock()
        ResultFolder(self.root).publish({SUMMARY_FILE: summary.render(), **results})

    def published_as(self, run: str) -> Summary | None:
        """The summary on top, if the results there are this run's."""
        summary = _read_summary(f"{self.root}/{SUMMARY_FILE}")
        return summary if summary and summary.run == run else None

    def discard_results(self, summary: Summary) -> None:
        summary.files = {}
        self._delete(summary.run, RESULT_FILES)

    def prune(self, keep: int) -> None:
        """Keep the newest `keep` runs with results, and up to `keep` failures since the oldest.

        A run in which a file was edited stays whole, and files that were added stay.
        """
        results = failures = 0
        with writing(self.root):
            self._confirm_lock()
            for name, run in self.history().items():
                if run is None or run.run != name:
                    self._delete(name, ())
                elif results >= keep or (not run.has_results and failures >= keep):
                    if not self._was_edited(run):
                        # The summary goes last: it is what says that the others are ours.
                        self._delete(name, (*run.files, LOG_FILE, SUMMARY_FILE))
                else:
                    results += run.has_results
                    failures += not run.has_results

    def _was_edited(self, run: Summary) -> bool:
        present = set(files.names_in(self._locate(run.run)))
        if self.read(run, *(present & run.files.keys())) is None:
            return True
        if LOG_FILE not in present:
            return False
        log, summary = (files.read(self._locate(run.run, n)) for n in (LOG_FILE, SUMMARY_FILE))
        return not is_as_written(log, summary)

    def _close_killed(self, run: Summary) -> Summary:
        if published := self.published_as(run.run):
            run = published
        else:
            run.status, run.error = "interrupted", "The run was killed, or could not write."
            self.discard_results(run)
        self._write(run.run, {SUMMARY_FILE: run.render()})
        return run

    def _check_status_file(self) -> None:
        for name in files.names_in(self.root):
            location = f"{self.root}/{name}"
            if name == STATUS_FILE and files.read(location) and not _read_summary(location):
                raise OutputError(
                    f"{redact(location)} was not written by mcda, so it will not be overwritten; "
                    "move it away or choose another out."
                )
            if name != STATUS_FILE and files.PARTIAL.sub("", name) == STATUS_FILE:
                files.delete(location)

    def _write(self, run: str, contents: Mapping[str, bytes]) -> None:
        files.make_folder(self._locate(run))
        for name, content in contents.items():
            files.write(self._locate(run, name), content, durable=True)

    def _delete(self, run: str, names: tuple[str, ...]) -> None:
        """Delete these files and half-written ones, and the folder if that empties it."""
        with suppress(NotADirectoryError):
            present = files.names_in(self._locate(run))
            for name in (*filter(files.PARTIAL.search, present), *names):
                if name in present:
                    files.delete(self._locate(run, name))
        files.delete_empty_folder(self._locate(run))

    def _locate(self, run: str, *name: str) -> str:
        return "/".join((self.root, "runs", run, *name))


def baseline_of(folder: str, result: bytes) -> tuple[str, str] | None:
    """The folder and name of the baseline, if `folder` holds this `result.json` of a night's."""
    run = _read_summary(files.join(folder, SUMMARY_FILE))
    if run is None or not run.baseline or run.files.get(RESULT_FILE) != digest_of(result):
        return None
    places = (files.join(folder, f"{up}{_BASELINES}") for up in ("", "../../"))
    return next(((p, run.baseline) for p in places if files.exists(f"{p}/{run.baseline}")), None)


def _read_summary(location: str) -> Summary | None:
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeError):
        summary = msgspec.json.decode(files.read(location), type=Summary)
        if _RUN_NAME.fullmatch(summary.run):
            return summary
    return None
