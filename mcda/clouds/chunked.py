"""A cloud read a chunk at a time by Dask tasks, on the active client or else on threads."""

import functools
import uuid
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from mcda.clouds.cloud import Block, Split, join_pieces, list_pieces, rounds
from mcda.clouds.memory import FEWEST_ROWS, MemoryCloud
from mcda.clouds.weights import checked_block
from mcda.threads import limit_threads, thread_count

Graph = dict[Any, Any]
Reader = Callable[[int, int], NDArray[Any]]

FAN_IN = 16
# Small chunks are read together up to this many values, so that reading outweighs scheduling.
READ_VALUES = 1 << 21
# Beyond this, tasks grow longer instead of more numerous, which bounds the graph.
MAX_TASKS = 4096


class ChunkedCloud:
    """Rows fetched by `read(start, stop)`, which must pickle, at the chunk `edges` only.

    `edges` holds each chunk's first row, then the number of rows. A reader that grows with the
    cloud offers `between(start, stop)`, a reader of only those rows, which is all a task gets.
    """

    def __init__(
        self, read: Reader, edges: Sequence[int], n_features: int, is_complex: bool = False
    ) -> None:
        self.n_points, self.n_features, self.is_complex = int(edges[-1]), n_features, is_complex
        self._read = read
        self._edges = _coarsen(edges, max(READ_VALUES // n_features, FEWEST_ROWS))

    def reduce[T](self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        graph, leaves = self._visits(kernel, merge)
        return _run(graph, _merge_tree(graph, leaves, merge, 1))[0]

    def map[Item, T](self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        name = _fresh_name("map")
        return _run({}, [Task((name, i), _alone, function, item) for i, item in enumerate(items)])

    def shuffle[Piece, T](
        self, split: Split[Piece], finish: Callable[[list[Piece]], T], count: int
    ) -> list[T]:
        results, cores = [], _cores()
        for wanted in rounds(count, cores):
            graph, leaves = self._visits(functools.partial(list_pieces, split, wanted), join_pieces)
            # Fewer senders mean fewer tasks, but each worker should still hold only its share.
            senders = _merge_tree(graph, leaves, join_pieces, 2 * FAN_IN * cores)
            graph.update((task.key, task) for task in senders)
            results += _run(graph, [_collect(graph, senders, part, finish) for part in wanted])
        return results

    def _visits[T](
        self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> tuple[Graph, list[Task]]:
        """Tasks that between them reduce every block, and the graph that they depend on."""
        name = _fresh_name("read")
        reads = len(self._edges) - 1
        stride = -(-reads // MAX_TASKS)
        between = getattr(self._read, "between", lambda start, stop: self._read)
        spans = (self._edges[i : i + stride + 1] for i in range(0, reads, stride))
        return {}, [
            Task((name, i), _visit_rows, between(edges[0], edges[-1]), edges, kernel, merge)
            for i, edges in enumerate(spans)
        ]


class DaskCloud(ChunkedCloud):
    """The rows of a two-dimensional Dask array, and Dask arrays of their weights and groups."""

    def __init__(self, array: Any, weights: Any = None, groups: Any = None) -> None:
        array = with_known_size(array)
        if array.numblocks[1] > 1:
            array = array.rechunk({0: "auto", 1: -1})
        self.n_points, self.n_features = array.shape
        self.is_complex = array.dtype.kind == "c"
        self.array = array
        self._columns = [
            None if each is None else each.rechunk(array.chunks[:1]) for each in (weights, groups)
        ]

    def _visits[T](
        self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> tuple[Graph, list[Task]]:
        name, array = _fresh_name("visit"), self.array
        given = [array, *(each for each in self._columns if each is not None)]
        keys = [list(flatten(each.__dask_keys__())) for each in given]
        layers = HighLevelGraph.merge(*(each.__dask_graph__() for each in given))
        graph = dict(array.__dask_optimize__(layers, keys))
        starts = accumulate(array.chunks[0][:-1], initial=0)
        leaves = []
        for i, first_row in enumerate(starts):
            columns = (None if each is None else TaskRef((each.name, i)) for each in self._columns)
            rows = (TaskRef(keys[0][i]), first_row, *columns)
            leaves.append(Task((name, i), _visit, kernel, merge, *rows))
        return graph, leaves


def with_known_size(array: Any) -> Any:
    """A Dask array's length is NaN after a filter, until its chunks are counted."""
    return array if array.shape[0] == array.shape[0] else array.copy().compute_chunk_sizes()


def _coarsen(edges: Sequence[int], rows: int) -> list[int]:
    """Join neighbouring chunks while together they hold at most `rows` rows."""
    kept = [int(edges[0])]
    for start, stop in pairwise(edges):
        if stop - kept[-1] > rows and start > kept[-1]:
            kept.append(int(start))
    return [*kept, int(edges[-1])]


def _fresh_name(job: str) -> str:
    # Never reused: Dask would answer from an earlier result although the files had changed.
    return f"mcda-{job}-{uuid.uuid4().hex}"


def _alone[T](function: Callable[..., T], *arguments: Any) -> T:
    """Run on one thread, since Dask already keeps every core busy."""
    with limit_threads(1):
        return function(*arguments)


def _visit[T](
    kernel: Callable[[Block], T],
    merge: Callable[[T, T], T],
    points: NDArray[Any],
    first_row: int,
    weights: Any = None,
    groups: Any = None,
) -> T:
    cloud = MemoryCloud(*checked_block(points, first_row, weights, groups))
    return _alone(cloud.reduce, kernel, merge)


def _visit_rows[T](
    read: Reader, edges: list[int], kernel: Callable[[Block], T], merge: Callable[[T, T], T]
) -> T:
    parts = (_visit(kernel, merge, read(start, stop), start) for start, stop in pairwise(edges))
    return functools.reduce(merge, parts)


def _fold[T](merge: Callable[[T, T], T], *parts: T) -> T:
    return functools.reduce(merge, parts)


def _merge_tree[T](
    graph: Graph, level: list[Task], merge: Callable[[T, T], T], most: int
) -> list[Task]:
    """Merge down to `most` tasks, through a tree whose shape depends only on their number."""
    while len(level) > most:
        graph.update((task.key, task) for task in level)
        name = _fresh_name("merge")
        level = [
            Task((name, i), _fold, merge, *(task.ref() for task in level[i : i + FAN_IN]))
            for i in range(0, len(level), FAN_IN)
        ]
    return level


def _collect(
    graph: Graph, senders: list[Task], part: int, finish: Callable[[list[Any]], Any]
) -> Task:
    """Each sender's pieces are picked out where they lie, so that only those are sent on."""
    name = _fresh_name("pick")
    picks = [Task((name, i), _pick, task.ref(), part) for i, task in enumerate(senders)]
    graph.update((task.key, task) for task in picks)
    return Task((_fresh_name("part"), part), _finish, finish, *(task.ref() for task in picks))


def _pick[Piece](pieces: dict[int, list[Piece]], part: int) -> list[Piece]:
    return pieces.get(part, [])


def _finish[Piece, T](finish: Callable[[list[Piece]], T], *picked: list[Piece]) -> T:
    return _alone(finish, [piece for pieces in picked for piece in pieces])


def _cores() -> int:
    """The threads of the active client's workers, or those that Dask is configured to use."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    found = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 0
    return found or dask.config.get("num_workers", None) or thread_count()


def _run(graph: Graph, tasks: list[Task]) -> list[Any]:
    scheduler = get_scheduler() or functools.partial(dask.threaded.get, num_workers=thread_count())
    return list(scheduler(graph | {task.key: task for task in tasks}, [task.key for task in tasks]))
