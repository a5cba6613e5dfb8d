"""The emulated device's settings, and the counts of what it was asked to do."""

import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Settings:
    checked: bool = False  # check every memory access, at about a tenth of the speed
    metered: bool = False  # measure serial work; use `serial_work` to set this
    multiprocessors: int = 4  # few, so that a grid that is sized to fill them stays cheap
    double_cost: int = 2  # float64's time over float32's, as the driver reports it
    devices: int = 1  # 0 behaves as a machine with no driver
    memory: int = 80 * 2**30  # an allocation past this raises OutOfMemoryError
    schedules: random.Random = field(default_factory=lambda: random.Random(0))  # seeds each launch's order


@dataclass
class Counters:
    kernels: Counter = field(default_factory=Counter)  # launches of the project's kernels, by name
    operations: Counter = field(default_factory=Counter)  # CuPy calls that launch, by name; a sort is one
    phases: int = 0  # waits of a whole grid for itself, inside launches
    serial: list = field(default_factory=list)  # a `serial.Phase` for each phase of each metered launch
    devices: set = field(default_factory=set)  # the GPUs that were used, and so have a context
    syncs: int = 0  # times that the host waited for the device, downloads included
    uploads: int = 0
    largest_transfer: int = 0  # bytes, in either direction
    bytes_moved: int = 0  # an estimate: each array given to a launch or made by it, once
    live_bytes: int = 0
    peak_bytes: int = 0

    @property
    def launches(self):
        return self.kernels.total() + self.operations.total()

    def reset(self):
        """Start counting again. Arrays that are alive still count as memory."""
        self.__init__(live_bytes=self.live_bytes, peak_bytes=self.live_bytes)

    def operation(self, name, *arrays):
        self.operations[name] += 1
        self.bytes_moved += sum(array.nbytes for array in arrays)

    def upload(self, size):
        self.uploads += 1
        self.largest_transfer = max(self.largest_transfer, size)

    def download(self, size):
        self.syncs += 1
        self.largest_transfer = max(self.largest_transfer, size)


settings = Settings()
counters = Counters()


@contextlib.contextmanager
def configured(**changes):
    """Change settings for a while: ``with configured(checked=True): ...``."""
    before = {name: getattr(settings, name) for name in changes}
    vars(settings).update(changes)
    try:
        yield
    finally:
        vars(settings).update(before)
