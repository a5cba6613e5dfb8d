"""Making one tree of a graph that is in components."""

import numpy as np

from ..backends.interface import Backend, Graph
from ..backends.interface.merging import Merges
from ..neighbours.links import Links
from ..sparse.graphs import undirected

FAINT = 1e-18  # A link of median length weighs far less than any edge, so components are whole first.
RANGE = 1e8  # each way from it, which keeps linkages within float32
TICKS = 2.0**60  # masses are summed in whole parts of their total, which gives the same bits in any order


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
