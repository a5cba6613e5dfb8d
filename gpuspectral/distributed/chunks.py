"""The caller's Dask array on the workers: checking it, sampling it, and giving back labels in its chunks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task
from distributed import KilledWorker, get_client, get_worker

from ..backends.interface import Array, Backend
from ..estimators import arrays
from ..operators.parts.tasks import Spread, in_order, spans
from ..points.cloud import unmoved
from ..progress import progress
from ..report import Report
from .tasks import DaskTasks

DEVICES = ("auto", "cpu", "cuda")  # dask-cuda shows each worker its own GPU first
TASK_SHARE = 0.3  # of a worker's memory; Dask keeps results in 60% of it, and ends the worker at 95%
PER_PART = 1024  # points sampled for each part, which make the parts equal to within a few per cent
LEAST_SAMPLED = 4096  # enough to choose a frame, or to survey a scan
NAMED = 5  # bad rows in an error


class Chunks:
    """The input's chunks on the workers. `each` has a future for every chunk that is not empty."""

    def __init__(self, X: da.Array, device: str, n_jobs: int | None) -> None:
        if device not in DEVICES:
            raise ValueError(f"device={device!r} is not available on Dask, where it is one of {DEVICES}")
        try:
            client = get_client()
        except ValueError:
            raise ValueError("there is no Dask client: start one, as in Client(local_cluster(4))") from None
        asking = DaskTasks(client, device, n_jobs or 1)
        device, self.hardware, self.task_bytes = asking.one(_probe, None).result()
        self.tasks = replace(asking, device=device)  # not "auto": a task must come out the same if redone
        chunks = client.compute((X.rechunk({1: -1}) if X.numblocks[1] > 1 else X).to_delayed()[:, 0].tolist())
        self.lengths = self.tasks.measure(len, dict(enumerate(chunks)))
        self.each = {chunk: chunks[chunk] for chunk, length in self.lengths.items() if length}
        self.rows, self.columns = sum(self.lengths.values()), X.shape[1]
        self.no_labels = np.empty_like(X._meta, np.int32, shape=(0,))
        if not self.rows:
            raise ValueError(f"X must have at least one row, got shape (0, {X.shape[1]})")

    def part_size(self, least: int, bytes_each: int) -> int:
        """The largest chunk's rows, or `least` if that is more, within what one task has room for."""
        return max(1, int(min(max(least, *self.lengths.values()), self.task_bytes / bytes_each)))

    def sample(self, part_size: int, columns: int, cosine: bool = False) -> tuple[np.ndarray, float]:
        """A sample of distinct rows, and an estimate of how many distinct rows there are in all.

        Both come from hashes, so the rows' order does not matter. Raises if a row is not finite, or is all
        zeros under `cosine`.
        """
        rate, where = PER_PART / max(part_size, 16 * PER_PART), spans(self.lengths)
        samples = self.tasks.each(_sample, self.each, where, rate=rate, columns=columns, cosine=cosine)
        samples = self.tasks.collect(samples)
        hashes, rows, counts, bad = map(np.concatenate, zip(*in_order(samples), strict=True))
        if n := int(counts.sum()):
            fault = "NaN, infinity or only zeros, which have no direction," if cosine else "NaN or infinity"
            first = ", ".join(map(str, bad[:NAMED])) + ", …" * (n > NAMED)
            raise ValueError(f"X has {fault} in {n} of its {self.rows} rows ({first}); remove or fill them")
        chosen = _least_hashes(np, hashes, rate)
        return rows[chosen], min(self.rows, len(chosen) * 2.0**64 / (float(hashes[chosen[-1]]) + 1))

    def array(self, labels: Spread) -> da.Array:
        """A Dask array of each chunk's labels, once they are computed. It is on the GPU if the input was."""
        if arrays.gpu_of(self.no_labels) is None:
            labels = self.tasks.each(lambda backend, each: backend.to_host(each), labels)
        self.tasks.measure(len, labels)
        name = f"labels-{next(iter(labels.values())).key}"
        # Each future is wrapped in a task: Dask would keep only a bare one's key, and free its result.
        blocks = {(name, at): Task((name, at), copy, labels.get(at, self.no_labels)) for at in self.lengths}
        return da.Array(blocks, name, (tuple(self.lengths.values()),), meta=self.no_labels)

    @contextmanager
    def reporting(self, verbose: bool | int) -> Iterator[Report]:
        report = Report(self.tasks.device, f"Dask, {self.hardware} for each task")
        with progress(report) if verbose else nullcontext():
            try:
                yield report
            except KilledWorker as error:
                raise MemoryError(
                    "workers died again and again on one task, most likely for lack of memory: give them "
                    "more, run fewer threads on each, or use smaller chunks"
                ) from error


def check_points(X: Any, columns: range, wanted: str) -> None:
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array, got {type(X).__name__}: use dask.array.from_array or a data frame's "
            "to_dask_array, or gpuspectral's own estimator for points that fit on one device"
        )
    if X.ndim != 2 or X.shape[1] not in columns:
        raise ValueError(f"X must have a row for each point and {wanted}; got shape {X.shape}")
    if X.dtype.kind not in "biuf" or arrays.is_sparse(X._meta):
        kind = type(X._meta).__name__
        raise ValueError(f"X must hold real numbers in dense chunks, got {X.dtype} in {kind}")


def _probe(backend: Backend, _: None) -> tuple[str, str, float]:
    """A worker's kind of device, its hardware, and the bytes that one task may use."""
    worker = get_worker()
    memory = worker.memory_manager.memory_limit or math.inf
    if backend.device != "cpu":  # rounded down, so that the parts do not change with what else is running
        memory = 2 ** int(math.log2(backend.free_bytes()))
    return backend.device.partition(":")[0], backend.hardware, TASK_SHARE * memory / worker.state.nthreads


def _sample(backend: Backend, chunk: Any, span: slice, rate: float, columns: int, cosine: bool) -> tuple:
    """The chunk's sampled hashes and rows, its count of bad rows, and the numbers of the first bad rows."""
    xp, rows, to_host = backend.xp, arrays.floats(backend, chunk[:, :columns]), backend.to_host
    _, reach, hashes = unmoved(backend, rows)
    chosen, bad = _least_hashes(xp, hashes, rate), xp.flatnonzero(~(reach > 0 if cosine else reach >= 0))
    return to_host(hashes[chosen]), to_host(rows[chosen]), [len(bad)], to_host(bad[:NAMED]) + span.start


def _least_hashes(xp: Any, hashes: Array, rate: float) -> Array:
    """A row for each distinct hash in the lowest share `rate` of the range; LEAST_SAMPLED at least."""
    distinct, first = xp.unique(hashes, return_index=True)
    return first[: max(int(xp.count_nonzero(distinct < np.uint64(rate * 2.0**64))), LEAST_SAMPLED)]
