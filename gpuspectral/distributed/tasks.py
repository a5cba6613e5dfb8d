"""Tasks on Dask's workers, and what Dask must know of their results."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

from dask.sizeof import sizeof
from distributed import Client, Future
from distributed.protocol import dask_serialize

from ..backends import select
from ..backends.interface import Graph, Groups, Level
from ..eigen.multigrid import Multigrid
from ..estimators.running import running
from ..operators.device import DeviceOperator
from ..operators.parts.tasks import Spread, Tasks

URGENT = 1  # the priority of `pick`: if a tuple waited, Dask would spill it whole and read it back
HOLDERS = (Graph, Groups, Level, Multigrid, DeviceOperator)  # classes whose arrays Dask cannot see


@dataclass(frozen=True)
class DaskTasks(Tasks):
    client: Client
    device: str
    n_jobs: int

    def each(self, function: Callable[..., Any], first: Spread, *others: Spread, **constants: Any) -> Spread:
        task = partial(_run, partial(function, **constants), self.device, self.n_jobs)
        columns = [[spread.get(part) for part in first] for spread in (first, *others)]
        futures = self.client.map(task, *columns, key=function.__name__.strip("_<>"), pure=False)
        return dict(zip(first, futures, strict=True))

    def pick(self, wanted: dict[Any, tuple[Callable[[Any], Any], Future]]) -> dict[Any, Future]:
        columns = ([pair[side] for pair in wanted.values()] for side in (0, 1))
        return dict(zip(wanted, self.client.map(call, *columns, pure=False, priority=URGENT), strict=True))

    def collect(self, small: Any) -> Any:
        return self.client.gather(small)


def _run(function: Callable[..., Any], device: str, n_jobs: int, *arguments: Any) -> Any:
    with running(backend := select(device, n_jobs)):
        return function(backend, *arguments)


def _contents(holder: Any) -> list[Any]:
    """The arrays and plain values in an object of ours, however deep, each once."""
    if type(holder).__module__.startswith("gpuspectral.") and hasattr(holder, "__dict__"):
        holder = list(vars(holder).values())
    if not isinstance(holder, list | tuple):
        return [holder]
    return list({id(each): each for item in holder for each in _contents(item)}.values())


# Dask spills by size, and dask-cuda by whether a result is on the GPU. Tell both about the HOLDERS.
sizeof.register(HOLDERS, lambda holder: sum(map(sizeof, _contents(holder))))
if dask_cuda := sys.modules.get("dask_cuda.is_device_object"):
    on_device = dask_cuda.is_device_object
    on_device.register(HOLDERS, lambda holder: on_device(_contents(holder)))


@dask_serialize.register_lazy("cupy")
def _register_cupy() -> None:
    """Dask's CuPy serialiser needs RMM or Numba, and hangs without them. Then pickle is used instead."""
    with suppress(ImportError):
        import distributed.protocol.cupy  # noqa: F401
