"""Moving arrays between the host and the device."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import cupyx
import numpy as np
from joblib import cpu_count
from numpy.typing import DTypeLike

from ..interface import Array

# The driver takes ordinary memory through a pinned buffer on one thread, at a fraction of the bus's speed.
PIECE_BYTES = 1 << 22  # each of our threads copies this much at a time, through a pinned buffer of its own
LEAST_PIECES = 4  # with fewer pieces, threads are not worth starting
COPIERS = 6  # threads; together they outrun the bus


def upload(array: Array, dtype: DTypeLike | None = None) -> Array:
    """Copy to the device in C order. An array that is there already is given back as it is.

    Unlike `cupy.asarray`, it makes no host copy of a large array.
    """
    if isinstance(array, cupy.ndarray):
        return array
    placed = cupy.empty(np.shape(array), np.dtype(array.dtype if dtype is None else dtype).newbyteorder("="))
    if placed.nbytes < LEAST_PIECES * PIECE_BYTES:
        placed.set(np.asarray(array, placed.dtype, order="C"), cupy.cuda.get_current_stream())
    else:
        _in_pieces(array, placed)
    return placed


def _in_pieces(array: np.ndarray, placed: Array) -> None:
    stream, step = cupy.cuda.get_current_stream(), max(1, PIECE_BYTES * len(placed) // placed.nbytes)
    threads = min(COPIERS, max(2, cpu_count()), -(-len(array) // step))  # one fills while another waits
    stream.synchronize()  # the default stream may be another one in each thread

    def copy(thread: int) -> None:
        pinned = cupyx.empty_pinned((step, *array.shape[1:]), placed.dtype)
        for start in range(thread * step, len(array), threads * step):
            piece = array[start : start + step]
            pinned[: len(piece)] = piece
            placed[start : start + step].set(pinned[: len(piece)], stream)
            stream.synchronize()

    with ThreadPoolExecutor(threads, initializer=placed.device.use) as pool:
        list(pool.map(copy, range(threads)))


def running_totals(counts: Array) -> tuple[Array, int]:
    """The cumulative sums of int64 counts, and the last, which the host waits for."""
    offsets = cupy.cumsum(counts)
    return offsets, int(offsets[-1])
