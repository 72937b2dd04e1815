"""Checks that a running cluster's workers can do our work, and do it as this machine would."""

import platform
from collections.abc import Callable, Iterable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distributed import Client
lazy from fsspec.core import url_to_fs

from pipeline.errors import ClusterError
from pipeline.urls import redact

# How many leading parts of each version must agree for tasks to unpickle and mean the same.
MATCHED_PACKAGES = {"l1-mcda": None, "dask": None, "distributed": None, "numpy": 1, "zarr": 1}
MAX_PATHS_CHECKED = 32


class Admission:
    """Looks at each worker once, and again when `shared_paths` has grown."""

    def __init__(self, client: Client, shared_paths: set[str], timeout: float) -> None:
        self._client, self._shared_paths, self._timeout = client, shared_paths, timeout
        self._workers: set[str] = set()
        self._paths: set[str] = set()

    def check(self, workers: Iterable[str]) -> None:
        workers = set(workers)
        if newcomers := workers - self._workers:
            self._check_versions(newcomers)
            self._check_paths(newcomers, self._paths)
        self._check_paths(workers, self._shared_paths - self._paths)
        self._workers, self._paths = workers, set(self._shared_paths)

    def _check_versions(self, workers: set[str]) -> None:
        # Only the standard library is called, since the worker may lack this package.
        self._compare(workers, "Python", 2, platform.python_version)
        for package, parts in MATCHED_PACKAGES.items():
            self._compare(workers, package, parts, version, package)

    def _compare(
        self, workers: set[str], name: str, parts: int | None, ask: Callable[..., str], *about: str
    ) -> None:
        ours = ask(*about)
        for worker, theirs in self._ask(workers, ask, *about).items():
            if isinstance(theirs, PackageNotFoundError):
                raise ClusterError(f"worker {worker} lacks {name}; install {name} {ours} there")
            if isinstance(theirs, str) and theirs.split(".")[:parts] != ours.split(".")[:parts]:
                raise ClusterError(
                    f"worker {worker} runs {name} {theirs} and this machine {ours}; "
                    "install the same version on both"
                )

    def _check_paths(self, workers: set[str], paths: set[str]) -> None:
        if not paths:
            return
        sample = sorted(paths)[:: -(-len(paths) // MAX_PATHS_CHECKED)]
        for worker, unseen in self._ask(workers, _unseen, sample).items():
            if isinstance(unseen, list) and unseen:
                raise ClusterError(
                    f"worker {worker} cannot see {redact(unseen[0])}; the inputs and the store "
                    "must be at the same path on every worker, or in an object store for which "
                    "the workers have credentials"
                )

    def _ask(self, workers: set[str], function: Callable[..., Any], *arguments: Any) -> Any:
        """Each worker's answer, or the error of one that has just left."""
        return self._client.run(
            function,
            *arguments,
            workers=list(workers),
            on_error="return",
            callback_timeout=self._timeout,
        )


def _unseen(paths: list[str]) -> list[str]:
    return [path for path in paths if not _is_visible(path)]


def _is_visible(path: str) -> bool:
    try:
        filesystem, inner = url_to_fs(path)
        filesystem.invalidate_cache()
        return bool(filesystem.exists(inner))
    except Exception:  # each storage driver has its own errors for missing credentials
        return False
