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
"""A handle to a task's result, wherever it is held. A task that is given one receives the result."""

Spread: TypeAlias = dict[int, Any]
"""A future or a small value for each part, by its number."""


class Tasks(ABC):
    @abstractmethod
    def each(self, function: Callable[..., Any], first: Spread, *others: Spread, **constants: Any) -> Spread:
        """Start function(backend, first[part], *others[part], **constants) for each part in `first`.

        A part that is missing from one of the `others` gets None there.
        """

    @abstractmethod
    def pick(self, wanted: dict[Any, tuple[Callable[[Any], Any], Future]]) -> dict[Any, Future]:
        """Start function(result) for each pair. The functions must be cheap, such as indexing or `len`."""

    @abstractmethod
    def collect(self, small: Any) -> Any:
        """Wait for results that are on the host, and bring them to the caller."""

    def one(self, function: Callable[..., Any], *arguments: Any, **constants: Any) -> Future:
        """Start a single task. An argument that is a `Spread` reaches it whole, with every part's result."""
        return self.each(function, *({0: argument} for argument in arguments), **constants)[0]

    def total(self, small: Spread) -> Any:
        """The sum of small results on the host, added in the order of the parts."""
        return sum(in_order(self.collect(small)))

    def measure(self, function: Callable[[Any], Any], spread: Spread) -> Spread:
        """Apply a cheap function to each part's result, and bring the answers to the caller."""
        return self.collect(self.pick({part: (function, result) for part, result in spread.items()}))

    def unzip(self, tuples: Spread, count: int) -> list[Spread]:
        """Split each part's tuple into `count` results, so that a task loads only the item that it needs."""
        items = self.pick({(p, at): (itemgetter(at), tuples[p]) for p in tuples for at in range(count)})
        return [{part: items[part, at] for part in tuples} for at in range(count)]

    def split(self, whole: Future, keys: Iterable[int]) -> Spread:
        """A future for each of these items of one task's dict or tuple."""
        return self.pick({key: (itemgetter(key), whole) for key in keys})

    def deliver(self, outboxes: Spread) -> Spread:
        """An all-to-all exchange: each part's {receiver: message} becomes an inbox {sender: message}.

        Each message is a result of its own, so a part fetches only its own. A part that gets none is left
        out.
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
    """{part: part}, to pass to `each` when a task must know its own number."""
    return {part: part for part in spread}


def spans(sizes: dict[int, int]) -> dict[int, slice]:
    """The slice that each part takes when their rows are concatenated in order."""
    ends = accumulate(in_order(sizes))
    return {part: slice(end - sizes[part], end) for part, end in zip(sorted(sizes), ends, strict=True)}
