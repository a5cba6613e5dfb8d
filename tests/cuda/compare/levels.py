"""Comparisons of the steps that put a tree's levels in order and measure them."""

import numpy as np

from gpuspectral.backends.interface import Graph
from gpuspectral.tree import order
from gpuspectral.tree.merging import grow, join_roots

from .pair import Pair


def compare_levels(pair: Pair, graph: Graph) -> None:
    reference, n = pair.reference, graph.size
    merges = grow(reference, graph, reference.row_sums(graph) + np.float32(0.5))
    join_roots(reference, merges)
    ordered = order.by_weakest_linkage(reference, merges, order.Sizes(n, n), merges.size, order.SMALL)
    for sizes in (merges.size, merges.size[ordered]):
        pair.exact("waiting_times", sizes, n / 16, n.bit_length())
    pair.close("level_curve", merges, ordered, scale=0)
