"""Finding what lies near a group of points whose own neighbours are all inside it.

Thinning every group makes the same number of neighbours reach farther, so a few rounds of the ordinary
search, each on a quarter of the points of the last, find the links at every scale in near-linear time.
"""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from ..backends.interface import Array, Backend, Groups
from ..sparse.pieces import Pieces
from .spaces import Space

THINNING = 4  # doubles the reach on a surface, and all later rounds together cost a third of the first
LINKS = 16  # neighbours searched in each round; about as many as the graph of a shape has
EXACT_SIZE = 20_000  # up to here the first round is not thinned, as a whole search takes only a moment


def thinned(backend: Backend, groups: Groups, stride: int) -> Array:
    """Every stride-th member of each group, starting with its first; ascending, so still in spatial order."""
    xp, members = backend.xp, groups.members
    rank = xp.arange(len(members)) - backend.take_rows(
        groups.starts, backend.take_rows(groups.labels, members)
    )
    return xp.sort(members[rank % stride == 0])


def spanning_tree(backend: Backend, space: Space, pieces: Pieces) -> scipy.sparse.coo_array:
    """The shortest links that join all the pieces, with their lengths, on the host."""
    shape, found = (pieces.number, pieces.number), []
    if pieces.number == 1:
        return scipy.sparse.coo_array(shape)
    groups, stride = backend.group(*pieces), 1 if space.size <= EXACT_SIZE else THINNING
    while True:
        nodes = thinned(backend, groups, stride)
        found.append(_shortest_links(backend, space.subset(nodes), backend.take_rows(pieces.labels, nodes)))
        stride *= THINNING
        if len(nodes) > groups.count:
            continue
        # Only now has every group looked outward; a dense one finds its close neighbours last.
        keys, lengths = _least_by_key(np, *map(np.concatenate, zip(*found, strict=True)))
        links = scipy.sparse.csr_array((lengths, (keys >> 32, keys & 0xFFFFFFFF)), shape)
        count, joined = connected_components(links, directed=False)
        if count == 1:
            return minimum_spanning_tree(links).tocoo()
        groups = backend.group(backend.take_rows(backend.from_host(joined), pieces.labels), count)


def single_linkage(tree: scipy.sparse.coo_array, count: int) -> np.ndarray:
    """For each piece, which of `count` groups it is in once the longest links are cut."""
    kept = np.argsort(tree.data, kind="stable")[: tree.shape[0] - count]
    forest = scipy.sparse.csr_array((np.ones(len(kept)), (tree.row[kept], tree.col[kept])), tree.shape)
    return connected_components(forest, directed=False)[1]


def _shortest_links(backend: Backend, space: Space, labels: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of labels that some neighbours have, as a key, and the least distance between them."""
    xp, (neighbours, _) = backend.xp, space.neighbours(min(LINKS, space.size - 1))
    rows, slots = xp.nonzero(labels[neighbours.indices] != labels[:, None])
    ours, theirs = labels[rows].astype(np.int64), labels[neighbours.indices[rows, slots]].astype(np.int64)
    keys = xp.minimum(ours, theirs) << 32 | xp.maximum(ours, theirs)
    keys, squared = map(backend.to_host, _least_by_key(xp, keys, neighbours.squared[rows, slots]))
    return keys, np.maximum(np.sqrt(squared, dtype=float), np.finfo(float).tiny)  # 0 would mean no link


def _least_by_key(xp: Array, keys: Array, values: Array) -> tuple[Array, Array]:
    order = xp.argsort(values, kind="stable")
    order = order[xp.argsort(keys[order], kind="stable")]
    heads = order[xp.concatenate([xp.ones(min(len(keys), 1), bool), keys[order[1:]] != keys[order[:-1]]])]
    return keys[heads], values[heads]
