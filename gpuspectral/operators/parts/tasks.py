"""Running a function on every part, and passing messages between parts.

A task never changes its arguments and always gives the same bits, so any result can be spilled, moved, or
computed again after a worker is lost. Results stay on the device that made them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import accumulate
from operator import itemgetter
from typing import Any, TypeAlias

Future: TypeAlias = Any
"""A task's result, wherever it is held. As an argument of another task, it is that result."""

Spread: TypeAlias = dict[int, Any]
"""A future or a small value for each part, by its number."""


class Tasks(ABC):
    @abstractmethod
    def each(self, function: Callable[..., Any], first: Spread, *others: Spread, **constants: Any) -> Spread:
        """function(backend, first[part], …, **constants) for `first`'s parts; what is missing is None."""

    @abstractmethod
    def pick(self, wanted: dict[Any, tuple[Callable[[Any], Any], Future]]) -> dict[Any, Future]:
        """function(result) for each pair, where that only takes the result apart or measures it."""

    @abstractmethod
    def collect(self, small: Any) -> Any:
        """Wait for results that are on the host, and bring them to the caller."""

    def one(self, function: Callable[..., Any], *arguments: Any, **constants: Any) -> Future:
        """A single task, which gets all the parts of any spread among its arguments."""
        return self.each(function, *({0: argument} for argument in arguments), **constants)[0]

    def total(self, small: Spread) -> Any:
        return sum(in_order(self.collect(small)))

    def measure(self, function: Callable[[Any], Any], spread: Spread) -> Spread:
        """function(result) for each part, collected."""
        return self.collect(self.pick({part: (function, result) for part, result in spread.items()}))

    def unzip(self, tuples: Spread, count: int) -> list[Spread]:
        """Tuples as separate results, so that a task that needs a small one does not load a large one."""
        items = self.pick({(p, at): (itemgetter(at), tuples[p]) for p in tuples for at in range(count)})
        return [{part: items[part, at] for part in tuples} for at in range(count)]

    def split(self, whole: Future, keys: Iterable[int]) -> Spread:
        """The items of one task's dict or tuple."""
        return self.pick({key: (itemgetter(key), whole) for key in keys})

    def deliver(self, outboxes: Spread) -> Spread:
        """Outboxes {receiver: message} as inboxes {sender: message}, for those that receive any.

        Each message travels alone.
        """
        routes = sorted((to, by) for by, sent in self.measure(list, outboxes).items() for to in sent)
        messages = self.pick({(to, by): (itemgetter(to), outboxes[by]) for to, by in routes})
        inboxes: Spread = {}
        for (to, by), message in messages.items():
            inboxes.setdefault(to, {})[by] = message
        return inboxes


def in_order(by_part: Spread) -> list[Any]:
    return [by_part[part] for part in sorted(by_part)]


def numbers(spread: Spread) -> Spread:
    """Tells each task which part it is."""
    return {part: part for part in spread}


def spans(sizes: dict[int, int]) -> dict[int, slice]:
    """Where each part lies when they are put end to end."""
    ends = accumulate(in_order(sizes))
    return {part: slice(end - sizes[part], end) for part, end in zip(sorted(sizes), ends, strict=True)}
