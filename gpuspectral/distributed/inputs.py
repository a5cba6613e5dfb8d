"""What both estimators do before and after their work: find the client, read the chunks, return an array."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.array as da
import numpy as np
from distributed import KilledWorker, get_client, get_worker

from ..backends.interface import Backend
from ..estimators.arrays import gpu_of, is_sparse
from ..progress import progress
from ..report import Report
from .tasks import Spread, Tasks

TASK_SHARE = 0.3  # of a worker's memory; Dask keeps results in 60% of it, and ends the worker at 95%


class Chunks:
    """The rows of a Dask array, on the current client's workers. `each` leaves out the empty chunks."""

    def __init__(self, X: da.Array, device: str, n_jobs: int | None) -> None:
        try:
            tasks = Tasks(get_client(), device, n_jobs or 1)
        except ValueError:
            raise ValueError(
                "there is no Dask client: start one first, as in Client(local_cluster(4))"
            ) from None
        device, self.hardware, self.task_bytes = tasks.collect(tasks.one(_probe, None))
        self.tasks = Tasks(tasks.client, device, tasks.n_jobs)  # a task that is redone must come out the same
        X = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
        chunks = tasks.client.compute(X.to_delayed().ravel().tolist())
        self.lengths = dict(enumerate(tasks.collect(tasks.client.map(len, chunks, pure=False))))
        self.each = {chunk: chunks[chunk] for chunk, length in self.lengths.items() if length}
        self.rows, self.columns, self.on_host = (
            sum(self.lengths.values()),
            X.shape[1],
            gpu_of(X._meta) is None,
        )
        self.empty = np.empty_like(X._meta, np.int32, shape=(0,))
        if not self.rows:
            raise ValueError(f"X must have at least one row, got shape (0, {X.shape[1]})")

    def part_size(self, least: int, bytes_each: int) -> int:
        """The largest chunk's rows, or `least` if that is more, within what one task has room for."""
        return max(1, int(min(max(least, *self.lengths.values()), self.task_bytes / bytes_each)))

    @contextmanager
    def reporting(self, verbose: bool | int) -> Iterator[Report]:
        report = Report(self.tasks.device, f"Dask, {self.hardware} for each task")
        with ExitStack() as stack:
            if verbose:
                report.watchers.append(stack.enter_context(progress(report.device, lambda: None)))
                stack.callback(report.watchers.clear)
            try:
                yield report
            except KilledWorker as error:
                raise MemoryError(
                    "workers died again and again on one task, most likely for lack of memory: give them more, "
                    "run fewer threads on each, or use smaller chunks"
                ) from error

    def array(self, labels: Spread) -> da.Array:
        """Of labels by chunk, once they are finished. It is on the GPU if the chunks were."""
        labels = self.tasks.each(_labels, labels, on_host=self.on_host)
        self.tasks.collect(self.tasks.client.map(len, list(labels.values()), pure=False))
        name = f"labels-{next(iter(labels.values())).key}"
        blocks = {(name, chunk): labels.get(chunk, self.empty) for chunk in self.lengths}
        return da.Array(blocks, name, (tuple(self.lengths.values()),), meta=self.empty)


def check_points(X: Any, columns: range, reason: str) -> None:
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array, got {type(X).__name__}: use dask.array.from_array or a data frame's "
            "to_dask_array, or gpuspectral's own estimator for points that fit on one device"
        )
    if X.ndim != 2 or X.shape[1] not in columns:
        raise ValueError(f"X must have a row for each point and {reason}; got shape {X.shape}")
    if X.dtype.kind not in "biuf" or is_sparse(X._meta):
        raise ValueError(
            f"X must hold real numbers in dense chunks, got {X.dtype} in {type(X._meta).__name__}"
        )


def _probe(backend: Backend, _: None) -> tuple[str, str, float]:
    """A worker's kind of device, its hardware, and the bytes that one task may use."""
    worker = get_worker()
    memory = worker.memory_manager.memory_limit or math.inf
    if backend.device != "cpu":  # rounded down, so that the parts do not change with what else is running
        memory = 2 ** int(math.log2(backend.free_bytes()))
    return backend.device.partition(":")[0], backend.hardware, TASK_SHARE * memory / worker.state.nthreads


def _labels(backend: Backend, labels: Any, on_host: bool) -> Any:
    return backend.to_host(labels) if on_host else labels
