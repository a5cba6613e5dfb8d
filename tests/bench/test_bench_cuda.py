"""The benchmark's counts and profiles of the CUDA path."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pytest

from bench import cases, counts, inputs, nsight, profile, tasks
from bench.meter import Meter
from bench.tools import Ours
from tests import emulator

CASE = replace(cases.scene(400), clusters=3, make=partial(inputs.blobs, 400, 3))


def total(stages, what):
    return sum(stage[what] for stage in stages.values())


@pytest.mark.cuda
def test_priced_counts_match_a_fit_that_is_emulated_whole(counters):
    tool, points = Ours("cuda"), inputs.blobs(900, 3)[0]
    priced = counts.emulated(CASE, points, CASE.make()[0])
    placed = tool.place(points)
    counters.reset()
    whole = counts.Tracer().count(partial(tool.fit, CASE, placed))

    assert (total(whole, "launches"), total(whole, "syncs")) == (counters.launches, counters.syncs)
    assert list(priced) == list(whole)
    for what, share in (("launches", 0.1), ("syncs", 0.1), ("bytes", 0.25)):
        assert total(priced, what) == pytest.approx(total(whole, what), rel=share)


@pytest.mark.cuda
@pytest.mark.parametrize("task", ["fit", "neighbours", "eigenvectors"])
def test_the_gpu_is_measured(task, monkeypatch):
    monkeypatch.setattr("bench.meter.ENOUGH_SECONDS", 0)
    if emulator.installed():  # whose allocator has no hooks
        monkeypatch.setattr("bench.memory.device_peak", lambda record: nullcontext())
    tool, records = Ours("cuda"), []
    tasks.measure(
        replace(CASE, task=task, parameters={"n_neighbors": 9}), tool, Meter(True, tool.wait, records.append)
    )
    assert records[-1][{"fit": "ari", "neighbours": "recall", "eigenvectors": "accurate"}[task]] > 0.9
    assert emulator.installed() or records[-1]["device_bytes"] > 400 * 9 * 8


@pytest.mark.cuda
def test_the_profiler_sees_our_kernels():
    if emulator.installed():
        pytest.skip("the profiler needs a real GPU")
    pytest.importorskip("torch")
    tool = Ours("cuda")
    trace = profile.trace(profile.call_of(CASE, tool), tool.wait)
    assert set(trace.kernel_bytes) & set(trace.kernels())
    assert min(trace.counts()["eigenvectors"].values()) > 0


def event(category, name, start, length=1, correlation=None):
    arguments = {} if correlation is None else {"correlation": correlation}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "args": arguments}


def test_a_profile_charges_work_to_the_stage_that_asked_for_it():
    sort = "void cub::detail::SortKernel<cub::Policy<int>>(int*)"
    events = [
        {"ph": "M", "name": "process_name", "ts": 0},
        event("cuda_driver", "cuLaunchKernel", 1, correlation=9),
        event("kernel", "warming_up", 12, correlation=9),
        event("user_annotation", "measured", 10, 92),
        event("user_annotation", "other", 11, 90),
        event("user_annotation", "graph", 20, 10),
        event("user_annotation", "labels", 40, 30),
        event("cuda_driver", "cuLaunchKernel", 21, correlation=1),
        event("kernel", "weigh", 41, 10, correlation=1),  # the device runs behind the host
        event("cuda_runtime", "cudaLaunchKernel", 42, correlation=2),
        event("kernel", sort, 51, 4, correlation=2),
        event("cuda_runtime", "cudaMemcpyAsync", 43, 13, correlation=3),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 55, correlation=3),
        event("cuda_runtime", "cudaStreamSynchronize", 57, correlation=4),
        event("cuda_runtime", "cudaStreamSynchronize", 59, correlation=5),
        event("cuda_runtime", "cudaMemcpyAsync", 80, correlation=6),
        event("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 81, correlation=6),
        event("cuda_runtime", "cudaDeviceSynchronize", 110, correlation=7),  # the profiler's own
    ]
    trace = profile.Trace(profile.after_mark(events, "measured"), Counter(graph=10**7), Counter(weigh=10**7))
    found = {
        name: (stage["launches"], stage["syncs"], stage["uploads"]) for name, stage in trace.counts().items()
    }
    assert found == {"graph": (1, 0, 0), "labels": (1, 1, 0), "other": (0, 0, 1)}
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in profile.kernel_table(trace).splitlines()
    ]
    assert rows[2][:7] == ["weigh", "graph", "1", "0.01 ms", "62.5%", "0.01 ms", "1,000 GB/s"]
    assert rows[3][:2] == ["SortKernel", "labels"]


def test_nsight_shows_a_kernel_by_its_longest_launch():
    lines = [
        "==PROF== Connected to process 1",
        '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"',
    ]
    for launch, (time, share) in enumerate([("2,000", "3.10"), ("1,500,000", "81.70")]):
        metrics = {nsight.TIME: time, nsight.BYTES: "4,000,000"} | dict.fromkeys(
            nsight.SHARES.values(), share
        )
        lines += [f'"{launch}","smooth","{name}","","{value}"' for name, value in metrics.items()]
    (row,) = nsight.longest_launches("\n".join(lines)).splitlines()[2:]
    assert [cell.strip() for cell in row.split("|")[1:5]] == ["smooth", "1.50 ms", "4.00 MB", "82%"]
