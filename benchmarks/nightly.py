"""A first, an unchanged and a one-tile night, beside laspy decoding every tile on the same cores.

    python -m benchmarks.nightly [--quick]

Nights are timed from the shell, with start-up and the report. The targets are for the full size,
200 LAZ tiles and 1e8 points: at the quick size, start-up outweighs the work.
"""

import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import laspy

from benchmarks.city import City
from benchmarks.commands import run_command
from benchmarks.measure import parser, report
from mcda.threads import thread_count

REPEATS = 3


def decode(path: Path) -> int:
    return len(laspy.read(path, laz_backend=laspy.LazBackend.Lazrs))


def time_decoding(tiles: list[Path]) -> tuple[float, int]:
    """One process a core, whose start is not counted."""
    with ProcessPoolExecutor(thread_count(), get_context("spawn")) as pool:
        list(pool.map(decode, tiles[: 2 * thread_count()]))
        start = time.perf_counter()
        n_points = sum(pool.map(decode, tiles))
        return time.perf_counter() - start, n_points


def time_night(config: Path) -> tuple[float, float, dict]:
    wall, cpu = run_command("nightly", config)
    return wall, cpu, json.loads((config.parent / "results" / "run.json").read_bytes())


def median(nights: list[tuple[float, float, dict]]) -> tuple[float, float, dict]:
    return sorted(nights, key=lambda night: night[0])[len(nights) // 2]


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    n_tiles = 16 if is_quick else 200
    with tempfile.TemporaryDirectory() as name:
        time_night(City(Path(name, "warm-up"), 1, density=2).write_config("night"))
        city = City(Path(name), n_tiles)
        config = city.write_config("night")
        decoding, n_points = time_decoding(sorted(city.tiles.iterdir()))
        first = time_night(config)
        unchanged = median([time_night(config) for _ in range(REPEATS)])
        one_tile = []
        for repeat in range(REPEATS):
            city.survey(n_tiles // 2 + repeat, seed=1)
            one_tile.append(time_night(config))
    print(
        f"{n_tiles} tiles, {n_points:,} points, {city.n_sites:,} sites; "
        f"laspy decodes them in {decoding:.2f} s on {thread_count()} cores"
    )
    for label, (wall, cpu, summary), target in [
        ("first", first, 2),
        ("unchanged", unchanged, 0.05),
        ("one tile changed", median(one_tile), 0.15),
    ]:
        ratio, analyzed = wall / decoding, summary["work"]["analyzed"]
        found = f"{ratio:.3f}×: {wall:.2f} s, {cpu:.2f} s of CPU, {analyzed} sites analysed"
        verdict = None if is_quick else ratio <= target
        report(f"mcda nightly, {label}, against laspy", found, f"≤ {target}×", verdict)


if __name__ == "__main__":
    main()
