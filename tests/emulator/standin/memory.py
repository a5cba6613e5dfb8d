"""Device memory: aligned as cudaMalloc's, poisoned, apart from other allocations, and accounted for."""

import math
import operator
import weakref

import numpy as np

from ..state import counters, settings
from . import real

ALIGNMENT = 256
POISON = 0x7FFF  # repeated, this is a NaN of every width and a huge integer
OutOfMemoryError = real.cupy.cuda.memory.OutOfMemoryError


def allocate(shape, dtype, order="C"):
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {dtype}")
    shape = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    size = math.prod(shape) * dtype.itemsize
    if counters.live_bytes + size > settings.memory:
        raise OutOfMemoryError(size, counters.live_bytes)
    block = np.full(size // 2 + 2 * ALIGNMENT, POISON, np.uint16)
    counters.live_bytes += size
    counters.peak_bytes = max(counters.peak_bytes, counters.live_bytes)
    weakref.finalize(block, _release, size).atexit = False
    return np.ndarray(shape, dtype, block, ALIGNMENT - block.ctypes.data % ALIGNMENT, order=order)


def _release(size):
    counters.live_bytes -= size


class MemoryPool:
    """A pool that keeps nothing back: what is not in use is free on the device."""

    def used_bytes(self):
        return counters.live_bytes

    def total_bytes(self):
        return counters.live_bytes

    def free_bytes(self):
        return 0

    def get_limit(self):
        return 0

    def free_all_blocks(self, stream=None):
        pass
