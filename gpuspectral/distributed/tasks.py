"""Running a function on every part, and passing messages between parts.

A task never changes its arguments and always gives the same bits, so Dask can spill any result, move it, or
compute it again after a worker is lost. Results stay on the device that made them.
"""

import operator
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

from dask.sizeof import sizeof
from distributed import Client, Future
from distributed.protocol import dask_serialize

from ..backends import select
from ..backends.interface import Graph, Groups, Level
from ..eigen.multigrid import Multigrid
from ..estimators.running import running
from ..operators.device import DeviceOperator

Spread: TypeAlias = dict[int, Any]
"""A future or a small value for each part, by its number. Inside a task the futures are their results."""

URGENT = 1  # a tuple is taken apart before other work starts, or Dask would spill it whole and read it back
HOLDERS = (Graph, Groups, Level, Multigrid, DeviceOperator)  # of arrays, where Dask does not look


@dataclass(frozen=True)
class Tasks:
    client: Client
    device: str
    n_jobs: int

    def each(self, function: Callable[..., Any], first: Spread, *others: Spread, **constants: Any) -> Spread:
        """function(backend, first[part], …, **constants) for `first`'s parts; what is missing is None."""
        task = partial(_run, partial(function, **constants), self.device, self.n_jobs)
        columns = [[spread.get(part) for part in first] for spread in (first, *others)]
        futures = self.client.map(task, *columns, key=function.__name__.strip("_<>"), pure=False)
        return dict(zip(first, futures, strict=True))

    def one(self, function: Callable[..., Any], *arguments: Any, **constants: Any) -> Future:
        """A single task, which gets all the parts of any spread among its arguments."""
        return self.each(function, *({0: argument} for argument in arguments), **constants)[0]

    def collect(self, small: Any) -> Any:
        """Wait for results that are on the host, and bring them to the client."""
        return self.client.gather(small)

    def total(self, small: Spread) -> Any:
        return sum(in_order(self.collect(small)))

    def unzip(self, tuples: Spread, count: int) -> list[Spread]:
        """Tuples as separate results, so that a task that needs a small one does not load a large one."""
        items = self._pick({(part, at): (tuples[part], at) for part in tuples for at in range(count)})
        return [{part: items[part, at] for part in tuples} for at in range(count)]

    def split(self, whole: Future, keys: Iterable[int]) -> Spread:
        """The items of one task's dict or tuple."""
        return self._pick({key: (whole, key) for key in keys})

    def addresses(self, outboxes: Spread) -> dict[int, list[int]]:
        """The receivers of each part's {receiver: message}."""
        listed: list[Future] = self.client.map(list, list(outboxes.values()), pure=False, priority=URGENT)
        return dict(zip(outboxes, self.collect(listed), strict=True))

    def deliver(self, outboxes: Spread) -> Spread:
        """Outboxes as inboxes {sender: message}, for those that receive any. Each message travels alone."""
        routes = sorted((to, by) for by, receivers in self.addresses(outboxes).items() for to in receivers)
        inboxes: Spread = {}
        for (to, by), message in self._pick({(to, by): (outboxes[by], to) for to, by in routes}).items():
            inboxes.setdefault(to, {})[by] = message
        return inboxes

    def _pick(self, wanted: dict[Any, tuple[Future, int]]) -> dict[Any, Future]:
        wholes, keys = ([each[side] for each in wanted.values()] for side in (0, 1))
        items = self.client.map(operator.getitem, wholes, keys, pure=False, priority=URGENT)
        return dict(zip(wanted, items, strict=True))


def in_order(by_part: Spread) -> list[Any]:
    return [by_part[part] for part in sorted(by_part)]


def numbers(spread: Spread) -> Spread:
    """Tells each task which part it is."""
    return {part: part for part in spread}


def spans(sizes: dict[int, int]) -> dict[int, slice]:
    """Where each part lies when they are put end to end."""
    ends = accumulate(in_order(sizes))
    return {part: slice(end - sizes[part], end) for part, end in zip(sorted(sizes), ends, strict=True)}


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


# Dask spills by size. A worker of dask-cuda, which has imported this module, spills what is on its GPU first.
sizeof.register(HOLDERS, lambda holder: sum(map(sizeof, _contents(holder))))
if dask_cuda := sys.modules.get("dask_cuda.is_device_object"):
    on_device = dask_cuda.is_device_object
    on_device.register(HOLDERS, lambda holder: on_device(_contents(holder)))


@dask_serialize.register_lazy("cupy")
def _register_cupy() -> None:
    """Dask's own way to send a CuPy array needs RMM or Numba, and hangs without. Then pickle does it."""
    with suppress(ImportError):
        import distributed.protocol.cupy  # noqa: F401
