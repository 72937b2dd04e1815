"""Timing and printing that the benchmarks share."""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the `--quick` option that every benchmark has."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--quick", action="store_true", help="small sizes, in about a minute")
    return made


def timed(function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least wall time of `function`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def report(what: str, found: str, target: str = "", is_met: bool | None = None) -> None:
    """Print one figure beside its target."""
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"{what:<52} {found:<58} {target:<20} {verdict}".rstrip(), flush=True)
