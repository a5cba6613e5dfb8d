"""Serial work: what one thread, or one cache line's atomics, must get through while the GPU waits.

    with serial_work() as work:
        backend.grow_tree(...)
    print(work)  # the worst phase of each kernel, with its source line
    work.accesses, work.atomics  # the worst of all

The grids are sized as on an H100, so that a thread's share of evenly divided work is what it would be there.
"""

import contextlib
from typing import NamedTuple

from . import build
from .state import configured, counters

H100_MULTIPROCESSORS = 132
LISTED = 12  # kernels, when the work is printed


class Peak(NamedTuple):
    count: int
    library: str
    offset: int

    @property
    def place(self):
        lines = build.source_lines(self.library, f"{self.offset:x}") if self.count else []
        return " in ".join(line for line in lines if not line.startswith(("phases.cuh", "atomics.h")))


class Phase(NamedTuple):
    kernel: str
    number: int  # in its launch
    accesses: Peak  # to global memory, by the busiest thread
    atomics: Peak  # on the busiest cache line of 128 bytes


class SerialWork(list):
    """A `Phase` for each phase of each launch."""

    def of(self, *kernels):
        return SerialWork(phase for phase in self if phase.kernel in kernels)

    def by_kernel(self):
        return {name: self.of(name) for name in dict.fromkeys(phase.kernel for phase in self)}

    def worst(self, what):
        return max((getattr(phase, what) for phase in self), default=Peak(0, "", 0))

    @property
    def accesses(self):
        return self.worst("accesses").count

    @property
    def atomics(self):
        return self.worst("atomics").count

    @property
    def chain(self):
        """The busiest threads' accesses, summed over the phases, which run one after another."""
        return sum(phase.accesses.count for phase in self)

    def __str__(self):
        kernels = sorted(self.by_kernel().items(), key=lambda pair: -pair[1].chain - pair[1].atomics)
        return "\n".join(
            f"{name}: {len(work)} phases, a chain of {work.chain:,} accesses; "
            f"{work.accesses:,} by one thread at {work.worst('accesses').place}; "
            f"{work.atomics:,} atomics on one line {work.worst('atomics').place}"
            for name, work in kernels[:LISTED]
        )


@contextlib.contextmanager
def serial_work():
    """Gives a `SerialWork`, which is filled in when the block ends."""
    from gpuspectral.backends.cuda.card import card

    work, start = SerialWork(), len(counters.serial)
    card.cache_clear()
    try:
        with configured(metered=True, checked=False, multiprocessors=H100_MULTIPROCESSORS):
            yield work
    finally:
        card.cache_clear()
        work += counters.serial[start:]
