"""Agglomerative clustering in rounds, in each of which all the groups that choose each other merge at once.

The linkage of two groups is w / vol(A) + w / vol(B): their normalised cut, and the eigenvalue of their
two-node problem. It follows thin gaps, so it suits shapes. Paris's w / (vol(A) vol(B)) (Bonald, Charpentier,
Galland and Hollocou, 2018) keeps sizes even, and suits features and networks, where the lowest cuts only snip
off small tight groups.

There two groups share few neighbours, so merging pairs hardly shrinks the graph. The early rounds of Paris
therefore merge whole stars, as Affinity clustering does (Bateni and others, 2017), and then let each member
of a star choose again, as a sweep of Louvain does. backends/interface/merging.py has the rules.
"""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges


def grow(
    backend: Backend,
    graph: Graph,
    mass: Array,
    sizes: Array | None = None,
    paris: bool = False,
    links: Graph | None = None,
) -> Merges:
    """Merge until no edge is left. `mass` is each node's volume and `sizes` its points; both are positive.

    `links` are float32 edges between the graph's components. Adding them to the graph would copy it.
    """
    graph = graph.with_weights(graph.weights.astype(np.float32, copy=False))
    sizes = None if sizes is None else backend.xp.ascontiguousarray(sizes, np.float32)
    return backend.grow_tree(graph, links, backend.xp.ascontiguousarray(mass, np.float32), sizes, paris)
