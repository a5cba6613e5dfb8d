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


def counted(case: Case) -> Case:
    """The CUDA backend runs whole, on the stand-in for CuPy."""

    def prepare(data: Any, device: str) -> Call:
        from tests import emulator

        emulator.install()
        call = case.tools[0].prepare(data, "cuda")
        return lambda: count(call, emulator.counters)

    return replace(case, topic=COUNTS, tools=[Tool(prepare, needs="tests", device="cpu")], repeat=False)


def count(call: Call, seen: Any) -> Outcome:
    """Work is charged to the innermost stage of the fit's report, and outside every stage to "other"."""
    names = {"launches": "launches", "phases": "phases", "waits": "syncs", "uploads": "uploads"}
    stages: dict[str, Counter] = defaultdict(Counter)
    entered, charged, original = ["other"], Counter[str](), Report.stage

    def charge() -> None:
        now = Counter({what: getattr(seen, name, 0) for what, name in names.items()}, bytes=seen.bytes_moved)
        stages[entered[-1]].update(now - charged)
        charged.update(now - charged)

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
    stages |= {"other": stages.pop("other"), "all": charged}
    rows = [[name, *(cost[what] for what in names), size(cost["bytes"])] for name, cost in stages.items()]
    text = table(["Stage", *map(str.capitalize, names), "Bytes moved"], rows)
    details = {"counts": {name: dict(cost) for name, cost in stages.items()}, "device_bytes": seen.peak_bytes}
    return Outcome(result.answer if isinstance(result, Outcome) else result, details | {"text": text})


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
