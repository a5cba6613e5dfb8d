"""The context in which every public call does its work."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, TypeVar

from ..backends import select
from ..backends.interface import Array, Backend
from ..graph.network import Network
from ..graph.precomputed import affinity_network
from ..progress import progress
from ..report import Report
from ..settings import Settings
from . import parameters
from .arrays import gpu_of, matrix, recognise
from .results import Destination

Result = TypeVar("Result")


class Call(NamedTuple):
    """What a public function has to work with."""

    backend: Backend
    source: Any  # the recognised input
    destination: Destination
    settings: Settings
    report: Report

    def array(self, values: Array) -> Any:
        """A result, where the input was."""
        return self.destination.array(self.backend, values)


def called(
    work: Callable[[Call], Result], arguments: dict[str, Any], name: str = "X", **fixed: Any
) -> Result:
    """Check a public function's arguments, choose a backend for the input `name`, and run `work` there.

    `fixed` has the parameters that the function does not leave to its caller.
    """
    given = {key: value for key, value in arguments.items() if key != name}
    settings, source = parameters.settings_of(given | fixed), recognise(arguments[name], name)
    backend = select(given["device"], given.get("n_jobs"), gpu_of(source))
    with running(backend, given.get("verbose", False)) as report:
        return work(Call(backend, source, Destination.of(source, given.get("output_type")), settings, report))


def called_on_graph(
    work: Callable[[Call, Network], Result], arguments: dict[str, Any], name: str, **fixed: Any
) -> Result:
    """As `called`, for an input that is read as `affinity="precomputed"` reads it."""

    def on_network(call: Call) -> Result:
        graph = matrix(call.backend, call.source, name)
        return work(call, affinity_network(call.backend, graph, None, call.settings, call.report))

    return called(on_network, arguments, name, n_clusters=1, affinity="precomputed", **fixed)


@contextmanager
def running(backend: Backend, verbose: bool | int = False) -> Iterator[Report]:
    """Work on the backend's current stream, which has finished when the block ends.

    After an error the device's memory is released. Do the work in a function that the block calls, because
    only finished frames can be cleared: the block's own variables would keep their arrays alive.
    """
    report = Report(backend.device, backend.hardware)
    bar = progress(report, backend.synchronize) if verbose else nullcontext()
    with backend.active(), bar, nullcontext() if backend.device == "cpu" else _on_gpu(backend, report):
        yield report


@contextmanager
def _on_gpu(backend: Backend, report: Report) -> Iterator[None]:
    """Events time the stages without making the host wait at the end of each."""
    cuda, spans = backend.xp.cuda, []

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        start = cuda.get_current_stream().record(cuda.Event())
        yield
        spans.append((stage, start, cuda.get_current_stream().record(cuda.Event())))

    try:
        with report.watched(timed):
            yield
    except BaseException as error:
        # Clear the failed calls' variables. A notebook keeps the last traceback, and every array in it.
        for each in filter(None, (error, error.__context__)):
            traceback.clear_frames(each.__traceback__)
        raise
    backend.synchronize()
    report.seconds.update({stage: 0.0 for stage, _, _ in spans})
    for stage, start, end in spans:
        report.seconds[stage] += cuda.get_elapsed_time(start, end) / 1000
