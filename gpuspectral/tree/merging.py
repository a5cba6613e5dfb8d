"""Agglomerative clustering in rounds, in each of which all the groups that choose each other merge at once.

The linkage of two groups is w / vol(A) + w / vol(B): their normalised cut, and the eigenvalue of their
two-node problem. It follows thin gaps, so it suits shapes. Paris's w / (vol(A) vol(B)) (Bonald, Charpentier,
Galland and Hollocou, 2018) keeps sizes even, and suits features and networks, where the lowest cuts only snip
off small tight groups.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Frontier, Merges

SLACK = 0.02  # ties this close count as equal: small beside the noise of any weight, large beside rounding
STALLED = 0.9  # a round that leaves this share of both the groups and the edges has met a hub or a chain
LOOSENING = 4  # of the slack after such a round; a few in a row outgrow any range of weights
MOST_SLACK = 1e6  # masses stay within float32


class Progress(NamedTuple):
    """The groups after some rounds, and the graph between them."""

    graph: Graph
    groups: Frontier
    slack: float = SLACK
    rounds: int = 0


def grow(
    backend: Backend, graph: Graph, mass: Array, sizes: Array | None = None, paris: bool = False
) -> Merges:
    """Merge until no edge is left. `mass` is each node's volume and `sizes` its points; both are positive."""
    merges, progress = start(backend, graph, mass, sizes)
    while progress.graph.entries:
        progress, _ = advance(backend, progress, merges, paris)
    leaders, totals, _ = progress.groups
    merges.mass[leaders], merges.size[leaders] = totals[:, 0], totals[:, 1]
    return merges


def start(backend: Backend, graph: Graph, mass: Array, sizes: Array | None) -> tuple[Merges, Progress]:
    """Every node as a group of its own."""
    xp, n = backend.xp, graph.size
    totals, nodes = xp.ones((n, 2), np.float32), xp.arange(n, dtype=np.int32)
    totals[:, 0] = mass
    if sizes is not None:
        totals[:, 1] = sizes
    groups = Frontier(nodes, totals, xp.full(n, np.inf, np.float32))
    merges = Merges(nodes.copy(), *(xp.zeros(n, np.float32) for _ in Merges._fields[1:]))
    return merges, Progress(graph.with_weights(graph.weights.astype(np.float32, copy=False)), groups)


def advance(backend: Backend, before: Progress, merges: Merges, paris: bool) -> tuple[Progress, Array]:
    """One round, which is recorded in `merges`. Also gives the new group of each old one."""
    graph, groups, slack, rounds = before
    labels, leaders, weakest = backend.merge_round(graph, groups, paris, slack, rounds, merges)
    members = backend.group(labels, len(leaders))
    between = backend.contract(graph, members)
    stalled = between.size > STALLED * graph.size and between.entries > STALLED * graph.entries
    slack = min(slack * LOOSENING, MOST_SLACK) if stalled else max(slack / LOOSENING, SLACK)
    groups = Frontier(leaders, backend.group_sums(members, groups.totals), weakest)
    return Progress(between, groups, slack, rounds + 1), labels
