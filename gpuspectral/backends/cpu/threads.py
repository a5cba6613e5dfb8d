"""Running NumPy and SciPy on slices of rows in threads; both release the GIL on large arrays."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from joblib import cpu_count

from ..interface.types import Graph
from .blas import serial_blas, stay_serial

Item = TypeVar("Item")
Result = TypeVar("Result")

SLICE_VALUES = 1 << 17  # a slice this size stays in the L2 cache between one NumPy call and the next


def blocks_of(size: int, most: int) -> list[slice]:
    """The range up to `size`, in nearly equal blocks of at most `most`."""
    count = -(-size // most)
    return [slice(size * block // count, size * (block + 1) // count) for block in range(count)]


def row_slices(rows: int, width: int) -> list[slice]:
    step = max(256, SLICE_VALUES // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def rows_of(graph: Graph, rows: slice) -> Graph:
    indptr = graph.indptr[rows.start : rows.stop + 1]
    span = slice(indptr[0], indptr[-1])
    return Graph(indptr - indptr[0], graph.indices[span], graph.weights[span])


def slices_of(graph: Graph) -> list[slice]:
    return row_slices(graph.size, max(1, graph.entries // max(graph.size, 1)))


class Threads:
    """Maps functions over items in threads. None is kept between calls, so a model survives a fork."""

    def __init__(self, n_jobs: int | None = None) -> None:
        """`n_jobs` counts as in scikit-learn, but None means every core."""
        wanted = n_jobs or -1
        self.threads = wanted if wanted > 0 else max(cpu_count() + 1 + wanted, 1)

    @contextmanager
    def active(self) -> Iterator[None]:
        """One pool serves every `map` in the block. Its threads start on first use."""
        with serial_blas(), ThreadPoolExecutor(self.threads, initializer=stay_serial) as pool:
            token = _POOL.set(pool)
            try:
                yield
            finally:
                _POOL.reset(token)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """In threads only within `active`. A call from one of those threads is serial."""
        items, pool = list(items), _POOL.get()
        if pool is None or len(items) < 2 or self.threads == 1:
            return [function(item) for item in items]
        stay_serial()
        return _shared(pool, min(self.threads, len(items)) - 1, function, items)

    def by_slices(self, graph: Graph, function: Callable[[slice, Graph], np.ndarray]) -> np.ndarray:
        """function(rows, their part of the graph) for each slice of rows, with the results end to end."""
        slices = slices_of(graph) or [slice(0, 0)]
        return np.concatenate(self.map(lambda rows: function(rows, rows_of(graph, rows)), slices))


def _shared(
    pool: ThreadPoolExecutor, helpers: int, function: Callable[[Item], Result], items: list[Item]
) -> list[Result]:
    """`map`, with the caller and its helpers claiming items in turn, which is cheaper than a future each."""
    results: dict[int, Result] = {}
    unclaimed = enumerate(items)

    def work() -> None:
        try:
            for at, item in unclaimed:
                results[at] = function(item)
        finally:
            list(unclaimed)  # after an error, the others stop too

    asked = [pool.submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        started = wait([helper for helper in asked if not helper.cancel()]).done
    for helper in started:
        helper.result()
    return [results[at] for at in range(len(items))]


_POOL: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
