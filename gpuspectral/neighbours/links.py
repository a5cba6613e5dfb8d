"""Finding what lies near a piece of the graph, whose own neighbours are all inside it.

Thinning every piece makes the same number of neighbours reach farther, so a few rounds of the ordinary
search, each on a quarter of the points of the last, find the links at every scale in near-linear time.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Groups
from ..sparse.pieces import Pieces
from .spaces import Space

THINNING = 4  # doubles the reach on a surface, and all later rounds together cost a third of the first
LINKS = 16  # neighbours searched in each round; about as many as the graph of a shape has
EXACT_SIZE = 20_000  # up to here the first round is not thinned, as a whole search takes only a moment


class Links(NamedTuple):
    """The closest nodes found for each of some pairs of pieces. Together they connect all the pieces."""

    ours: Array  # int32
    theirs: Array
    squared: Array


def links_between(backend: Backend, space: Space, pieces: Pieces) -> Links:
    """For two pieces or more."""
    xp, found = backend.xp, []
    groups, stride = backend.group(*pieces), 1 if space.size <= EXACT_SIZE else THINNING
    while True:
        nodes = _thinned(backend, groups, stride)
        neighbours, _ = space.subset(nodes).neighbours(min(LINKS, len(nodes) - 1))
        labels = backend.take_rows(groups.labels, nodes)
        rows, slots = xp.nonzero(labels[neighbours.indices] != labels[:, None])
        crossing = Links(nodes[rows], nodes[neighbours.indices[rows, slots]], neighbours.squared[rows, slots])
        found.append(_shortest(backend, crossing, pieces))
        stride *= THINNING
        if len(nodes) > groups.count:
            continue
        # Only now has every group looked outward; a dense one finds its close neighbours last.
        links = _shortest(backend, Links(*map(xp.concatenate, zip(*found, strict=True))), pieces)
        ends = pieces.labels[links.ours], pieces.labels[links.theirs]
        ones = xp.ones(2 * len(links.ours), np.float32)
        between = backend.assemble(xp.concatenate(ends), xp.concatenate(ends[::-1]), ones, pieces.number)
        joined, count = backend.components(between)
        if count == 1:
            return links
        groups = backend.group(backend.take_rows(joined, pieces.labels), count)


def _thinned(backend: Backend, groups: Groups, stride: int) -> Array:
    """Every stride-th member of each group, starting with its first; ascending, so still in spatial order."""
    xp, members = backend.xp, groups.members
    first = backend.take_rows(groups.starts, backend.take_rows(groups.labels, members))
    return xp.sort(members[(xp.arange(len(members)) - first) % stride == 0])


def _shortest(backend: Backend, links: Links, pieces: Pieces) -> Links:
    """One for each pair of pieces."""
    xp = backend.xp
    ours, theirs = (pieces.labels[nodes].astype(np.int64) for nodes in links[:2])
    keys = xp.minimum(ours, theirs) << 32 | xp.maximum(ours, theirs)
    order = xp.argsort(links.squared, kind="stable")
    order = order[xp.argsort(keys[order], kind="stable")]
    heads = order[xp.concatenate([xp.ones(min(len(keys), 1), bool), keys[order[1:]] != keys[order[:-1]]])]
    return Links(*(part[heads] for part in links))
