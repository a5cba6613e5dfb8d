"""Each measurement has a process of its own, so a hang, a crash or a runaway allocation costs one row."""

import importlib.util
import multiprocessing
import os
import statistics
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import psutil

from . import memory, scores
from .case import Case, Outcome, Record, Tool, Unavailable
from .markdown import duration, size

REPEATS, ENOUGH_SECONDS = 5, 1.0  # of warm calls; past this, noise is small beside the time itself
CPU_ONCE_SECONDS = 3.0  # a CPU compiles nothing, so a first call this long is as good as a warm one
PREPARATION_SECONDS = 1800  # for whatever is not a call: making an input, fitting before `predict`, scoring
COMPILATION_SECONDS = 15  # added to the limit of a first call on a GPU
MEMORY_SHARE = 0.75  # of what was free; past it, the system might end some other program
CLEARLY_WORSE = 0.05  # in ARI, F1 or recall

# A fork server imports the libraries once, and never touches a GPU. A process then starts in milliseconds.
PROCESSES = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
multiprocessing.set_forkserver_preload(["bench.catalogue", "gpuspectral.estimators.clustering"])


class Limits(NamedTuple):
    """In seconds."""

    call: float
    peer_call: float
    budget: float  # for the whole run


def run(cases: dict[str, Case], device: str, peers: Sequence[str] | None, limits: Limits) -> Iterator[Record]:
    """Ours goes first on every case, so that a budget which runs out cuts off only peers."""
    end, ours = time.monotonic() + limits.budget, {}
    for name, case in cases.items():
        ours[name] = {"case": name} | measure(case, case.tools[0], {}, device, limits.call, end)
        yield ours[name]
    for name, case in cases.items():
        allowed = {tool.name: limits.peer_call for tool in case.tools}
        for tool in case.tools[1:]:
            if tool.device != device if peers is None else tool.name not in peers:
                continue
            for settings in tool.settings:
                record = {"case": name} | measure(case, tool, settings, device, allowed[tool.name], end)
                cut_off = record.get("problem", "").startswith("over")
                yield record | {"outrun": cut_off and allowed[tool.name] < limits.peer_call}
                if "problem" in record:
                    break
                if scores.merit(record) >= scores.merit(ours[name]) - CLEARLY_WORSE:
                    # The library's other solvers matter only if they are faster than this one.
                    allowed[tool.name] = min(allowed[tool.name], record["first"] + ENOUGH_SECONDS)
                    break


def measure(case: Case, tool: Tool, settings: Record, device: str, limit: float, end: float) -> Record:
    """Each call may take `limit` seconds, and all must be over at `end` on the monotonic clock."""
    record = {"topic": case.topic, "tool": tool.name, "settings": settings, "device": tool.device or device}
    if record["device"] not in ("cpu", device):
        return record | {"problem": "skipped: it needs a GPU"}
    if importlib.util.find_spec(tool.needs) is None:
        return record | {"problem": f"skipped: it needs {tool.needs}"}
    if time.monotonic() > end:
        return record | {"problem": "skipped: the budget ran out"}
    pipe, theirs = PROCESSES.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, pipe:
        work = cloudpickle.dumps((case, tool, settings, record["device"], limit))
        process = PROCESSES.Process(target=_serve, args=(theirs, folder, work))
        process.start()
        theirs.close()
        try:
            problem = _watch(pipe, watched := psutil.Process(process.pid), record, end)
        except (EOFError, psutil.NoSuchProcess):
            process.join()
            problem = f"crashed with exit code {process.exitcode}"
        finally:
            if process.is_alive():
                for each in (*watched.children(recursive=True), watched):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.join()
    if problem:  # a first call's figures stand, though a repeat was cut off
        record["later" if "seconds" in record else "problem"] = problem
    return record


def _watch(pipe: Connection, process: psutil.Process, record: Record, end: float) -> str | None:
    """Adds what the process sends to `record`, and returns what went wrong."""
    most_bytes = MEMORY_SHARE * psutil.virtual_memory().available
    since, allowed = time.monotonic(), PREPARATION_SECONDS
    while True:
        if pipe.poll(0.1):
            record |= pipe.recv()
            since, allowed = time.monotonic(), record.pop("allow", PREPARATION_SECONDS)
            if "ended" in record:
                return record.pop("ended")
        elif time.monotonic() > end:
            return "skipped: the budget ran out"
        elif time.monotonic() > since + allowed:
            return f"over {duration(allowed)}"
        elif process.memory_info().rss > most_bytes:
            return f"over {size(most_bytes)} of memory"


def _serve(pipe: Connection, folder: str, work: bytes) -> None:
    os.environ["TMPDIR"] = tempfile.tempdir = folder  # which is removed however this process ends
    warnings.simplefilter("ignore")  # the accuracy beside each time says more
    try:
        time_calls(pipe.send, *cloudpickle.loads(work))
        pipe.send({"ended": None})
    except Unavailable as error:
        pipe.send({"ended": f"skipped: {error}"})
    except Exception as error:
        summary = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        pipe.send({"ended": summary, "traceback": traceback.format_exc()})
    with suppress(KeyboardInterrupt):  # until it is killed, together with any process that it started
        multiprocessing.parent_process().join()


def time_calls(
    send: Callable[[Record], None], case: Case, tool: Tool, settings: Record, device: str, limit: float
) -> None:
    gpu, (data, truth) = device == "cuda", case.make()
    call = tool.prepare(data, device, **settings)
    wait = importlib.import_module("cupy").cuda.runtime.deviceSynchronize if gpu else lambda: None

    def once(allowed: float) -> tuple[Any, Record]:
        wait()
        send({"allow": allowed})
        start = time.perf_counter()
        result = call()
        wait()
        seconds = time.perf_counter() - start
        send({})
        answer, details = result if isinstance(result, Outcome) else (result, {})
        return answer, {"seconds": seconds} | details

    peaks: Record = {}
    with memory.host_peak(peaks), ExitStack() as on_gpu:
        if gpu:
            on_gpu.enter_context(memory.device_peak(peaks))
        answer, first = once(limit + COMPILATION_SECONDS * gpu)
    send(peaks | first | {"first": first["seconds"], "accuracy": case.score(data, truth, answer)})
    del answer
    if case.repeat and (gpu or first["seconds"] < CPU_ONCE_SECONDS):
        calls, times = [], []
        while not times or (len(times) < REPEATS and sum(times) < ENOUGH_SECONDS):
            calls.append(once(limit)[1])
            times.append(calls[-1]["seconds"])
        send(calls[times.index(statistics.median_low(times))] | {"warm": times})
