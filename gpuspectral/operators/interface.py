"""The graph as the pipeline sees it, wherever it is held.

Labels and eigenvectors stay with the operator: the pipeline only passes them back to it. What it reads are
scalars, and arrays on the host with an item for each cluster.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..eigen.pencil import Spectrum
from ..graph.weights import Kernel
from ..report import Report
from ..settings import FEW_CLUSTERS, Settings
from ..tree.levels import Evidence
from ..tree.order import Sizes

MOST_STRAYS = 0.2  # of the nodes; more are not noise but what the data is made of, such as a scan's lines
# In a cluster of fewer neighbourhoods than this, a point's neighbours outside may outvote those inside.
ROOMY = 3


@dataclass(frozen=True)
class Eigenvectors:
    spectrum: Spectrum  # with a row for every node; one that was set aside has its nearest neighbour's
    set_aside: int = 0  # how many nodes were strays
    pieces: int = 1  # of the graph that was solved
    spread_out: bool = False  # whether it is known that none of them lives on a small group

    def tell_clusters_apart(self, k: int) -> bool:
        """With k pieces or more they are only the pieces' indicators, in no useful order."""
        return self.pieces < k


class Labelling(NamedTuple):
    labels: Any
    centres: Any = None  # number i stands for the label i mod k; None if the graph itself was cut
    spread: float = math.inf  # the mean squared distance of the unit rows from their centres, if known
    unevenness: float = math.inf  # the largest cluster's volume over the smallest's, if known


class Operator(ABC):
    """Each kind of operator measures the graph in its own way. What the measures mean is judged here."""

    @property
    def of_shapes(self) -> bool:
        """Whether its clusters are parted by gaps."""
        return self.kernel is not None and self.kernel.recipe.gaps

    @property
    def is_network(self) -> bool:
        return self.kernel is None

    def by_modularity(self, k: int) -> bool:
        """Whether borders go by modularity: in a network, and among features if no eigenvectors serve."""
        return self.is_network or (not self.of_shapes and k > FEW_CLUSTERS)

    def counts_edges(self, k: int) -> bool:
        """Whether borders go by the count of their edges: in a shape, where no eigenvectors place them."""
        if self.kernel is None or self.kernel.squared_radius is not None or self.size < self.sizes.nodes:
            return False
        return self.of_shapes and FEW_CLUSTERS < k <= self.size / (ROOMY * self.kernel.n_neighbors)

    def has_small_piece(self, k: int) -> bool:
        """Whether a connected component is too small to be sure of being one of k clusters."""
        return self.smallest_piece < self.sizes.small_below(k)

    def suits_regularisation(self, k: int, settings: Settings) -> bool:
        """Whether regularised eigenvectors are known to come sooner than plain ones without strays."""
        return False

    def pieces_are_clusters(self, k: int) -> bool:
        return self.piece_count == k and not self.has_small_piece(k)

    def strays(self, k: int, report: Report) -> int:
        """How many nodes `solve` should set aside at k clusters."""
        with report.stage("tree"):
            count = self.stray_count(k)
        return count if count <= min(MOST_STRAYS * self.size, self.size - 2 * k) else 0

    def is_localised(self, vectors: Eigenvectors, k: int) -> bool:
        """Whether one of the first k lives on a group that is small for k clusters."""
        return self.most_leverage(vectors, k) * self.sizes.small_below(k) > 1

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes."""

    @property
    @abstractmethod
    def sizes(self) -> Sizes: ...

    @property
    @abstractmethod
    def kernel(self) -> Kernel | None:
        """That made the weights, unless the caller gave them."""

    @property
    @abstractmethod
    def piece_count(self) -> int:
        """The number of connected components."""

    @property
    @abstractmethod
    def smallest_piece(self) -> float:
        """The points of the smallest component, or of a smaller group across a gap, strays apart."""

    @abstractmethod
    def piece_labels(self) -> Any: ...

    @abstractmethod
    def evidence(self, report: Report) -> Evidence: ...

    @abstractmethod
    def cut_tree(self, k: int, report: Report) -> Any:
        """The labels of a level of the cluster tree, with refined borders."""

    @abstractmethod
    def refined(self, labels: Any, k: int, report: Report) -> Any: ...

    @abstractmethod
    def totals(self, labels: Any, k: int) -> np.ndarray:
        """(2, k): the weight that leaves each cluster, and its volume."""

    @abstractmethod
    def stray_count(self, k: int) -> int:
        """The nodes in small, loosely tied groups that the tree gives no cluster at this level."""

    @abstractmethod
    def solve(self, count: int, strays_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        """The smallest eigenpairs of the whole graph, or of what is left without a level's strays."""

    @abstractmethod
    def most_leverage(self, vectors: Eigenvectors, k: int) -> float:
        """Of any point on the first k. It is one over the size of the smallest group that they indicate."""

    @abstractmethod
    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        """k labels by k-means, or by the method that the settings name."""
