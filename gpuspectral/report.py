"""What a fit did: where, how long, how much work, and what it repaired."""

import html
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

STAGES = ("points", "neighbours", "graph", "tree", "eigenvectors", "labels")


@dataclass(repr=False)
class Report:
    device: str
    hardware: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    converged: bool = True
    products: int = 0  # of a graph, at any level, with a block of vectors
    graph_passes: float = 0.0  # the same, with each level weighted by its share of the edges
    recall: float | None = None  # of the neighbour search, measured on a sample; None if it was exact
    repairs: list[str] = field(default_factory=list)
    # While the fit runs, each stage is done within the context that each of these makes from its name.
    watchers: list[Callable[[str], AbstractContextManager]] = field(default_factory=list, repr=False)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        with ExitStack() as watching:
            for watcher in self.watchers:
                watching.enter_context(watcher(name))
            yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start

    @contextmanager
    def watched(self, watcher: Callable[[str], AbstractContextManager]) -> Iterator[None]:
        self.watchers.append(watcher)
        try:
            yield
        finally:
            self.watchers.remove(watcher)

    def note(self, repair: str) -> None:
        """Record a repair, unless it is recorded already."""
        if repair not in self.repairs:
            self.repairs.append(repair)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}

    def rows(self) -> list[tuple[str, str]]:
        """The table that the report shows as: a name and a text in each row."""
        rows = [("device", f"{self.device} ({self.hardware})" if self.hardware else self.device)]
        rows += [(stage, duration(seconds)) for stage, seconds in self.seconds.items()]
        rows.append(("total", duration(sum(self.seconds.values()))))
        if self.recall is not None:
            rows.append(("recall", f"{self.recall:.3f}, of the approximate neighbours on a sample"))
        work = f"{self.products:,} products, {self.graph_passes:,.0f} graph passes"
        rows.append(("solver", f"converged: {work}" if self.converged else f"DID NOT CONVERGE: {work}"))
        return rows + [("repaired", sentence) for sentence in self.repairs or ["nothing"]]

    def __repr__(self) -> str:
        rows = self.rows()
        width = max(len(name) for name, _ in rows)
        return "\n".join(f"{name:<{width}}  {text}" for name, text in rows)

    def _repr_html_(self) -> str:
        row = '<tr><th style="text-align: left">{}</th><td style="text-align: left">{}</td></tr>'
        return f"<table>{''.join(row.format(*map(html.escape, each)) for each in self.rows())}</table>"


def duration(seconds: float) -> str:
    milliseconds = seconds * 1000
    return f"{seconds:.2f} s" if seconds >= 1 else f"{milliseconds:.{int(milliseconds < 10)}f} ms"
