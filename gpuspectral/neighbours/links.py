"""Finding short links between the graph's components, though no node has a neighbour outside its own.

Thinning every component makes the same number of neighbours reach farther, so a few rounds of the ordinary
search, each on a quarter of the points of the last, find the links at every scale in near-linear time.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Groups
from ..points.order import inverse
from ..sparse.graphs import Components, undirected
from .spaces import Space

THINNING = 4  # doubles the reach on a surface, and all later rounds together cost a third of the first
LINKS = 16  # neighbours searched in each round; about as many as the graph of a shape has
EXACT_SIZE = 20_000  # up to here the first round is not thinned, as a whole search takes only a moment


class Links(NamedTuple):
    """The closest nodes found for each of some pairs of components. Together they connect the graph."""

    ours: Array  # int32
    theirs: Array
    squared: Array


def links_between(backend: Backend, space: Space, components: Components) -> Links:
    """The links that connect two or more components."""
    xp, found = backend.xp, []
    groups = backend.group(*components)
    stride = 1 if space.size <= EXACT_SIZE else THINNING
    while True:
        places, left = _places(backend, groups), space.size + 1
        while left > groups.count:
            # Every stride-th member of each group, starting with its first; they stay in spatial order.
            nodes = xp.flatnonzero(places % min(stride, space.size) == 0).astype(np.int32)
            found.append(_crossing(backend, space, nodes, groups.labels))
            left, stride = len(nodes), stride * THINNING
        # Join only after the thinnest round, since a dense group sees no other until it is thinned enough.
        found = [_shortest(backend, Links(*map(xp.concatenate, zip(*found, strict=True))), components)]
        ours, theirs = (backend.take_rows(components.labels, nodes) for nodes in found[0][:2])
        between = undirected(backend, ours, theirs, xp.ones(len(ours), np.float32), components.number)
        joined, count = backend.components(between)
        if count == 1:
            return found[0]
        groups = backend.group(backend.take_rows(joined, components.labels), count)


def _places(backend: Backend, groups: Groups) -> Array:
    """Each node's place among the members of its group."""
    return inverse(backend, groups.members) - backend.take_rows(groups.starts.astype(np.int32), groups.labels)


def _crossing(backend: Backend, space: Space, nodes: Array, labels: Array) -> Links:
    """Search among these nodes alone, and return the links between neighbours with different labels."""
    width, take = min(LINKS, len(nodes) - 1), backend.take_rows
    others, squared = space.subset(nodes).neighbours(width)[0]
    labels = take(labels, nodes)
    entries = backend.xp.flatnonzero(take(labels, others.ravel()).reshape(-1, width) != labels[:, None])
    return Links(nodes[entries // width], take(nodes, others.ravel()[entries]), squared.ravel()[entries])


def _shortest(backend: Backend, links: Links, components: Components) -> Links:
    """The shortest link for each pair of components; of equal ones, the first."""
    xp = backend.xp
    ours, theirs = (backend.take_rows(components.labels, nodes).astype(np.int64) for nodes in links[:2])
    keys = xp.minimum(ours, theirs) << 32 | xp.maximum(ours, theirs)
    order = xp.argsort(links.squared, kind="stable")
    order = order[xp.argsort(keys[order], kind="stable")]
    keys = keys[order]
    heads = order[xp.concatenate([xp.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1]])]
    return Links(*(part[heads] for part in links))
