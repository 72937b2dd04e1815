"""`mcda analyze` on a float64 Zarr array with default compression, beside only reading it.

    python -m benchmarks.analyze_zarr [--quick | --points N] [--folder DIR]

The array takes 23 bytes a point in DIR, and is deleted afterwards. The command's time is all of it,
from the shell: start-up, workers and report. The bare read has as many threads as it has workers.
Both read from the page cache, so the array must fit the machine's memory.
"""

import json
import os
import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import zarr

from benchmarks.commands import run_command
from benchmarks.measure import parser, report, timed
from mcda.datasets import PaperDistribution

CHUNK_ROWS = 1_000_000
WORKERS = 2
SOURCE = PaperDistribution(3, axes=4, tails="student")


def write_array(path: Path, n_chunks: int) -> zarr.Array:
    shape, chunks = (n_chunks * CHUNK_ROWS, 3), (CHUNK_ROWS, 3)
    array = zarr.create_array(path, shape=shape, chunks=chunks, dtype="float64")

    def write(chunk: int) -> None:
        array.blocks[chunk] = SOURCE.draw(CHUNK_ROWS, chunk).points

    with ThreadPoolExecutor(WORKERS) as threads:
        list(threads.map(write, range(n_chunks)))
    return array


def read_array(array: zarr.Array) -> None:
    with ThreadPoolExecutor(WORKERS) as threads:
        list(threads.map(lambda chunk: len(array.blocks[chunk]), range(array.nchunks)))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--points", type=float, default=1.5e8)
    arguments.add_argument("--folder")
    options = arguments.parse_args()
    n_chunks = 20 if options.quick else max(round(options.points / CHUNK_ROWS), 1)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        path, out = Path(name, "cloud.zarr"), Path(name, "out")
        run_command("analyze", "paper:axes=4,tails=student,n_points=1000000", "--out", out)
        array = write_array(path, n_chunks)
        os.sync()  # Writing back to the disk would slow whichever came first.
        read, _ = timed(lambda: read_array(array), repeats=2)
        (one, _), (two, cpu) = (
            run_command("analyze", path, "--out", out / str(n), "--workers", n)
            for n in (1, WORKERS)
        )
        first, second = ((out / str(n) / "result.json").read_bytes() for n in (1, WORKERS))
    found = np.array([spoke["direction"] for spoke in json.loads(second)["spokes"]]).reshape(-1, 3)
    angle = np.arccos(np.minimum((found @ SOURCE.directions.T).max(axis=0, initial=-1), 1)).max()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    limit, faster = 3 if array.shape[0] >= 5e8 else 4, one / two
    times = f"{two / read:.1f}×: {two:.1f} s ({cpu:.1f} s of CPU), and {read:.1f} s to read"
    report(
        f"analyze, {array.shape[0]:,} points, to the read",
        times,
        f"≤ {limit}×",
        two <= limit * read,
    )
    report("  two workers against one", f"{faster:.2f}×", "≥ 1.8×", faster >= 1.8)
    report("  largest process", f"{peak:.2f} GB", "< 1 GB", peak < 1)
    report("  spokes", str(len(found)), "8", len(found) == 8)
    report("  worst angle", f"{angle:.1e} rad", "≤ 0.02 rad", angle <= 0.02)
    report("  the same bytes on one worker and two", str(first == second), "True", first == second)


if __name__ == "__main__":
    main()
