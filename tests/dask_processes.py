"""A real `dask scheduler` and `dask worker` processes on loopback, and tasks to give them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from distributed import Security

from mcda.threads import thread_count
from pipeline.cluster import Execution
from pipeline.errors import InputError

# Left to themselves, both programs serve HTTP on every interface.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def write_certificates(folder):
    """A self-signed certificate that is its own authority, as `Execution`'s TLS fields."""
    security = Security.temporary()
    folder.mkdir(exist_ok=True)
    (folder / "cert.pem").write_text(security.tls_client_cert)
    (folder / "key.pem").write_text(security.tls_client_key)
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    return {"tls_ca_file": cert, "tls_cert": cert, "tls_key": key}


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


class DaskProcesses:
    def __init__(self, folder):
        self.folder = folder
        self.tls = write_certificates(folder)
        self.processes = []

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, python_path="", **environment):
        environment["PYTHONPATH"] = f"{python_path}{os.pathsep}{Path(__file__).parents[1]}"
        log = self.folder / f"{len(self.processes)}.log"
        worker = self._start("worker", self.address, "--no-nanny", "--nthreads", "1", **environment)
        wait_until(lambda: "Registered to" in log.read_text())
        return worker

    def execution(self, **changes):
        return Execution(**{"scheduler": self.address, **self.tls, **changes})

    def options(self):
        """The same as `execution`, for a command."""
        return ["--scheduler", self.address, *self._tls_options()]

    def _tls_options(self):
        return [f"--{name.replace('_', '-')}={path}" for name, path in self.tls.items()]

    def _start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *map(str, arguments), "--protocol", "tls"]
        with open(self.folder / f"{len(self.processes)}.log", "w") as log:
            process = subprocess.Popen(
                [*command, *LOOPBACK, *self._tls_options()],
                cwd=self.folder,
                env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(self.folder), **environment},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process


@contextmanager
def dask_processes(folder, workers=0):
    cluster = DaskProcesses(folder)
    try:
        cluster.start_scheduler()
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def describe_task(item):
    return item, os.getpid(), thread_count()


def refuse(name):
    raise InputError(f"{name} is empty; replace it")


def die_once(marker):
    """Kill the worker, unless an earlier attempt has left the file `marker`."""
    if marker and not os.path.exists(marker):
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return marker


def hold_memory(size):
    held = b"x" * size
    time.sleep(60)
    return len(held)


def sum_block(block):
    return block.points.sum(axis=0)
