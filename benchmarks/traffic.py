"""What a command costs a real scheduler and its client, seen from a relay between the two."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil
from distributed import Client, Security

from tests.dask_processes import DaskProcesses


@dataclass
class Traffic:
    """Bytes are those on the wire, with TLS; `sent` is the graph, and the questions about it."""

    tasks: int = 0
    scheduler_cpu: float = 0.0
    client_cpu: float = 0.0
    client_bytes: int = 0
    sent: int = 0
    received: int = 0


def measure_traffic(dask: DaskProcesses, *arguments: object) -> Traffic:
    """Run Python with these arguments, and the options that lead it to the cluster."""
    traffic = Traffic()
    scheduler = psutil.Process(dask.scheduler.pid)
    tasks, cpu = _tasks_run(dask), sum(scheduler.cpu_times()[:2])
    counts: list[tuple[str, int]] = []
    with socket.create_server(("127.0.0.1", 0)) as relay:
        port = int(dask.address.rpartition(":")[2])
        threading.Thread(target=_relay, args=(relay, port, counts), daemon=True).start()
        options = [*dask.options(), "--scheduler", f"tls://127.0.0.1:{relay.getsockname()[1]}"]
        command = [sys.executable, *map(str, arguments), *options, "--cluster-timeout=300", "-q"]
        client = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        # Sampled, since the system's own peak starts from that of this process.
        while client.status() != psutil.STATUS_ZOMBIE:
            traffic.client_bytes = max(traffic.client_bytes, client.memory_info().rss)
            time.sleep(0.02)
    traffic.client_cpu = sum(client.cpu_times()[:2])
    if client.wait():
        raise RuntimeError(client.stderr.read().decode())
    traffic.scheduler_cpu = sum(scheduler.cpu_times()[:2]) - cpu
    traffic.tasks = _tasks_run(dask) - tasks
    traffic.sent, traffic.received = (
        sum(size for way, size in counts if way == wanted) for wanted in ("sent", "received")
    )
    return traffic


def _tasks_run(dask: DaskProcesses) -> int:
    security = Security(
        tls_ca_file=dask.tls["tls_ca_file"],
        tls_client_cert=dask.tls["tls_cert"],
        tls_client_key=dask.tls["tls_key"],
    )
    with Client(dask.address, security=security, set_as_default=False) as client:
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def _relay(listener: socket.socket, port: int, counts: list[tuple[str, int]]) -> None:
    with suppress(OSError):
        while True:
            near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for way in ((near, far, "sent"), (far, near, "received")):
                way[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_copy, args=(*way, counts), daemon=True).start()


def _copy(source: socket.socket, target: socket.socket, way: str, counts: list) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            counts.append((way, len(data)))
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
