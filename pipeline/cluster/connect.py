"""Starting worker processes on this machine, and joining a running scheduler."""

import gc
import logging
import ssl
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dask
from distributed import Client, LocalCluster, Security
from distributed.versions import VersionMismatchWarning

from pipeline.cluster.admission import Admission
from pipeline.cluster.connection import Connection
from pipeline.cluster.execution import Execution
from pipeline.errors import ClusterError, UsageError, cause_of
from pipeline.urls import redact

CLOSE_SECONDS = 2
START_ATTEMPTS = 3

_LOCAL_SETTINGS = {
    # Dask always opens HTTP ports, which would serve logs to every user of the machine.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Tasks hold almost nothing that could be spilled, so a paused worker would never resume.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    # Dask's 64 kB makes the allocator map and unmap every temporary array.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def start_processes(execution: Execution, cores: int) -> Iterator[Connection]:
    """One single-threaded worker a core, on loopback, behind throw-away TLS certificates.

    Without TLS, any user of this machine could run code as ours through the scheduler's port.
    """
    with (
        _quiet(),
        tempfile.TemporaryDirectory(prefix="mcda-workers-", ignore_cleanup_errors=True) as scratch,
        dask.config.set({**_LOCAL_SETTINGS, "temporary-directory": scratch}),
        _start_local(execution, cores, scratch) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield Connection(client, "the scheduler on this machine", execution.cluster_timeout)


def _start_local(execution: Execution, cores: int, scratch: str) -> LocalCluster:
    # Dask replaces a worker that dies while it works, but gives up if one dies while it starts.
    for _ in range(START_ATTEMPTS):
        # Its own tidying up can then fail on the closed connection, which is an `OSError`.
        try:
            return LocalCluster(
                n_workers=cores,
                threads_per_worker=1,
                memory_limit=execution.memory_bytes(),
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                local_directory=scratch,
                # What a worker downloads then goes with it, even if it is killed.
                env={"TMPDIR": scratch},
            )
        except (RuntimeError, OSError) as error:
            cause = _first_cause(error)
    raise ClusterError(
        f"worker processes failed to start {START_ATTEMPTS} times ({cause}); check the free "
        "memory and the limits on processes and open files, or use fewer workers. A Python "
        'script must make its calls under `if __name__ == "__main__":`'
    )


def _first_cause(error: BaseException) -> str:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return f"{type(error).__name__}: {cause_of(error)}"


@contextmanager
def join_scheduler(execution: Execution, shared_paths: set[str]) -> Iterator[Connection]:
    name = f"the scheduler at {redact(execution.scheduler or '')}"
    timeout = execution.cluster_timeout
    with _quiet():
        client = _connect(execution, name)
        try:
            yield Connection(client, name, timeout, Admission(client, shared_paths, timeout))
        finally:
            with suppress(OSError):
                client.close(timeout=CLOSE_SECONDS)


def _connect(execution: Execution, name: str) -> Client:
    address = execution.scheduler or ""
    if redact(address) != address:
        raise UsageError(f"{name} takes no password or token in its address; use TLS files")
    try:
        return Client(
            address,
            security=_security(execution),
            timeout=execution.cluster_timeout,
            set_as_default=False,
        )
    except OSError as error:
        # Dask starts its message with the address in memory of one of its objects.
        cause = str(error.__cause__ or error).rpartition(">: ")[2]
        raise ClusterError(
            f"cannot connect to {name} ({cause}); check that it is running, "
            "and that the address and the TLS files are right"
        ) from None
    except ValueError, TypeError:
        raise UsageError(f"{name} is not an address such as tls://HOST:8786") from None


def _security(execution: Execution) -> Security:
    """The TLS files given, or else those of Dask's own configuration."""
    files = {
        "tls_ca_file": execution.tls_ca_file,
        "tls_client_cert": execution.tls_cert,
        "tls_client_key": execution.tls_key,
    }
    given = {name: path for name, path in files.items() if path}
    security = Security(**given)
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except (ssl.SSLError, OSError) as error:
        raise UsageError(
            f"the TLS files cannot be used ({error.strerror}); they must be readable PEM files, "
            "and the key must belong to the certificate"
        ) from None
    if context is None and (execution.scheduler or "").startswith("tls://"):
        raise UsageError("a tls:// scheduler needs the TLS CA file, certificate and key")
    return security


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask's own account of faults that we recover from, or report in one line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "asyncio")]
    # Dask also raises the levels of its handlers, and leaves them so if a cluster fails to start.
    parts: list[logging.Logger | logging.Handler] = [*loggers, *loggers[0].handlers]
    levels = {part: part.level for part in parts}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            yield
        finally:
            # Abandoned coroutines complain when they are collected, so that happens now.
            gc.collect()
            for part, level in levels.items():
                part.setLevel(level)
