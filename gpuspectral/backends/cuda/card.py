"""What differs between GPUs, and making one of them current."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cupy
import numpy as np
from numpy.typing import DTypeLike

OLDEST = 60  # the compute capability of the P100; older ones are not compiled for in the tests
TENSOR_CORES = 75  # the first with the instructions of kernels/tile_instructions.cuh
# Products of two halves that a multiprocessor adds up in a cycle, by compute capability, from NVIDIA's
# peak figures. Hopper and its successors reach five eighths of theirs with the instruction that we use.
HALF_PRODUCTS = {75: 512, 80: 1024, 86: 512, 90: 1280, 120: 512}
# Without tensor cores, 64 lanes take two instructions for a term, and a tile serves only one of its sides.
SUBTRACTED_TERMS = 16
# A display's watchdog ends the context if a launch takes about two seconds. So a multiprocessor is given at
# most this many terms in one launch, which is a fifth of a second at the rate above.
LAUNCH_TERMS = 2**32
FAST_DOUBLES = 4  # float64 takes at most this many times float32's time on a data centre's card


class Card(NamedTuple):
    name: str
    capability: int  # 75 for 7.5
    multiprocessors: int
    shares_host_memory: bool
    double_cost: int = 2  # float64's time over float32's; 32 or 64 on a T4, an L4 or a GeForce

    @property
    def has_fast_doubles(self) -> bool:
        return self.double_cost <= FAST_DOUBLES

    @property
    def has_tensor_cores(self) -> bool:
        return self.capability >= TENSOR_CORES

    @property
    def terms_per_cycle(self) -> int:
        """The terms of squared distances that the whole card sums in a cycle. Clock rates differ far less."""
        rates = (rate for least, rate in reversed(HALF_PRODUCTS.items()) if least <= self.capability)
        return self.multiprocessors * next(rates, SUBTRACTED_TERMS)


@functools.cache
def card(index: int) -> Card:
    known = cupy.cuda.runtime.getDeviceProperties(index)
    capability = 10 * known["major"] + known["minor"]
    ratio = cupy.cuda.runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio
    sizes = capability, known["multiProcessorCount"], bool(known["integrated"])
    return Card(known["name"].decode(), *sizes, cupy.cuda.runtime.deviceGetAttribute(ratio, index))


def current_card() -> Card:
    return card(cupy.cuda.runtime.getDevice())


def per_launch(terms: float, dtype: DTypeLike = np.float32, blocks: int = 2**31) -> int:
    """How many pieces of work, of this many terms each, fit in a launch of at most this many blocks."""
    ours = current_card()
    cost = max(terms, 1) * (ours.double_cost if dtype == np.float64 else 1)
    return max(1, int(min(blocks, ours.multiprocessors) * LAUNCH_TERMS / cost))


@contextmanager
def using(index: int) -> Iterator[None]:
    """Make this GPU the current one, and afterwards go back to the one that the thread was using, if any.

    CuPy's `Device` always goes back, by default to GPU 0. Since CUDA 12 that makes a context there, which
    takes hundreds of megabytes, and fails if that GPU is full or reserved.
    """
    before = cupy.cuda.runtime.getDevice() if cupy.cuda.driver.ctxGetCurrent() else index
    cupy.cuda.runtime.setDevice(index)
    try:
        yield
    finally:
        cupy.cuda.runtime.setDevice(before)
