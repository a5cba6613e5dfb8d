"""The context in which every public call does its work."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

from ..backends import select
from ..backends.interface import Array, Backend
from ..progress import progress
from ..report import Report
from .arrays import gpu_of, recognise
from .results import Destination

Result = TypeVar("Result")


class Call(NamedTuple):
    """What a public function has to work with."""

    backend: Backend
    source: Any  # the recognised input
    destination: Destination
    report: Report

    def array(self, values: Array) -> Any:
        """A result, where the input was."""
        return self.destination.array(self.backend, values)


def called(
    work: Callable[[Call], Result], X: Any, device: str, n_jobs: int | None = None, name: str = "X"
) -> Result:
    """Recognise X, choose a backend for it, and run `work` there."""
    source = recognise(X, name)
    backend = backend_for(source, device, n_jobs)
    with running(backend) as report:
        return work(Call(backend, source, Destination.of(source), report))


def backend_for(source: Any, device: str = "auto", n_jobs: int | None = None) -> Backend:
    """Unless a device is named, data on a GPU is worked on where it is."""
    return select(device, n_jobs, gpu_of(source))


@contextmanager
def running(backend: Backend, verbose: bool | int = False) -> Iterator[Report]:
    """Work on the backend's current stream, which has finished when the block ends.

    After an error the device's memory is released. Do the work in a function that the block calls, because
    only finished frames can be cleared: the block's own variables would keep their arrays alive.
    """
    report = Report(backend.device, backend.hardware)
    with backend.active(), ExitStack() as watchers:
        if verbose:
            report.watchers.append(watchers.enter_context(progress(backend.device, backend.synchronize)))
        if backend.device != "cpu":
            watchers.enter_context(_timed_on_device(backend, report))
        try:
            yield report
        except BaseException as error:
            if backend.device != "cpu":
                _forget_variables(error)
            raise
        finally:
            report.watchers.clear()


@contextmanager
def _timed_on_device(backend: Backend, report: Report) -> Iterator[None]:
    """Events time the stages without making the host wait at the end of each."""
    cuda = backend.xp.cuda
    begun: list[tuple[str, Any]] = []
    spans: list[tuple[str, Any, Any]] = []

    def mark(stage: str | None) -> None:
        event = cuda.get_current_stream().record(cuda.Event())
        if stage is None:
            spans.append((*begun.pop(), event))
        else:
            begun.append((stage, event))

    report.watchers.append(mark)
    yield
    backend.synchronize()
    report.seconds.update({stage: 0.0 for stage, _, _ in spans})
    for stage, start, end in spans:
        report.seconds[stage] += cuda.get_elapsed_time(start, end) / 1000


def _forget_variables(error: BaseException) -> None:
    """Clear the failed calls' variables. A notebook keeps the last traceback, and every array in it."""
    for each in filter(None, (error, error.__context__)):
        traceback.clear_frames(each.__traceback__)
