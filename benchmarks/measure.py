"""Timing and printing that the benchmarks share."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from mcda.arrays import Floats

_READ_X = """
given <- commandArgs(TRUE); size <- as.numeric(given[2:3])
X <- matrix(readBin(given[1], "double", prod(size)), size[1])"""


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the `--quick` option that every benchmark has."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--quick", action="store_true", help="small sizes, in about a minute")
    return made


def timed[T](function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least wall time of `function`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def run_in_r(program: str, X: Floats) -> list[float]:
    """Run R code on the matrix `X`, and give the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        X.T.copy().tofile(path := Path(folder, "points"))
        command = ["Rscript", "-e", _READ_X + program, str(path), *map(str, X.shape)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [float(word) for word in printed.split()]


def report(what: str, found: str, target: str = "", is_met: bool | None = None) -> None:
    """Print one figure beside its target."""
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"{what:<52} {found:<58} {target:<20} {verdict}".rstrip(), flush=True)
