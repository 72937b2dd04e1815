"""The `Cluster` that commands hand their work to."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

lazy import dask
lazy from dask.task_spec import Task

import mcda
from mcda.threads import limit_threads, thread_count
from pipeline.cluster.execution import Execution
from pipeline.cluster.progress import Report, show_progress
from pipeline.errors import ClusterError
lazy from pipeline.cluster.connect import join_scheduler, start_processes
lazy from pipeline.cluster.connection import Connection
lazy from pipeline.cluster.threads import Threads

# Starting processes and importing the kernels there takes about two seconds of each core.
SECONDS_A_CORE_FOR_PROCESSES = 4.0


class Cluster:
    """Runs Dask tasks, and starts nothing until the first of them.

    Callers state `seconds`, a rough estimate of the job's time on one core. Short jobs run on
    threads. Long ones get processes, which do not share the GIL and are replaced if they die.
    """

    def __init__(self, execution: Execution, resources: ExitStack) -> None:
        self.execution = execution
        self.tasks_run = 0
        self._resources = resources
        self._local_cores = execution.workers or thread_count()
        self._connection: Connection | None = None
        self._shared_paths: set[str] = set()

    @property
    def cores(self) -> int:
        """How many tasks run at once. Asking connects to the scheduler, if one is named."""
        return self._backend(0).cores

    @property
    def kind(self) -> str:
        """What has been used so far: "none", "threads", "processes" or "scheduler"."""
        if self._connection:
            return "scheduler" if self.execution.scheduler else "processes"
        return "threads" if self.tasks_run else "none"

    def require_paths(self, paths: Iterable[str]) -> None:
        """Name existing files or URLs that a scheduler's workers must see before they work."""
        self._shared_paths.update(paths)

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        label: str = "Working",
        seconds: float = 0.0,
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, with only a few tasks a core in flight.

        The function and items must pickle, and a task must be safe to repeat.
        """
        if not (items := list(items)):
            return
        # Never reused: Dask would answer from an earlier result although the files had changed.
        name = f"mcda-task-{uuid.uuid4().hex}"
        tasks = [
            Task((name, i), _Call(function, item, mcda.__version__)) for i, item in enumerate(items)
        ]
        backend = self._backend(seconds)
        with show_progress(label) as report:
            yield from backend.stream(tasks, self._counter(report, len(tasks)))

    @contextmanager
    def computing(self, label: str, seconds: float = 0.0) -> Iterator[None]:
        """Run the passes of mcda's chunked clouds, and Dask collections, on this cluster."""
        # How many passes the method will need is not known, so each is counted on its own.
        steps = itertools.count(1)

        def get(graph: Any, keys: Any) -> Any:
            tasks = graph if isinstance(graph, Mapping) else graph.__dask_graph__()
            advance = self._counter(report, len(tasks), f"step {next(steps)}")
            return self._backend(seconds).get(tasks, keys, advance)

        with show_progress(label) as report, dask.config.set(scheduler=_ForThisProcess(get)):
            yield

    def _counter(self, report: Report, total: int, stage: str = "") -> Callable[[int], None]:
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.tasks_run += count
            report(stage, done, total)

        advance(0)
        return advance

    def _backend(self, seconds: float) -> Connection | Threads:
        execution = self.execution
        is_long = seconds > SECONDS_A_CORE_FOR_PROCESSES * min(self._local_cores, 2)
        if not self._connection and (execution.scheduler or execution.memory_limit or is_long):
            self._connection = self._resources.enter_context(
                join_scheduler(execution, self._shared_paths)
                if execution.scheduler
                else start_processes(execution, self._local_cores)
            )
        if self._connection:
            return self._connection
        return Threads(self._local_cores)


@contextmanager
def open_cluster(execution: Execution | None = None) -> Iterator[Cluster]:
    """Give a `Cluster`, and stop whatever it started on leaving."""
    execution = execution or Execution()
    with ExitStack() as resources, limit_threads(execution.workers or thread_count()):
        yield Cluster(execution, resources)


class _ForThisProcess:
    """A scheduler that is None when unpickled: Dask copies its settings to workers it starts."""

    def __init__(self, get: Callable[..., Any]) -> None:
        self._get = get

    def __call__(self, graph: Any, keys: Any, **_: Any) -> Any:
        return self._get(graph, keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


class _Call:
    """One item's work, opaque to Dask, which would search tuples and lists for its own keys."""

    def __init__(self, function: Callable[[Any], Any], item: Any, version: str) -> None:
        self._function, self._item, self._version = function, item, version

    def __call__(self) -> Any:
        # A worker may join, and be given a task, before the client has looked at it.
        if mcda.__version__ != self._version:
            raise ClusterError(
                f"a worker runs l1-mcda {mcda.__version__} and this machine {self._version}; "
                "install the same version on both"
            )
        with limit_threads(1):
            return self._function(self._item)
