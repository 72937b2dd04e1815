"""Ingest against laspy's decoding on the same cores, its peak memory, and reading Zarr arrays."""

import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import pyproj
import zarr

from benchmarks.measure import parser, report, timed
from mcda.clouds.zarr_rows import ZarrRows
from pipeline.cluster import open_cluster
from pipeline.store.opening import open_archive
from pipeline.town.town import make_town

TILE_METRES = 250
WINDOW_METRES = 384.0
# A child inherits its parent's peak memory, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def survey(point_format: int, crs: int = 2154) -> laspy.LasData:
    """Half a million points of a generated town, with the times that real tiles have."""
    town = make_town(size=TILE_METRES, density=8)
    points = town.points(*town.bounds)
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.full(3, 0.01), np.array([*town.bounds[:2], 0])
    header.add_crs(pyproj.CRS(crs))
    data = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    for name in points.dtype.names or ():
        setattr(data, name, np.ascontiguousarray(points[name]))
    if "red" in header.point_format.dimension_names:
        data.red = data.green = data.blue = data.intensity // 16 * 256
    data.gps_time = 3e8 + np.arange(len(points)) * 4e-6
    return data


def write_tiles(folder: Path, data: laspy.LasData, count: int) -> Path:
    """Copies of one tile side by side. Only their headers differ, so writing them is quick."""
    folder.mkdir()
    data.write(folder / "0.laz")
    original = (folder / "0.laz").read_bytes()
    for number in range(1, count):
        copy = bytearray(original)
        east, north = divmod(number, 50)
        # The offset, the maximum and the minimum of x, then of y.
        for places, shift in [((155, 179, 187), east), ((163, 195, 203), north)]:
            for place in places:
                (value,) = struct.unpack_from("<d", copy, place)
                struct.pack_into("<d", copy, place, value + shift * TILE_METRES)
        (folder / f"{number}.laz").write_bytes(copy)
    return folder


def write_one_tile(folder: Path, data: laspy.LasData, copies: int) -> Path:
    folder.mkdir()
    with laspy.open(folder / "0.laz", "w", header=data.header) as writer:
        for number in range(copies):
            moved = data.points.copy()
            for axis, shift in zip("XY", divmod(number, 15), strict=True):
                moved[axis] += shift * TILE_METRES * 100
            writer.write_points(moved)
    return folder


def decode(folder: Path) -> None:
    for path in folder.iterdir():
        with laspy.open(path, laz_backend=laspy.LazBackend.LazrsParallel) as reader:
            for _ in reader.chunk_iterator(2_000_000):
                pass


def ingest(folder: Path, *options: str, is_fresh: bool = True) -> Run:
    """The whole command, start-up included. Its memory is that of its largest process."""
    store = folder.with_name("store")
    if is_fresh:
        shutil.rmtree(store, ignore_errors=True)
    command = [sys.executable, "-m", "pipeline.cli", "ingest", folder, "--store", store, "--quiet"]
    launch = [sys.executable, "-c", LAUNCHER, *command, *options]
    seconds, printed = timed(partial(subprocess.check_output, launch))
    return Run(seconds, *map(float, printed.split()))


def against_laspy(what: str, folder: Path, target: float | None = None) -> tuple[Run, float]:
    start = time.process_time()
    peer, run = timed(partial(decode, folder))[0], ingest(folder)
    ratio, work = run.seconds / peer, run.processor_seconds / (time.process_time() - start)
    found = f"{ratio:.2f}× laspy ({run.seconds:.1f} s against {peer:.1f} s; CPU {work:.2f}×)"
    report(what, found, f"≤ {target}×" if target else "", ratio <= target if target else None)
    return run, peer


def two_workers(what: str, folder: Path) -> None:
    one, two = (ingest(folder, "--workers", count).seconds for count in "12")
    found = f"{one / two:.2f}× one worker ({two:.1f} s against {one:.1f} s)"
    report(f"{what}, two workers", found, "≥ 1.7×", one / two >= 1.7)


def read_windows(folder: Path) -> float:
    """The processor's time to read every point's place and intensity, as the street finder does."""
    with (
        open_cluster() as cluster,
        open_archive([folder], cluster, folder.with_name("store")) as archive,
    ):
        start = time.process_time()
        for i, j in archive.occupied_blocks(WINDOW_METRES):
            box = tuple(WINDOW_METRES * edge for edge in (i, j, i + 1, j + 1))
            for _, points in archive.read_tiles(box):
                _ = points.x, points.y, points.z, points.intensity, points.classification
        seconds = time.process_time() - start
    report(
        f"read windows of {folder.name}",
        f"{archive.n_points / seconds / 1e6:.0f} M points/s a core",
    )
    return seconds


def measure_reprojection(mercator: Path, plain: Path) -> None:
    """Points are reprojected as they are read, so one reading of them all is counted too."""
    read_windows(plain)
    run, peer = against_laspy("ingest tiles in Web Mercator", mercator)
    ratio = (run.seconds + read_windows(mercator)) / peer
    report("the same, and reproject every point", f"{ratio:.2f}× laspy", "≤ 2×", ratio <= 2)


def measure_tiles(place: Path, count: int) -> None:
    data, what = survey(1), f"{count} LAZ tiles of format 1"
    tiles = write_tiles(place / "tiles", data, count)
    run, peer = against_laspy(f"ingest {what}", tiles, 1.3)
    again = ingest(tiles, is_fresh=False).seconds
    report("the same again, unchanged", f"{again / peer:.3f}× laspy ({again:.2f} s)")
    size = sum(path.stat().st_size for path in (place / "store").rglob("*"))
    report("size of the store", f"{size / count / len(data):.1f} bytes a point")
    two_workers(what, tiles)
    layered = write_tiles(place / "layered", survey(6), count)
    against_laspy(f"ingest {count} LAZ tiles of format 6", layered, 1.3)

    coloured = write_tiles(place / "coloured", survey(7), count)
    against_laspy(f"ingest {count} LAZ tiles with colour", coloured, 1.3)
    measure_reprojection(write_tiles(place / "mercator", survey(1, 3857), count), tiles)

    few = ingest(write_tiles(place / "few", data, count // 10)).megabytes
    found = f"{run.megabytes / few:.2f}× ({run.megabytes:.0f} MB against {few:.0f} MB)"
    report("peak memory at ten times the tiles", found, "≤ 1.3×", run.megabytes <= 1.3 * few)
    what = f"one tile of {count * len(data):.0e} points"
    run, _ = against_laspy(f"ingest {what}", write_one_tile(place / "one", data, count))
    report(f"peak memory, {what}", f"{run.megabytes:.0f} MB", "< 1000 MB", run.megabytes < 1000)

    data.points, what = data.points[:2000], f"{25 * count} tiles of 2000 points"
    tiny = write_tiles(place / "tiny", data, 25 * count)
    against_laspy(f"ingest {what}", tiny)
    two_workers(what, tiny)


def measure_text(place: Path, count: int) -> None:
    (folder := place / "text").mkdir()
    rows = np.random.default_rng(0).uniform(0, 1000, (count, 3)) + np.array([7e5, 6.6e6, 0])
    np.savetxt(folder / "0.csv", rows, "%.2f", ",")
    peer = timed(partial(np.loadtxt, folder / "0.csv", delimiter=","))[0]
    seconds = ingest(folder, "--crs", "EPSG:2154").seconds
    found = f"{seconds / peer:.2f}× numpy.loadtxt ({seconds:.1f} s against {peer:.1f} s)"
    report(f"ingest a CSV of {count:.0e} points", found)


def processor_seconds(read: Callable[[int, int], object], edges: range) -> float:
    start = time.process_time()
    for row in edges[:-1]:
        read(row, row + edges.step)
    return time.process_time() - start


def measure_arrays(place: Path, millions: int) -> None:
    """In processor time, since Zarr's own read spreads over threads."""
    rows = np.random.default_rng(0).normal(size=(millions * 10**6, 3))
    edges = range(0, len(rows) + 1, 10**6)
    for chunks in [(10**6, 3), (10**6, 1), (10**4, 3)]:
        array = zarr.create_array(place / "array", data=rows, chunks=chunks, overwrite=True)
        readers = (ZarrRows(array), lambda start, stop, array=array: array[start:stop])
        ours, bare = (min(processor_seconds(read, edges) for _ in range(3)) for read in readers)
        found = f"{ours / bare:.2f}× Zarr's read ({len(rows) / ours / 1e6:.0f} M points/s a core)"
        report(f"checked read of float64 chunks of {chunks}", found, "≤ 1.1×", ours <= 1.1 * bare)


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory(prefix="mcda-benchmark-") as place:
        measure_tiles(Path(place), 20 if quick else 200)
        measure_text(Path(place), 10**6 if quick else 10**7)
        measure_arrays(Path(place), 4 if quick else 20)


if __name__ == "__main__":
    main()
