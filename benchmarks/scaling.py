"""Past one core and one machine: what grows with the points and the workers, and what does not.

    python -m benchmarks.scaling [--quick] [traffic] [workers]

`traffic` runs commands on a real scheduler over TLS, and counts its CPU time and the bytes between
it and the client; its time includes idling, so only jobs of many tasks show the cost of one.
`workers` times two workers against one, from the shell, start-up included.
"""

import os
import shutil
import tempfile
from pathlib import Path

import zarr

from benchmarks.analyze_zarr import CHUNK_ROWS, write_array
from benchmarks.city import City
from benchmarks.commands import run_command
from benchmarks.measure import parser, report
from benchmarks.traffic import Traffic, measure_traffic
from tests.dask_processes import dask_processes

MCDA = ("-m", "pipeline.cli")
EMPTY_TASKS = """
import click
from pipeline.cli import options
from pipeline.cluster import open_cluster

@click.command()
@click.argument("count", type=int)
@options.execution
@options.quiet
def main(count, execution):
    with open_cluster(execution) as cluster:
        sum(cluster.map(abs, range(count)))
main()
"""
DISTINCT_CHUNKS = 4
SPEED_UP = 1.7
HEADINGS = "workers  tasks  scheduler ms/task  sent MB  received MB  client CPU s  client MB"


def write_cloud(path: Path, n_chunks: int) -> Path:
    """A Zarr array whose chunks repeat, as links: quick to make, and as slow to decode."""
    write_array(path, DISTINCT_CHUNKS)
    zarr.open_array(path, mode="r+").resize((n_chunks * CHUNK_ROWS, 3))
    for chunk in range(DISTINCT_CHUNKS, n_chunks):
        (path / f"c/{chunk}").mkdir()
        os.link(path / f"c/{chunk % DISTINCT_CHUNKS}/0", path / f"c/{chunk}/0")
    return path


def write_store(folder: Path, n_tiles: int, density: float) -> tuple[City, Path]:
    city = City(folder, n_tiles, density)
    run_command("ingest", city.tiles, "--store", folder / "city.zarr")
    return city, folder / "city.zarr"


def show_traffic(job: str, workers: int, traffic: Traffic) -> None:
    print(
        f"{job:<28}{workers:7}{traffic.tasks:7}{1e3 * traffic.scheduler_cpu / traffic.tasks:19.2f}"
        f"{traffic.sent / 1e6:9.2f}{traffic.received / 1e6:13.2f}{traffic.client_cpu:14.2f}"
        f"{traffic.client_bytes / 1e6:11.0f}",
        flush=True,
    )


def compare_traffic(folder: Path, is_quick: bool) -> None:
    out = ("--out", folder / "out")
    jobs = {f"{n:,} empty tasks": ("-c", EMPTY_TASKS, n) for n in (500, 5000)}
    for n_chunks in (4, 16) if is_quick else (16, 64, 256):
        cloud = write_cloud(folder / f"{n_chunks}.zarr", n_chunks)
        jobs[f"analyze, {n_chunks} million points"] = (*MCDA, "analyze", cloud, *out)
    for n_tiles in (8, 32) if is_quick else (50, 200, 800):
        city, store = write_store(folder / str(n_tiles), n_tiles, density=1)
        jobs[f"sites, {city.n_sites:,} of them"] = (
            *MCDA,
            "sites",
            store,
            "--sites",
            city.sites,
            *out,
        )
    print(f"{'':<28}{HEADINGS}")
    with dask_processes(folder / "dask") as dask:
        for workers in (2,) if is_quick else (1, 2, 8):
            while len(dask.processes) <= workers:
                dask.add_worker()
            for job, arguments in jobs.items():
                show_traffic(job, workers, measure_traffic(dask, *arguments))


def compare_workers(folder: Path, is_quick: bool) -> None:
    """At the full size each job takes one core some tens of seconds."""
    city, store = write_store(folder / "city", 8 if is_quick else 200, density=10)
    # Each junction several times, so that sites outweigh start-up as they do in a real city.
    header, *rows = city.sites.read_text().splitlines()
    many = [f"{copy}-{row}" for copy in range(1 if is_quick else 6) for row in rows]
    city.sites.write_text("\n".join([header, *many]))
    cloud = write_cloud(folder / "cloud.zarr", 8 if is_quick else 600)
    out = folder / "result"
    for name, *arguments in [
        ("ingest", city.tiles, "--store", out),
        ("analyze", cloud, "--out", out),
        ("sites", store, "--sites", city.sites, "--out", out),
        ("discover", store, "--out", out),
    ]:
        seconds = {}
        for workers in (2, 1):
            seconds[workers], _ = run_command(name, *arguments, "--workers", workers)
            shutil.rmtree(out)
        ratio = seconds[1] / seconds[2]
        found = f"{seconds[1]:.1f} s on one, {seconds[2]:.1f} s on two: {ratio:.2f}×"
        verdict = None if is_quick else ratio >= SPEED_UP
        report(f"mcda {name}, two workers against one", found, f"≥ {SPEED_UP}×", verdict)


def main() -> None:
    parts = {"traffic": compare_traffic, "workers": compare_workers}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", metavar="|".join(parts))
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        # So that no measured command compiles.
        small = City(Path(name), 4, density=1)
        run_command("discover", small.tiles, "--out", f"{name}/warm")
        run_command("analyze", write_cloud(Path(name, "warm.zarr"), 4), "--out", f"{name}/warm")
        for part in options.parts or parts:
            parts[part](Path(name), options.quick)


if __name__ == "__main__":
    main()
