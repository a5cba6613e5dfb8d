"""The cluster tree as users see it."""

from dataclasses import dataclass

import numpy as np

from ..backends import select
from ..backends.interface import Array, Backend
from .order import Tree

DEEPEST = 1e-12  # a cut under this share of the weight, as between components, is drawn as this
RISE = 1e-3  # in all, added evenly so that no two merges have one height


@dataclass(frozen=True, repr=False, eq=False)
class ClusterTree:
    """Nested levels of clusters, from one cluster to one for each node. It is on the host.

    Row i's node is `node_of_row[i]`, or −1 if the row is noise. Each node but the root joins its `parent` in
    the merge of its `rank`, and there are k clusters when the merges of rank below k are undone.
    """

    parent: np.ndarray
    rank: np.ndarray
    weight: np.ndarray  # that each merge joins
    node_of_row: np.ndarray
    n_clusters: int  # the level that the model has
    names: np.ndarray | None = None  # the model's label for each rank below `n_clusters`, if not the rank

    @classmethod
    def of(cls, backend: Backend, tree: Tree, node_of_row: Array, n_clusters: int) -> "ClusterTree":
        arrays = tree.merges.parent, tree.rank, tree.merges.weight, node_of_row
        parent, rank, weight, nodes = map(backend.to_host, arrays)
        return cls(parent, rank, weight, nodes, n_clusters)

    def labels(self, n_clusters: int) -> np.ndarray:
        """Each row's cluster at a level, and −1 for noise.

        At the model's level these are its labels. Below it, one part of each cluster keeps the label.
        """
        return np.append(self._labels(n_clusters), np.int32(-1))[self.node_of_row]

    def to_linkage(self, n_leaves: int | None = None) -> np.ndarray:
        """A linkage matrix for `scipy.cluster.hierarchy`, whose leaves are the rows. Noise joins last.

        With `n_leaves`, only the top of the tree: leaf i is then cluster i of `labels(n_leaves)`.
        A merge's height is −log₁₀ of the share of the weight that is cut at the level where it is undone.
        """
        count = len(self.rank) if n_leaves is None else n_leaves
        by_rank = np.argsort(self.rank)
        movers, heights = by_rank[1:count][::-1], self._heights(by_rank)[1:count][::-1]
        pairs = np.c_[movers, self.parent[movers]]
        if n_leaves is not None:
            return _linkage(self._labels(count)[pairs], heights)
        # A node's first row stands for it, and its copies join that at the height 0.
        nodes, rows = self.node_of_row, np.flatnonzero(self.node_of_row >= 0)
        first, noise = rows[np.unique(nodes[rows], return_index=True)[1]], np.flatnonzero(nodes < 0)
        copies = np.setdiff1d(rows, first, assume_unique=True)
        of_copies, of_noise = np.c_[copies, first[nodes[copies]]], np.c_[noise, np.full_like(noise, rows[0])]
        heights = np.r_[np.zeros(len(copies)), heights, np.full(len(noise), heights.max(initial=0) + 1)]
        return _linkage(np.r_[of_copies, first[pairs], of_noise], heights)

    def __repr__(self) -> str:
        return f"ClusterTree({len(self.node_of_row):,} rows, cut into {self.n_clusters:,} clusters)"

    def _labels(self, count: int) -> np.ndarray:
        """Each node's label at a level: the rank of the node that leads its cluster, or the name for that."""
        if not (isinstance(count, int | np.integer) and 1 <= count <= len(self.rank)):
            raise ValueError(f"a level has from 1 to {len(self.rank):,} clusters, got {count!r}")
        undone = self.rank < count
        ranks = self.rank[undone][select("cpu", 1).split_forest(self.parent, undone)[0]]
        if self.names is None or count < self.n_clusters:
            return ranks
        return np.r_[self.names, self.n_clusters : count].astype(np.int32)[ranks]

    def _heights(self, by_rank: np.ndarray) -> np.ndarray:
        """Strictly falling with the rank, so that SciPy's cuts by height give the same levels."""
        cut = np.cumsum(self.weight[by_rank], dtype=float)
        return -np.log10(np.maximum(cut / (cut[-1] or 1), DEEPEST)) + np.linspace(2 * RISE, RISE, len(cut))


def _linkage(pairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """From the edges of a spanning tree over the leaves, in order, by union-find."""
    leaves = len(pairs) + 1
    above, sizes, rows = list(range(2 * leaves - 1)), [1] * leaves, []
    for cluster, (left, right) in enumerate(pairs.tolist(), leaves):
        while above[left] != left:
            above[left] = left = above[above[left]]
        while above[right] != right:
            above[right] = right = above[above[right]]
        above[left] = above[right] = cluster
        sizes.append(sizes[left] + sizes[right])
        rows.append((left, right) if left < right else (right, left))
    return np.c_[np.reshape(rows, (-1, 2)), heights, sizes[leaves:]]
