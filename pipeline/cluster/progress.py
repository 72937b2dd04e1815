"""Progress on standard error: a bar on a terminal, occasional plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

Report = Callable[[str, int, int], None]
"""Takes the stage of a job that has several, the number of its tasks done, and their total."""

SECONDS_BETWEEN_LINES = 30.0


def show_progress(label: str) -> AbstractContextManager[Report]:
    return _bar(label) if sys.stderr.isatty() else _lines(label)


@contextmanager
def _bar(label: str) -> Iterator[Report]:
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=None, visible=False)

        def report(stage: str, done: int, total: int) -> None:
            if done:
                bar.update(task, completed=done)
            else:
                title = f"{label}, {stage}" if stage else label
                bar.reset(task, total=total, visible=True, description=title)

        yield report


@contextmanager
def _lines(label: str) -> Iterator[Report]:
    started = printed = time.monotonic()
    state = ""

    def write() -> None:
        print(f"{label}: {state} in {time.monotonic() - started:.1f} s", file=sys.stderr)

    def report(stage: str, done: int, total: int) -> None:
        nonlocal printed, state
        state = f"{stage}, {done}/{total}" if stage else f"{done}/{total}"
        if done < total and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            write()

    yield report
    if state:
        write()
