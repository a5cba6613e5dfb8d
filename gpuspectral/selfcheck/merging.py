"""Comparisons of the cluster tree's steps."""

import numpy as np

from ..backends.interface import Graph
from ..tree import merging
from .pair import Pair


def compare_merging(pair: Pair, graph: Graph, paris: bool, rounds: int = 3) -> None:
    """The first rounds, each from NumPy's state, and a cut of the forest that they leave."""
    reference, random = pair.reference, np.random.default_rng(0)
    sizes = random.choice([1, 1, 1, 2, 20], graph.size)
    merges, progress = merging.start(reference, graph, _mass(pair, graph), sizes)
    for salt in range(rounds):
        arguments = progress.graph, progress.groups, paris, merging.SLACK * 10**salt, salt, merges
        pair.close("merge_round", *arguments, writes=5, scale=0)
        progress, _ = merging.advance(reference, progress, merges, paris)
    pair.exact("split_forest", merges.parent, random.random(graph.size) < 0.2)


def compare_borders(pair: Pair, graph: Graph, count: int) -> None:
    count = min(count, graph.size)
    labels = (np.random.default_rng(0).permutation(graph.size) % count).astype(np.int32)
    nodes = np.stack([_mass(pair, graph), pair.close("leaving", graph, labels, scale=0)], axis=1)
    clusters = pair.reference.group_sums(pair.reference.group(labels, count), nodes)
    for sweep in (2, 3):
        pair.exact("move_borders", graph, labels, nodes, clusters, sweep)
    pair.exact("vote", graph, labels)


def _mass(pair: Pair, graph: Graph) -> np.ndarray:
    return pair.reference.row_sums(graph) + np.float32(0.5)
