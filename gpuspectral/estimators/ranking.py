"""PageRank and HITS of a directed graph."""

from typing import Any

import numpy as np

from ..backends.interface import Graph
from ..family import ranking
from ..family.table import table_of
from . import arrays
from .running import Call, called

TOLERANCE = 1e-8  # of the sum of all the scores' errors


def pagerank(
    adjacency: Any,
    *,
    alpha: float = 0.85,
    personalization: Any = None,
    tol: float = TOLERANCE,
    max_iter: int = 10_000,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Each node's PageRank, in float64 and summing to 1. `adjacency[i, j]` weighs the link from i to j.

    A walker follows a link with the chance `alpha`. Otherwise, and at a node with no links, it jumps to a
    node drawn by the weights `personalization`, or evenly. `tol` is for the sum of all the scores' errors.
    """

    def work(call: Call) -> Any:
        links, size = _links(call), call.source.shape[0]
        odds = call.backend.xp.ones(size) if personalization is None else personalization
        teleport = arrays.checked_weights(call.backend, odds, size, "personalization")[0]
        return call.array(ranking.pagerank(call.backend, links, float(alpha), teleport, tol, max_iter))

    return called(work, locals(), "adjacency")


def hits(
    adjacency: Any,
    *,
    tol: float = TOLERANCE,
    max_iter: int = 10_000,
    device: str = "auto",
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """Each node's score as a hub and as an authority. Arguments and results are as for `pagerank`."""

    def work(call: Call) -> tuple[Any, Any]:
        links = _links(call)
        if len(links.weights) == 0:
            raise ValueError("adjacency must have a link for hits to rank by, got only zeros")
        hubs, authorities = ranking.hits(call.backend, links, tol, max_iter)
        return call.array(hubs), call.array(authorities)

    return called(work, locals(), "adjacency")


def _links(call: Call) -> Graph:
    return table_of(call.backend, arrays.matrix(call.backend, call.source, "adjacency"), np.dtype(float))
