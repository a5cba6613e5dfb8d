"""PageRank and HITS of a directed graph."""

from typing import Any

import numpy as np

from ..family import ranking
from ..family.table import Table
from . import arrays, parameters
from .parameters import NOT_NEGATIVE, POSITIVE, Rule, whole
from .running import Call, called

RULES = {
    "alpha": Rule(
        "a number of at least 0 and below 1", lambda value: NOT_NEGATIVE.allows(value) and value < 1
    ),
    "tol": POSITIVE,
    "max_iter": whole(1),
}


def pagerank(
    adjacency: Any,
    *,
    alpha: float = 0.85,
    personalization: Any = None,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Each node's PageRank, in float64 and summing to 1. `adjacency[i, j]` weighs the link from i to j.

    A walker follows a link with the chance `alpha`. Otherwise, and at a node with no links, it jumps to a
    node drawn by the weights `personalization`, or evenly. `tol` is for the sum of all the scores' errors.
    """
    parameters.check({"alpha": alpha, "tol": tol, "max_iter": max_iter, "n_jobs": n_jobs}, **RULES)

    def work(call: Call) -> Any:
        links = _links(call)
        size, given = links.shape[0], personalization is not None
        weights = arrays.vector(call.backend, personalization, size, "personalization") if given else None
        teleport = ranking.teleport_odds(call.backend, weights, size)
        return call.array(ranking.pagerank(call.backend, links, float(alpha), teleport, tol, max_iter))

    return called(work, adjacency, device, n_jobs, "adjacency")


def hits(
    adjacency: Any,
    *,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    device: str = "auto",
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """Each node's score as a hub and as an authority. Arguments and results are as for `pagerank`."""
    parameters.check({"tol": tol, "max_iter": max_iter, "n_jobs": n_jobs}, **RULES)

    def work(call: Call) -> tuple[Any, Any]:
        links = _links(call)
        if len(links.weights) == 0:
            raise ValueError("adjacency must have a link for hits to rank by, got only zeros")
        hubs, authorities = ranking.hits(call.backend, links, tol, max_iter)
        return call.array(hubs), call.array(authorities)

    return called(work, adjacency, device, n_jobs, "adjacency")


def _links(call: Call) -> Table:
    matrix = arrays.matrix(call.backend, call.source, "adjacency")
    return Table.of(call.backend, matrix, call.source.shape, np.dtype(float))
