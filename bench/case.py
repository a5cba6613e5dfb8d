"""What a case is. Everything that the benchmark runs is defined with these types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Call = Callable[[], Any]
Record = dict[str, Any]  # one measurement, as results.json has it
Accuracy = dict[str, float]

OURS = "gpuspectral"


class Unavailable(Exception):
    """This machine lacks an input. The case is skipped."""


class Outcome(NamedTuple):
    """A call returns this in place of its bare answer, to add to its record."""

    answer: Any
    details: Record


@dataclass(frozen=True)
class Tool:
    # `prepare(data, device, **settings)` imports, converts and uploads, untimed. It returns the call to time.
    prepare: Callable[..., Call]
    name: str = OURS  # the solvers of one library share a name
    needs: str = OURS  # a module
    device: str | None = None  # "cpu" or "cuda"; None is the run's
    settings: Sequence[dict[str, Any]] = ({},)  # cheapest first; the next is tried until the answer is right


@dataclass(frozen=True)
class Case:
    topic: str  # the heading of its table
    make: Callable[[], tuple[Any, Any]]  # the data, and the truth
    tools: Sequence[Tool]  # ours, and then its peers
    score: Callable[[Any, Any, Any], Accuracy]  # of the data, the truth and an answer
    repeat: bool = True  # time warm calls after the first
