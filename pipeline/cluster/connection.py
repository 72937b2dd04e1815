"""Tasks on a distributed scheduler, watched so that no fault becomes an endless wait."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any

from dask.core import flatten
from dask.local import nested_get
from dask.task_spec import Task
from distributed import Client, Future, KilledWorker

from pipeline.cluster.admission import Admission
from pipeline.errors import ClusterError

POLL_SECONDS = 0.5
# Results come back in order, so this is how far the other cores can run ahead of a slow task.
TASKS_A_CORE = 16
# A fetch costs the client a millisecond, whether of one result or of many.
RESULTS_A_FETCH = 64
_UNFINISHED = {"waiting", "queued", "no-worker", "processing"}


class Connection:
    def __init__(
        self, client: Client, name: str, timeout: float, admission: Admission | None = None
    ) -> None:
        self._client, self._name, self._timeout, self._admission = client, name, timeout, admission
        self.cores = 0
        self._watched = time.monotonic()
        self._await_workers()

    def stream(self, tasks: Sequence[Task], advance: Callable[[int], None]) -> Iterator[Any]:
        self._await_workers()
        unsent = deque(tasks)
        flying: deque[Future] = deque()
        try:
            while unsent or flying:
                room = TASKS_A_CORE * self.cores - len(flying)
                # In batches, since each submission costs the scheduler as much as several tasks.
                if unsent and room >= min(len(unsent), TASKS_A_CORE * self.cores // 4):
                    batch = [unsent.popleft() for _ in range(min(room, len(unsent)))]
                    graph = {task.key: task for task in batch}
                    flying.extend(self._submit(graph, list(graph)))
                for result in self._first_results(flying):
                    flying.popleft()
                    advance(1)
                    yield result
        finally:
            _release(flying)

    def get(self, graph: Mapping[Any, Any], keys: Any, advance: Callable[[int], None]) -> Any:
        if self._admission:
            self._await_workers()
        wanted = list(flatten([keys]))
        futures = self._submit(graph, wanted)
        done = 0

        def count_finished() -> None:
            nonlocal done
            states = self._ask("get_task_status", keys=list(graph)).values()
            if unfinished := sum(state in _UNFINISHED for state in states):
                advance(len(graph) - unfinished - done)
                done = len(graph) - unfinished

        results: list[Any] = []
        try:
            while len(results) < len(futures):
                results += self._first_results(futures[len(results) :], count_finished)
        finally:
            _release(futures)
        advance(len(graph) - done)
        return nested_get(keys, dict(zip(wanted, results, strict=True)))

    def _submit(self, graph: Mapping[Any, Any], keys: list[Any]) -> list[Future]:
        if self._client.status != "running":
            raise self._lost()
        return self._client.get(dict(graph), keys, sync=False)

    def _first_results(
        self, futures: Sequence[Future], on_poll: Callable[[], None] = lambda: None
    ) -> list[Any]:
        """Wait for the first result, and fetch with it those behind it that are ready."""
        first = futures[0]
        try:
            while True:
                with suppress(TimeoutError):
                    first.exception(timeout=POLL_SECONDS)
                if time.monotonic() - self._watched >= POLL_SECONDS:
                    self._await_workers()
                    on_poll()
                if first.status in ("error", "cancelled"):
                    return [first.result()]
                # A result can be lost with its worker while it is fetched, and is computed again.
                # If the scheduler is what was lost, the next poll says so.
                if ready := list(takewhile(_is_finished, islice(futures, RESULTS_A_FETCH))):
                    with suppress(OSError):
                        return self._fetch(ready)
        except CancelledError:
            raise self._lost() from None
        except KilledWorker as error:
            raise ClusterError(
                f"{error.allowed_failures + 1} workers in turn died on the same task, probably "
                "for lack of memory; give each worker more, or use fewer workers"
            ) from None

    def _fetch(self, futures: list[Future]) -> list[Any]:
        gather = partial(self._client.gather, futures, asynchronous=True)
        return self._client.sync(gather, callback_timeout=self._timeout)

    def _await_workers(self) -> None:
        """Return once the scheduler has answered that it has workers, and they are fit."""
        deadline = time.monotonic() + self._timeout
        while not (threads := self._ask("ncores_running")):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"{self._name} has had no workers for {self._timeout:g} s, or only ones paused "
                    "for lack of memory; start some, or raise the cluster timeout"
                )
            time.sleep(POLL_SECONDS / 5)
        if self._admission:
            try:
                self._admission.check(threads)
            except OSError:
                raise self._lost() from None
        self.cores = sum(threads.values())
        self._watched = time.monotonic()

    def _ask(self, question: str, **arguments: Any) -> Any:
        scheduler = self._client.scheduler
        if scheduler is None or self._client.status != "running":
            raise self._lost()
        try:
            return self._client.sync(
                getattr(scheduler, question), callback_timeout=self._timeout, **arguments
            )
        except OSError, CancelledError:
            raise self._lost() from None

    def _lost(self) -> ClusterError:
        return ClusterError(
            f"{self._name} stopped answering; check that it is running, then run the command again"
        )


def _is_finished(future: Future) -> bool:
    return future.status == "finished"


def _release(futures: Iterable[Future]) -> None:
    """Stop unwanted tasks now; an error's traceback would keep their futures alive."""
    for future in futures:
        future.release()
