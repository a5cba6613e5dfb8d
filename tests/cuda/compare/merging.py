"""Comparisons of the cluster tree's steps."""

import numpy as np

from gpuspectral.backends.interface import Graph
from gpuspectral.backends.interface.merging import LARGE

from .pair import Pair

# Sums of its multiples are exact, so that no rounding turns a close choice and all that follow.
GRAIN = 1 / 16


def compare_merging(pair: Pair, graph: Graph, paris: bool, linked: bool = False) -> None:
    """A whole tree, and a cut of it. If `linked`, a third of the edges are given apart, as links."""
    reference, random, graph, links = pair.reference, np.random.default_rng(0), _coarse(graph), None
    mass, sizes = _mass(pair, graph), random.choice([1, 1, 1, 2, 20], graph.size).astype(np.float32)
    if linked:
        rows, columns = reference.entry_rows(graph), graph.indices
        apart = (rows + columns) % 3 == 0
        graph, links = (
            reference.assemble(rows[kept], columns[kept], graph.weights[kept], graph.size)
            for kept in (~apart, apart)
        )
    merges = pair.close("grow_tree", graph, links, mass, None if linked else sizes, paris, scale=0)
    pair.exact("split_forest", merges.parent, random.random(graph.size) < 0.2)


def compare_wide_rounds(pair: Pair) -> None:
    """A network with uneven degrees, and just large enough for them."""
    size = LARGE + 1
    ends = (size * np.random.default_rng(0).random((2, size)) ** 3).astype(np.int32)
    ends = ends[:, ends[0] != ends[1]]
    weights = np.ones(ends.size, np.float32)
    compare_merging(pair, pair.reference.assemble(ends.ravel(), ends[::-1].ravel(), weights, size), True)


def compare_borders(pair: Pair, graph: Graph, count: int) -> None:
    count = min(count, graph.size)
    labels = (np.random.default_rng(0).permutation(graph.size) % count).astype(np.int32)
    pair.close("leaving", graph, labels, scale=0)
    pull = 2.0 ** -round(np.log2(_mass(pair, graph).sum()))  # a power of 2 rounds nothing
    pair.exact("vote", graph, labels)
    graph = _coarse(graph)
    pair.exact("refine_borders", graph, _mass(pair, graph), labels, count, 8, pull)


def _coarse(graph: Graph) -> Graph:
    return graph.with_weights(np.ceil(graph.weights / GRAIN) * np.float32(GRAIN))


def _mass(pair: Pair, graph: Graph) -> np.ndarray:
    return pair.reference.row_sums(graph) + np.float32(0.5)
