"""The user's choice of where to compute."""

import math
import os
from dataclasses import dataclass

lazy from dask.utils import parse_bytes

from pipeline.errors import UsageError

MAX_WORKERS = 1024
# A worker's libraries alone take about this much.
MIN_MEMORY_LIMIT = 200_000_000


@dataclass(frozen=True)
class Execution:
    """`workers` cores of this machine (default: all), or the cluster at `scheduler`.

    `memory_limit` is for each local worker, such as "2GB". `cluster_timeout` is how many seconds
    a scheduler may stay silent, or without workers. The `tls_` fields are paths of PEM files.
    """

    workers: int | None = None
    scheduler: str | None = None
    memory_limit: str | None = None
    cluster_timeout: float = 30.0
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise UsageError(f"workers must be from 1 to {MAX_WORKERS}, not {self.workers}")
        if not 0 < self.cluster_timeout < math.inf:
            raise UsageError(f"the cluster timeout must be positive, not {self.cluster_timeout}")
        if self.scheduler and (self.workers or self.memory_limit):
            raise UsageError(
                "workers and the memory limit are for this machine, and a scheduler has its own "
                "workers; give one or the other"
            )
        self.memory_bytes()
        self._check_tls()

    def memory_bytes(self) -> int:
        """Each local worker's memory limit, or 0 for none."""
        if self.memory_limit is None:
            return 0
        try:
            size = parse_bytes(self.memory_limit)
        except ValueError, OverflowError:
            size = 0
        if size < MIN_MEMORY_LIMIT:
            raise UsageError(
                f"the memory limit must be a size of at least 200MB, such as 2GB, "
                f"not {self.memory_limit!r}"
            )
        return size

    def _check_tls(self) -> None:
        files = [path for path in (self.tls_ca_file, self.tls_cert, self.tls_key) if path]
        if files and not (self.scheduler or "").startswith("tls://"):
            raise UsageError("TLS files need a scheduler whose address starts with tls://")
        if files and not (self.tls_ca_file and self.tls_cert):
            raise UsageError("mutual TLS needs the CA file, a certificate and its key")
        if not all(os.path.isfile(path) for path in files):
            # The value is not repeated: it may be the key itself, pasted in place of its path.
            raise UsageError("a TLS file does not exist; check the CA file, certificate and key")
