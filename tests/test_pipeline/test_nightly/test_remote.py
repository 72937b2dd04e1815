"""Nights on an object store, a web server and a running cluster."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pipeline.config import read_config
from pipeline.nightly.night import run_night
from pipeline.nightly.runs import Runs
from pipeline.nightly.summary import Summary
from tests.dask_processes import free_port
from tests.nights import results_in, snapshot
from tests.s3 import KEY_ID, SECRET, s3_bucket

DEPLOY = Path(__file__).parents[3] / "deploy"


@pytest.fixture(scope="module")
def s3():
    with s3_bucket() as service:
        yield service


def test_inputs_sites_store_and_results_on_s3(job, s3):
    bucket, filesystem = s3
    for path in job.tiles.glob("tile_[23]_*"):
        path.unlink()
    filesystem.put(str(job.tiles), f"{bucket}/tiles", recursive=True)
    filesystem.put(str(job.folder / "sites.csv"), f"{bucket}/sites.csv")
    places = {key: f"{bucket}/{job.settings[key]}" for key in ("store", "out", "sites")}
    job.configure(inputs=[f"{bucket}/tiles"], keep_runs=2, **places)
    job.night()
    assert job.night()["cluster"] == "none"

    job.deliver("new", "tile_0_0.laz")
    filesystem.put(str(job.tiles / "tile_0_0.laz"), f"{bucket}/tiles/tile_0_0.laz")
    (job.tiles / "tile_0_1.laz").unlink()
    filesystem.rm(f"{bucket}/tiles/tile_0_1.laz")
    planned, summary = job.night("--dry-run"), job.night()
    assert summary["tiles"] == {"total": 7, "added": 0, "changed": 1, "removed": 1, "skipped": 0}
    assert planned["tiles"] == summary["tiles"]
    assert summary["work"]["analyzed"] > 0 and summary["changes"]["site_uncovered"] > 0

    filesystem.get(f"{bucket}/results", str(job.out), recursive=True)
    job.configure(sites="sites.csv")
    # The report names its inputs.
    assert results_in(job.out) | {"report.html": b""} == job.from_scratch() | {"report.html": b""}
    assert len(job.runs()) == 2
    for content in filesystem.cat(bucket, recursive=True, on_error="omit").values():
        assert SECRET.encode() not in content and KEY_ID.encode() not in content


@pytest.mark.parametrize("key", ["inputs", "sites", "store", "out"])
def test_a_wrong_bucket_or_keys_in_its_url_are_one_line_without_secrets(job, s3, key):
    job.configure(**{key: "s3://no-such-bucket/a"})
    error = job.night(status=1)["error"]
    assert "s3://no-such-bucket/a" in error and "Unexpected" not in error
    assert not s3[1].exists("no-such-bucket")

    job.configure(**{key: "s3://someone:hunter2/x@bucket/a"})
    assert "AWS_SECRET_ACCESS_KEY" in job.night(status=1)["error"]
    assert "hunter2" not in job.outcome.output


def test_a_run_that_stalls_leaves_a_newer_one_standing(job, s3, monkeypatch):
    bucket, filesystem = s3
    out = f"{bucket}/stalled"
    job.configure(out=out, inputs=["tiles/tile_1_1.laz"])
    confirm, newer = Runs.check_publishable, []

    def stall_once(runs):
        """The lease runs out, and another night comes and goes."""
        if not newer and filesystem.exists(f"{out}/status.json"):
            newer.append(None)
            filesystem.rm(f"{out}/.mcda-nightly/mcda.lock")
            summary = Summary()
            run_night(read_config(job.config), summary, str)
            newer[0] = summary.run
        confirm(runs)

    monkeypatch.setattr("pipeline.store.lock.HEARTBEAT_SECONDS", 600)
    monkeypatch.setattr(Runs, "check_publishable", stall_once)
    assert job.night(status=1)["status"] == "failed"
    for name in ("status.json", "run.json"):
        standing = json.loads(filesystem.cat(f"{out}/{name}"))
        assert (standing["run"], standing["status"]) == (newer[0], "complete")


def test_a_signed_links_token_is_written_nowhere(job, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = partial(SimpleHTTPRequestHandler, directory=job.tiles)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f"http://me:hunter2@127.0.0.1:{server.server_port}/{{}}.laz?Signature=hunter2"
        (job.tiles / "empty.laz").write_text("not lidar")
        job.configure(inputs=[link.format(name) for name in ("tile_1_1", "empty")])
        summary = job.night(status=3)
        told = job.outcome.output
        server.shutdown()
    assert summary["tiles"]["total"] == 1 and "empty.laz" in summary["skipped"][0]["file"]
    job.configure(inputs=[link.format("tile_1_1")])
    assert job.night(status=3)["tiles"]["total"] == 1
    assert "hunter2" not in told + job.outcome.output
    for path, content in (snapshot(job.out) | snapshot(job.store)).items():
        assert b"hunter2" not in content, path


def test_the_slurm_job_runs_a_night_on_a_cluster_with_its_own_certificates(job, tmp_path):
    """All of the script runs but `srun`, whose stand-in starts one worker here."""
    (tmp_path / "srun").write_text('#!/bin/sh\nshift\nexec "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath]),
        "SLURM_SUBMIT_DIR": str(DEPLOY),
        "SLURMD_NODENAME": "127.0.0.1",
        "SLURM_MEM_PER_CPU": "2048",
        "MCDA_PORT": str(free_port()),
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
    }
    command = ["bash", DEPLOY / "slurm" / "nightly.sbatch", job.config]
    with open(tmp_path / "printed", "w") as printed:
        subprocess.run(command, env=environment, stdout=printed, timeout=600, check=True)
    assert json.loads((tmp_path / "printed").read_text())["cluster"] == "scheduler"
    assert job.results() == job.from_scratch()
    assert not list(job.folder.glob(".mcda-job-*"))


def test_a_dead_scheduler_fails_the_night_and_keeps_the_results(job):
    job.night()
    results = job.results()
    job.configure(scheduler=f"tcp://127.0.0.1:{free_port()}", cluster_timeout=0.5)
    assert job.night()["cluster"] == "none"
    job.deliver("new")
    assert "cannot connect to the scheduler" in job.night(status=1)["error"]
    assert job.results() == results
    assert job.night("--workers", 1)["tiles"]["changed"] == 16
