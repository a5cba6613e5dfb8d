"""Launches, waits and bytes of each stage of the CUDA path, from running it whole in the emulator."""

from collections import Counter, defaultdict
from contextlib import contextmanager

from .stages import each_stage


def measure(case, tool, meter, points):
    from tests import emulator

    emulator.install()
    tool, seen, stages, inner = type(tool)("cuda"), emulator.counters, defaultdict(Counter), [Counter()]

    def reading():
        return Counter(launches=seen.launches, syncs=seen.syncs, uploads=seen.uploads, bytes=seen.bytes_moved)

    @contextmanager
    def stage(name):
        inner.append(Counter())
        before = reading()
        yield
        cost = reading() - before
        stages[name].update(cost - inner.pop())
        inner[-1].update(cost)

    placed = tool.place(points)
    seen.reset()
    with each_stage(stage):
        tool.fit(case, placed)
    counts = {name: {what: stage[what] for what in reading()} for name, stage in stages.items()}
    method = f"emulated; {getattr(seen, 'phases', 0)} phases; peak {seen.peak_bytes / len(points):.0f} bytes a point"
    meter.keep({"counts": counts, "method": method})
