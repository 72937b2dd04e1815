"""Nights killed at random moments, each followed by a new run.

    python -m benchmarks.crashes [--quick] [--seed N]

Before each night some tiles are replaced, removed or added. The victim is the client, a worker, or
both; a night that ends before its moment does not count. Most moments are drawn over a whole night;
a third of the client's come as it writes its results, which takes only milliseconds.
"""

import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measure import parser, report
from tests.dask_processes import wait_until
from tests.nights import COMMAND, NightlyJob, results_in, write_surveys

ON_PROCESSES = ("--workers=2", "--memory-limit=2GB", "--cluster-timeout=120")
VICTIMS = ("client", "client", "client of workers", "worker", "client and workers")
WRITING_SECONDS = 0.015


def change_tiles(job: NightlyJob, rng: random.Random) -> None:
    for path in rng.sample(sorted((job.surveys / "old").iterdir()), 4):
        (job.tiles / path.name).unlink(missing_ok=True)
        if survey := rng.choice(["old", "new", "new", None]):
            job.deliver(survey, path.name)


def start_night(job: NightlyJob, victim: str) -> psutil.Popen:
    options = ON_PROCESSES if "worker" in victim else ()
    return psutil.Popen([*COMMAND, "nightly", job.config, *options], stderr=subprocess.DEVNULL)


def kill_night(
    job: NightlyJob, victim: str, seconds: float | None, rng: random.Random
) -> int | None:
    """Kill within `seconds`, or else as the results are written.

    Gives the night's exit status, or None if the victim was not there to be killed.
    """
    written = set(job.out.glob("runs/*/changes.json*"))
    client = start_night(job, victim)
    if seconds:
        time.sleep(rng.uniform(0, seconds))
    else:
        while client.poll() is None and set(job.out.glob("runs/*/changes.json*")) <= written:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, WRITING_SECONDS))
    killed, workers = False, []
    with suppress(psutil.NoSuchProcess):
        workers = [c for c in client.children() if "spawn_main" in " ".join(c.cmdline())]
        chosen = {"worker": workers[:1], "client and workers": [client, *workers]}
        for process in chosen.get(victim, [client]) if client.poll() is None else ():
            process.kill()
            killed = True
    status = client.wait()
    wait_until(lambda: not any(map(is_alive, workers)))
    return status if killed and (status or victim == "worker") else None


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def find_faults(job: NightlyJob, before: dict, last_run: str) -> list[str]:
    expected = job.from_scratch()
    on_top = job.results()
    checks = {
        "the last run was harmed": results_in(job.out / "runs" / last_run) == before,
        "a result was torn": all(on_top[name] in (before[name], expected[name]) for name in on_top),
        "the next run failed": job.attempt().exit_code == 0,
        "the next run's results differ": job.results() == expected,
        "half-written files remain": not list(job.folder.rglob("*.partial")),
    }
    return [fault for fault, holds in checks.items() if not holds]


def time_night(job: NightlyJob, victim: str, rng: random.Random) -> float:
    change_tiles(job, rng)
    start = time.perf_counter()
    assert start_night(job, victim).wait() == 0
    return time.perf_counter() - start


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    rng = random.Random(options.seed)
    kills: Counter[tuple[str, str]] = Counter()
    faults: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        job = NightlyJob(Path(name, "job"), write_surveys(Path(name)), keep_runs=3)
        job.night()
        seconds = {on: time_night(job, "worker" if on else "client", rng) for on in (False, True)}
        while kills.total() < (5 if options.quick else 50):
            victim = VICTIMS[kills.total() % len(VICTIMS)]
            before, last_run = job.results(), job.read("run.json")["run"]
            runs = job.runs()
            change_tiles(job, rng)
            if rng.random() < 0.15:
                shutil.rmtree(job.store)  # so that a store's first ingest is killed too
            is_aimed = victim != "worker" and kills.total() % 3 == 0
            status = kill_night(job, victim, None if is_aimed else seconds["worker" in victim], rng)
            stage = describe_stage(job, runs)
            faults.update(find_faults(job, before, last_run))
            if status is not None:
                kills[victim, "survived" if status == 0 else stage] += 1
                faults.update(
                    ["a worker's death ended the night"] * (victim == "worker" and status)
                )
    for (victim, stage), count in sorted(kills.items()):
        print(f"{victim:<20}{stage:<22}{count:3}")
    found = f"faults: {dict(faults) or 'none'}"
    report(f"{kills.total()} kills, each followed by a new run", found, "none", not faults)
    raise SystemExit(bool(faults))


def describe_stage(job: NightlyJob, earlier_runs: list[str]) -> str:
    """How far the newest run came, by the last line of its log."""
    log = job.out / "runs" / job.runs()[-1] / "log.jsonl"
    if job.runs()[-1] in earlier_runs or not log.exists():
        return "while starting"
    stages = {
        "finished": "while tidying",
        "analyzed": "while writing",
        "ingested": "while analysing",
    }
    text = log.read_text()
    return next(
        (stage for event, stage in stages.items() if f'"{event}"' in text), "while ingesting"
    )


if __name__ == "__main__":
    main()
