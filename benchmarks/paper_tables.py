"""Tables 1 to 9 of the ℓ1 MCDA paper again, on fresh samples, with the default method beside them.

    python -m benchmarks.paper_tables [--samples 100] [--columns default paper] [--tables 1 6]

Each figure is a mean error: of the angle in radians, then of the radius as a share of the true
one. The printed figures are read from the paper's text in MCDA_TEST_DATA, if it is there.

method="paper" is set up as in the paper, about the column medians, and is told where to look: it
starts beside each true direction. The default gets no hint, and its radius is the elliptical one.
The competitors' radii come from the paper's step 6. A radius error far above 1 means that a method
settled on the clutter in some samples; `--medians` shows the typical sample instead.
"""

import argparse
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import mcda
from benchmarks import measure
from mcda.arrays import Floats
from mcda.datasets import CLUTTER, Dataset, make_paper
from mcda.spokes.published.paper import PaperSettings, radius_in_directions

Scores = dict[str, Any]
"""What one fit scored, by name: a number, or one for each true direction."""


class Table(NamedTuple):
    axes: int
    tails: Literal["gaussian", "student"]
    clutter: float


TABLES = {
    1: Table(1, "gaussian", 0.0),
    2: Table(1, "student", 0.0),
    3: Table(1, "gaussian", 0.1),
    4: Table(1, "student", 0.1),
    6: Table(4, "gaussian", 0.0),
    7: Table(4, "student", 0.0),
    8: Table(4, "gaussian", 0.1),
    9: Table(4, "student", 0.1),
}
# The rest is keyed by the number of axes.
DIMENSIONS = {1: (3, 8, 10, 30, 50), 4: (3, 10, 50)}
NEIGHBORS = {1: (160,), 4: (640, 320, 160)}
ANGLE_TARGETS = {1: {3: 0.0024, 10: 0.0051, 50: 0.012}, 4: {3: 0.003, 10: 0.0055, 50: 0.012}}
COLUMNS = ("paper", "pursuit", "star", "default")
TIMED_DIMENSION = 10
# The paper gave up on L1-PCA* above this too.
STAR_MAX_DIMENSION = 30


def timed_fit(model: Any, data: Dataset) -> Scores:
    return {"seconds": measure.timed(partial(model.fit, data.points))[0]}


def match(data: Dataset, found: Floats) -> tuple[Any, Floats]:
    """For each true direction, the nearest of those `found` and the angle to it."""
    cosines = data.directions @ found.T
    return cosines.argmax(axis=1), np.arccos(np.minimum(cosines.max(axis=1), 1))


def score_paper(n_neighbors: int, data: Dataset) -> Scores:
    model = mcda.MCDA(
        center="coordinate", method="paper", n_neighbors=n_neighbors, starts=data.directions
    )
    scores = timed_fit(model, data)
    nearest, angles = match(data, model.directions_)
    return scores | {"angle": angles, "radius": np.abs(model.radii_[nearest] / data.radii - 1)}


def score_competitor(model: Any, data: Dataset) -> Scores:
    scores = timed_fit(model, data)
    ends = model.components_[0] * [[1], [-1]]
    step_six = PaperSettings(NEIGHBORS[1][0] // 2, levels=1)
    radii = radius_in_directions(data.points - model.center_, ends, step_six)
    return scores | {"angle": match(data, ends)[1], "radius": np.abs(radii / data.radii - 1)}


def score_default(data: Dataset) -> Scores:
    model = mcda.MCDA()
    scores = timed_fit(model, data)
    count = len(model.directions_)
    scores |= {"exact": count == len(data.directions), "clutter": 0}
    if not count:
        return scores | {"angle": np.full(len(data.radii), np.pi / 2)}
    if (is_clutter := data.labels == CLUTTER).any():
        labels = model.predict(data.points)
        members = np.bincount(labels + 1, minlength=count + 1)[1:]
        strays = np.bincount(labels[is_clutter] + 1, minlength=count + 1)[1:]
        scores["clutter"] = np.count_nonzero(2 * strays > members)
    nearest, angles = match(data, model.directions_)
    errors = np.abs(model.elliptical_radii_[nearest] / data.radii - 1)
    return scores | {
        "angle": angles,
        "radius": errors[~np.isnan(errors)],
        "given": ~np.isnan(errors),
        "covered": angles <= model.confidence_angles_[nearest],
    }


class Cell:
    """One method's scores on samples of one distribution, up to a limit on their total time."""

    def __init__(
        self, score: Callable[[Dataset], Scores], number: int, n: int, options: argparse.Namespace
    ) -> None:
        self._scores: dict[str, list[float]] = defaultdict(list)
        for sample in range(options.samples):
            seed = np.random.SeedSequence([options.seed, number, n, sample]).generate_state(1)[0]
            for name, values in score(make_paper(n, *TABLES[number], seed=int(seed))).items():
                self._scores[name].extend(np.ravel(values).tolist())
            if self.total("seconds") > options.cell_seconds:
                break
        self.n_samples = len(self._scores["seconds"])
        self._is_cut_short = self.n_samples < options.samples
        self._typical = self.median if options.medians else self.mean

    def total(self, name: str) -> float:
        return sum(self._scores[name])

    def mean(self, name: str) -> float:
        return float(np.mean(self._scores[name] or np.nan))

    def median(self, name: str) -> float:
        return float(np.median(self._scores[name] or np.nan))

    def __str__(self) -> str:
        mark = f" ({self.n_samples})" if self._is_cut_short else ""
        return f"{self._typical('angle'):.4f} {self._typical('radius'):.4f}{mark}"


def read_printed() -> dict[tuple[int, int], list[str]]:
    """The paper's figures, by table and by dimension or, in Table 5, by the table timed."""
    folder = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (path := folder / "papers" / "l1-mcda.txt").is_file():
        print(f"No {path}, so the printed figures are left out; set MCDA_TEST_DATA.")
        return {}
    printed, number = {}, 0
    for line in path.read_text("utf-8").splitlines():
        if caption := re.match(r"Table (\d)\. ", line):
            number = int(caption[1])
        elif row := re.match(r"(?:Table )?(\d+)\t(.*)", line):
            printed[number, int(row[1])] = row[2].split("\t")
    return printed


def scorers(axes: int, columns: Sequence[str]) -> list[tuple[str, str, int, Callable[..., Scores]]]:
    """Each column's key, heading, place in the paper's row, and scorer."""
    listed = [
        ("paper", f'"paper", I={size}', place, partial(score_paper, size))
        for place, size in enumerate(NEIGHBORS[axes])
    ]
    if axes == 1:  # With four axes a PCA method has nothing to be scored on.
        pursuit, star = mcda.ProjectionPursuitPCA(1), mcda.L1PCAStar()
        listed.append(("pursuit", "Croux, Ruiz-Gazen", 1, partial(score_competitor, pursuit)))
        listed.append(("star", "Brooks et al.", 2, partial(score_competitor, star)))
    return [column for column in listed if column[0] in columns]


def print_row(*cells: object) -> None:
    first, *rest = cells
    print(f"{first:>3}  " + "".join(f"{cell!s:<19} " for cell in rest).rstrip(), flush=True)


def print_table(
    number: int, printed: dict[tuple[int, int], list[str]], options: argparse.Namespace
) -> dict[tuple[str, int], Cell]:
    axes, tails, clutter = TABLES[number]
    columns = scorers(axes, options.columns)
    has_default = "default" in options.columns
    print(f"\nTable {number}: {'one axis' if axes == 1 else 'four axes'}, {tails}, ", end="")
    print(f"{clutter:.0%} clutter; {options.samples} samples a cell")
    headings = [text for _, heading, _, _ in columns for text in (heading, "  as printed")]
    print_row("n", *headings, *["default"] * has_default)
    cells = {}
    for n in sorted(set(DIMENSIONS[axes]) & set(options.dimensions or DIMENSIONS[axes])):
        row: list[object] = []
        for key, _, place, score in columns:
            if key != "star" or n <= STAR_MAX_DIMENSION:
                cells[key, n] = Cell(score, number, n, options)
            figures = printed.get((number, n), [])[2 * place : 2 * place + 2]
            row += [cells.get((key, n), "–"), "  " + (" ".join(figures) or "–")]
        if has_default:
            cells["default", n] = Cell(score_default, number, n, options)
            row.append(cells["default", n])
        print_row(n, *row)
    return cells


def print_times(
    tables: dict[int, dict[tuple[str, int], Cell]], printed: dict[tuple[int, int], list[str]]
) -> None:
    print(f"\nTable 5: median seconds a fit at n = {TIMED_DIMENSION} (as printed, on a 2012 PC)")
    print_row("", '"paper"', "Croux, Ruiz-Gazen", "Brooks et al.", "default")
    for number, cells in tables.items():
        times = [cells.get((key, TIMED_DIMENSION)) for key in COLUMNS]
        row = [f"{cell.median('seconds'):.3f}" if cell else "–" for cell in times]
        for place, figure in enumerate(printed.get((5, number), [])):
            row[place] += f" ({figure})"
        print_row(number, *row)


def print_targets(tables: dict[int, dict[tuple[str, int], Cell]]) -> None:
    print("\nThe default method against its targets; ! marks a miss")
    print("table   n   angle  target    exact  clutter  elliptical    given  covered  seconds")
    print("                             ≥ 98%     none  error ≤ 3%    ≥ 95%   90–99%")
    for number, cells in tables.items():
        for n, cell in [(n, cell) for (key, n), cell in cells.items() if key == "default"]:
            target = ANGLE_TARGETS[TABLES[number].axes].get(n)
            angle, exact, error, given, covered = map(
                cell.mean, ("angle", "exact", "radius", "given", "covered")
            )
            figures = [
                (f"{angle:8.4f}{target or '–':>8}", not target or angle <= target),
                (f"{exact:8.0%}", exact >= 0.98),
                (f"{cell.total('clutter'):8.0f}", not cell.total("clutter")),
                (f"{error:11.1%}", error <= 0.03),
                (f"{given:8.0%}", given >= 0.95),
                (f"{covered:8.1%}", 0.9 <= covered <= 0.99),
            ]
            marked = "".join(text + (" " if is_met else "!") for text, is_met in figures)
            print(f"{number:>5} {n:>3}{marked}{cell.median('seconds'):8.3f}")


def main() -> None:
    parser = measure.parser(__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=100, help="fresh samples a cell")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
    parser.add_argument("--tables", nargs="+", type=int, choices=TABLES, default=list(TABLES))
    parser.add_argument("--dimensions", nargs="+", type=int, help="only these rows")
    parser.add_argument(
        "--cell-seconds",
        type=float,
        default=300,
        help="stop a cell after this long, and give its number of samples in brackets",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--medians", action="store_true", help="median errors instead of means")
    options = parser.parse_args()
    if options.quick:
        options.samples, options.dimensions = 4, (3, TIMED_DIMENSION)
    printed = read_printed()
    # Compile first, so that no cell's time includes it.
    for score in (score_default, *(column[-1] for column in scorers(1, options.columns))):
        score(make_paper(3))
    tables = {number: print_table(number, printed, options) for number in options.tables}
    if one_axis := {number: cells for number, cells in tables.items() if TABLES[number].axes == 1}:
        print_times(one_axis, printed)
    if "default" in options.columns:
        print_targets(tables)


if __name__ == "__main__":
    main()
