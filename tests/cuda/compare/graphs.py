"""Comparisons of the operations that build and reshape graphs."""

import numpy as np

from gpuspectral.backends.interface import Graph, Neighbours
from gpuspectral.backends.interface.weights import Falloff

from .pair import Pair


def compare_weights(pair: Pair, neighbours: Neighbours) -> np.ndarray:
    """For the lists of points among themselves."""
    typical = float(np.sqrt(np.median(neighbours.squared))) or 1.0
    pair.close("local_scales", neighbours, typical, 2.0, 1e-6, np.inf, 4.0, scale=0)
    scales = pair.close("local_scales", neighbours, typical, 8.0, 0.01, typical**2, 1.5, scale=0)
    weights = pair.close("tuned_weights", neighbours, scales, scales, Falloff(3.0, True, 1e-5), scale=0)
    pair.close("tuned_weights", neighbours, scales, scales, Falloff(1.0, False, 1e-5), scale=0)
    return weights


def compare_symmetrisation(pair: Pair, indices: np.ndarray, weights: np.ndarray) -> Graph:
    pair.close("symmetrise", indices, weights, True, scale=0)
    return pair.close("symmetrise", indices, weights, False, scale=0)


def compare_reshaping(pair: Pair, graph: Graph) -> None:
    random = np.random.default_rng(0)
    rows = pair.exact("entry_rows", graph)
    repeating = random.integers(0, max(graph.entries, 1), 2 * graph.entries)
    entries = rows[repeating], graph.indices[repeating], graph.weights[repeating]
    pair.close("assemble", *entries, graph.size, scale=0)
    nodes = np.sort(random.permutation(graph.size)[: graph.size // 2 + 1]).astype(np.int32)
    pair.exact("subgraph", graph, nodes)


def compare_components(pair: Pair, graph: Graph) -> None:
    pair.exact("components", graph)
    if graph.entries:
        pair.exact("components", graph, float(np.sort(graph.weights)[graph.entries * 3 // 4]))


def compare_coarsening(pair: Pair, graph: Graph) -> Graph:
    """One round of merging, with every node free and with some held back; gives the coarser graph."""
    single = graph.with_weights(graph.weights.astype(np.float32))
    pair.exact("aggregate", single, np.random.default_rng(0).random(graph.size) < 0.7)
    labels, count = pair.exact("aggregate", single, None)
    groups = pair.exact("group", labels, count)
    return pair.close("contract", single, groups, scale=0)
