"""What differs between GPUs."""

import functools
from typing import NamedTuple

import cupy

OLDEST = 60  # the compute capability of the P100; older ones are not compiled for in the tests
TENSOR_CORES = 75  # the first with the instructions of kernels/tile_instructions.cuh
# Products of two halves that a multiprocessor adds up in a cycle, by compute capability, from NVIDIA's
# peak figures. Hopper and its successors reach five eighths of theirs with the instruction that we use.
HALF_PRODUCTS = {75: 512, 80: 1024, 86: 512, 90: 1280, 120: 512}
# Without tensor cores, 64 lanes take two instructions for a term, and a tile serves only one of its sides.
SUBTRACTED_TERMS = 16


class Card(NamedTuple):
    name: str
    capability: int  # 75 for 7.5
    multiprocessors: int
    shares_host_memory: bool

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
    return Card(known["name"].decode(), capability, known["multiProcessorCount"], bool(known["integrated"]))
