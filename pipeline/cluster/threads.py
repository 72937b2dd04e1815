"""Dask's threaded scheduler, for jobs too short to repay starting processes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dask.threaded
from dask.task_spec import Task
from threadpoolctl import threadpool_limits

TASKS_A_THREAD = 16


class Threads:
    def __init__(self, cores: int) -> None:
        self.cores = cores

    def stream(self, tasks: Sequence[Task], advance: Callable[[int], None]) -> Iterator[Any]:
        batch = TASKS_A_THREAD * self.cores
        for start in range(0, len(tasks), batch):
            graph = {task.key: task for task in tasks[start : start + batch]}
            yield from self.get(graph, list(graph), advance)

    def get(self, graph: Mapping[Any, Any], keys: Any, advance: Callable[[int], None]) -> Any:
        after_each = (None, None, None, lambda *_: advance(1), None)
        # As in worker processes: BLAS's thread count changes the last bits of its sums.
        with threadpool_limits(1):
            return dask.threaded.get(graph, keys, num_workers=self.cores, callbacks=[after_each])
