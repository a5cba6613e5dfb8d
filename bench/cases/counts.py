"""Launches, waits and bytes of any case: in the emulator, or by the profiler on a GPU."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

from gpuspectral.report import Report

from ..case import Call, Case, Outcome, Record, Tool
from ..markdown import duration, size, table

COUNTS = "Counts in the emulator"
WAITS = re.compile(r"cuda(Stream|Device|Event)Synchronize|cudaMemcpy|cudaFree")
LISTED_KERNELS = 25
COUNTED = {"launches": "launches", "phases": "phases", "waits": "syncs", "uploads": "uploads"}
SERIAL = {"accesses": "Busiest thread", "atomics": "Atomics on a line"}
METERED_POINTS = 100_000  # serial work takes a second run, five times as long, so larger cases go without


def counted(case: Case) -> Case:
    """The CUDA backend runs whole, on the stand-in for CuPy."""

    def prepare(data: Any, device: str) -> Call:
        from tests import emulator

        if not emulator.installed():
            emulator.install()
        call = case.tools[0].prepare(data, "cuda")
        rows = (data[0] if isinstance(data, tuple) else data).shape[0]
        return lambda: count(call, emulator, metered=rows <= METERED_POINTS)

    return replace(case, topic=COUNTS, tools=[Tool(prepare, needs="tests", device="cpu")], repeat=False)


def count(call: Call, emulator: Any, metered: bool) -> Outcome:
    """Serial work is measured in a run of its own, since its grids are an H100's and not the emulator's."""
    from tests.emulator.serial import SerialWork

    seen, serial, listing = emulator.counters, {}, ""
    result, stages, _ = _by_stage(call, seen)
    details = {"counts": stages, "device_bytes": seen.peak_bytes}
    if metered:
        with emulator.serial_work():
            phases = _by_stage(call, seen)[2]
        serial, listing = SERIAL, f"\n\n```\n{SerialWork(phases['all'])}\n```"
        for name, cost in stages.items():
            cost |= {what: getattr(SerialWork(phases[name]), what) for what in serial}
    rows = [
        [name, *(cost[what] for what in COUNTED), size(cost["bytes"]), *(cost[what] for what in serial)]
        for name, cost in stages.items()
    ]
    text = table(["Stage", *map(str.capitalize, COUNTED), "Bytes moved", *serial.values()], rows) + listing
    return Outcome(result.answer if isinstance(result, Outcome) else result, details | {"text": text})


def _by_stage(call: Call, seen: Any) -> tuple[Any, dict[str, Record], dict[str, list]]:
    """The result, and each stage's counts and metered phases.

    Work is charged to the innermost stage of the fit's report, and outside every stage to "other".
    """
    stages: dict[str, Counter] = defaultdict(Counter)
    phases: dict[str, list] = defaultdict(list)
    entered, charged, original = ["other"], Counter[str](), Report.stage

    def charge() -> None:
        now = Counter({what: getattr(seen, name) for what, name in COUNTED.items()}, bytes=seen.bytes_moved)
        stages[entered[-1]].update(now - charged)
        charged.update(now - charged)
        phases[entered[-1]] += seen.serial[len(phases["all"]) :]
        phases["all"] = list(seen.serial)

    @contextmanager
    def stage(report: Report, name: str) -> Iterator[None]:
        charge()
        entered.append(name)
        with original(report, name):
            yield
        charge()
        entered.pop()

    seen.reset()
    with mock.patch.object(Report, "stage", stage):
        result = call()
    charge()
    stages["other"], stages["all"] = stages.pop("other"), charged
    counts = {name: {what: cost[what] for what in (*COUNTED, "bytes")} for name, cost in stages.items()}
    return result, counts, phases


def profiled(case: Case) -> Case:
    """CUPTI, which PyTorch's profiler drives, sees every launch and wait, CuPy's and Thrust's too."""

    def prepare(data: Any, device: str) -> Call:
        import cupy
        from torch import profiler

        call, path = case.tools[0].prepare(data, device), Path(tempfile.mkdtemp(), "trace.json")
        call()
        with profiler.profile(
            activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA]
        ) as seen:
            call()  # the profiler sets itself up during its first launches
            cupy.cuda.runtime.deviceSynchronize()
            with profiler.record_function("measured"):
                call()
            cupy.cuda.runtime.deviceSynchronize()
        seen.export_chrome_trace(str(path))
        text = kernel_table(json.loads(path.read_bytes())["traceEvents"], "measured")
        return lambda: Outcome(
            result.answer if isinstance(result := call(), Outcome) else result, {"text": text}
        )

    return replace(case, topic="Profiles", tools=[Tool(prepare, needs="torch", device="cuda")])


def kernel_table(events: list[Record], mark: str) -> str:
    """Of a trace in Chrome's format: the device's work for the host's calls within the range `mark`."""
    span = next(e for e in events if (e.get("cat"), e.get("name")) == ("user_annotation", mark))
    work = defaultdict(list)
    for event in events:
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
            work[event["args"].get("correlation")].append(event)
    calls = [e for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver")]
    kernels, launches, waits, pending = defaultdict(list), 0, 0, False
    for call in sorted((e for e in calls if 0 <= e["ts"] - span["ts"] <= span["dur"]), key=lambda e: e["ts"]):
        caused = work.get(call["args"].get("correlation"), [])
        for event in caused:  # a library's kernel goes without its namespaces and template arguments
            kernels[event["name"].partition("<")[0].rpartition("::")[2][:60]].append(event["dur"] / 1e6)
        launches += any(not re.search("HtoD|DtoH", event["name"]) for event in caused)
        pending |= bool(caused)
        if pending and WAITS.fullmatch(call["name"]):  # waits with no work between them are one
            waits, pending = waits + 1, False
    slowest = sorted(kernels.items(), key=lambda pair: -sum(pair[1]))[:LISTED_KERNELS]
    rows = [[name, len(times), duration(sum(times)), duration(max(times))] for name, times in slowest]
    busy = duration(sum(map(sum, kernels.values())))
    listing = table(["Kernel", "Launches", "Time", "Longest"], rows)
    return f"{launches} launches and {waits} waits; the GPU is busy for {busy}.\n\n{listing}"
