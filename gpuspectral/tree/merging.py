"""Agglomerative clustering in rounds, in each of which all the groups that choose each other merge at once.

The linkage of two groups is w / vol(A) + w / vol(B): their normalised cut, and the eigenvalue of their
two-node problem. It follows thin gaps, so it suits shapes. Paris's w / (vol(A) vol(B)) (Bonald, Charpentier,
Galland and Hollocou, 2018) keeps sizes even, and suits features and networks, where the lowest cuts only snip
off small tight groups.

There two groups share few neighbours, so merging pairs hardly shrinks the graph. The early rounds of Paris
therefore merge whole stars, as Affinity clustering does (Bateni and others, 2017), and then let each member
of a star choose again, as a sweep of Louvain does. backends/interface/merging.py has the rules.

A graph in components makes one tree too, by faint edges between them or by joining their roots.
"""

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..backends.interface.merging import Merges
from ..neighbours.links import Links
from ..sparse.graphs import undirected

FAINT = 1e-18  # A link of median length weighs far less than any edge, so components are whole first.
RANGE = 1e8  # each way from it, which keeps linkages within float32
TICKS = 2.0**60  # masses are summed in whole parts of their total, which gives the same bits in any order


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


def faint_edges(backend: Backend, links: Links, size: int) -> Graph:
    """The float32 graph of `size` nodes that has an edge for each link.

    Weights fall as the fourth power of the length. So the nearest components are joined first where gaps
    differ, and where they are alike, as among a scan's lines, the normalised cut decides.
    """
    xp, squared = backend.xp, links.squared.astype(float) + np.finfo(float).tiny
    nearness = xp.clip(xp.sort(squared)[len(squared) // 2] / squared, RANGE**-0.5, RANGE**0.5)
    faint = (FAINT * nearness * nearness).astype(np.float32)
    return undirected(backend, links.ours, links.theirs, faint, size)


def join_roots(backend: Backend, merges: Merges) -> None:
    """Without geometry no component is nearest, so the others join the largest, the smallest first."""
    xp = backend.xp
    roots = xp.flatnonzero(merges.parent == xp.arange(len(merges.parent), dtype=np.int32))
    if len(roots) > 1:
        roots = roots[xp.argsort(-merges.size[roots], kind="stable")]
        merges.parent[roots] = roots[:1].astype(np.int32)
        mass = merges.mass[roots].astype(float)
        tick = mass.sum() / TICKS
        left = xp.cumsum((mass[:0:-1] / tick).astype(np.int64))[::-1] * tick  # joined so far, with each
        merges.other_mass[roots[1:]] = (mass[:1] + xp.maximum(left - mass[1:], 0)).astype(np.float32)
        merges.mass[roots[:1]] = (mass[:1] + left[:1]).astype(np.float32)
