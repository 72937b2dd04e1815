"""What a run did, for monitors: `run.json` and `log.jsonl`."""

import logging
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

import mcda
from pipeline.nightly.answers import digest_of
from pipeline.results import FORMAT_VERSION, Skipped
from pipeline.store.plan import Plan
from pipeline.urls import redact

LIBRARIES = ("numpy", "scipy", "numba", "dask", "zarr", "laspy", "pyproj", "shapely")
SOURCE_SUFFIXES = (".py", ".html", ".js", ".css", ".npz")

Status = Literal["running", "complete", "partial", "failed", "interrupted", "planned"]


class TileCounts(Struct, kw_only=True):
    total: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, plan: Plan, total: int, skipped: int) -> TileCounts:
        added, changed, removed = map(len, (plan.added, plan.changed, plan.removed))
        return cls(total=total, added=added, changed=changed, removed=removed, skipped=skipped)


class Work(Struct, kw_only=True):
    """How many sites, or blocks of discovery, were analysed and how many answers were reused."""

    unit: Literal["sites", "blocks"] = "sites"
    analyzed: int = 0
    reused: int = 0


class Summary(Struct, kw_only=True):
    """What `run.json` holds.

    `differs_in` names the settings and versions that are not the previous run's. `fingerprint` is
    the digest of all that the results depend on, and `files` gives each result file's digest.
    `baseline` names the evidence that later runs are compared with.
    """

    format_version: int = FORMAT_VERSION
    run: str = ""
    status: Status = "running"
    error: str | None = None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float | None = None
    previous_run: str | None = None
    differs_in: list[str] = []
    cluster: str = "none"
    tiles: TileCounts = field(default_factory=TileCounts)
    work: Work = field(default_factory=Work)
    sites: dict[str, int] = {}
    changes: dict[str, int] = {}
    skipped: list[Skipped] = []
    warnings: list[str] = []
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    fingerprint: str = ""
    files: dict[str, str] = {}
    baseline: str = ""

    @property
    def has_results(self) -> bool:
        return self.status in ("complete", "partial")

    def end(self, status: Status, error: str | None = None) -> None:
        self.status, self.error = status, error
        self.seconds = round((datetime.now(UTC) - self.started).total_seconds(), 3)

    def fail(self, error: BaseException, cause: str) -> None:
        self.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed", cause)

    def follow(self, previous: Summary) -> None:
        self.previous_run = previous.run
        now, then = self.settings | self.versions, previous.settings | previous.versions
        self.differs_in = [key for key, value in now.items() if then.get(key) != value]

    def render(self) -> bytes:
        return msgspec.json.format(_encode(self)) + b"\n"


class _Logged(Struct):
    event: str
    seal: str = ""


class Log(logging.Handler):
    """A run's events, one JSON object a line."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._lines: list[bytes] = []
        self._captured: list[str] = []

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """Gather what the pipeline logs in this process, such as the tiles that it rebuilds."""
        logger = logging.getLogger("pipeline")
        logger.addHandler(self)
        try:
            yield
        finally:
            logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._captured.append(record.getMessage())
        self.add("warning", "warning", message=self._captured[-1])

    def captured(self) -> list[str]:
        """The first captured warning, and a count of the others."""
        more = len(self._captured) - 1
        return self._captured[:1] + [f"{more:,} more warnings are in the run's log"] * (more > 0)

    def add(self, event: str, level: str = "info", **details: Any) -> None:
        self._lines.append(
            _encode({"time": datetime.now(UTC), "level": level, "event": event, **details})
        )

    def render(self) -> bytes:
        return b"".join(line + b"\n" for line in self._lines)

    def seal(self, summary: Summary) -> str:
        """For the last line, so that `is_as_written` can tell an edit of either file."""
        return digest_of(self.render(), summary.render())


def is_as_written(log: bytes, summary: bytes) -> bool:
    """A killed run, or one of version 0.1.0, has no seal, so only its log's form can be checked."""
    lines = log.splitlines(keepends=True)
    try:
        events = [msgspec.json.decode(line, type=_Logged) for line in lines]
    except msgspec.DecodeError, UnicodeError:
        return False
    if not any(event.seal for event in events):
        return True
    return events[-1].seal == digest_of(b"".join(lines[:-1]), summary)


@cache
def versions() -> dict[str, str]:
    """`source` tells apart installations from Git that share a version number."""
    root = Path(mcda.__file__).parents[1]
    sources = [
        digest_of(path.read_bytes())
        for package in ("mcda", "pipeline")
        for path in (root / package).rglob("*")
        if path.suffix in SOURCE_SUFFIXES
    ]
    ours = {"l1-mcda": mcda.__version__, "source": digest_of(sorted(sources))}
    return ours | {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES}


def as_recorded(value: Any) -> Any:
    """Settings as plain data without credentials, as they would be read back from a run's JSON."""
    return _with_texts(msgspec.to_builtins(value), redact)


def _encode(value: Any) -> bytes:
    return msgspec.json.encode(_with_texts(msgspec.to_builtins(value), str))


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(item, change) for item in value]
    # A file's name need not be valid Unicode, but JSON must be.
    return change(value).encode(errors="replace").decode() if isinstance(value, str) else value
