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
from ..settings import Settings
from ..sparse.scores import modularity, normalised_cut
from ..tree.evidence import Evidence
from ..tree.order import MOST_OUTLIERS, SMALL_AMONG_FEATURES, Sizes

# Past this ratio of two clusters' volumes, k-means gives the small one the large one's outskirts.
UNEVEN = 4.0
# Rows within this mean squared distance of their centres are as good as the clusters' indicators.
TIGHT = 0.05
# Along a shape the rows of right clusters are often spread too. So there it is a reason for doubt only up to
# this many nodes, whose tree takes a moment.
QUICK = 1 << 14
CHANCE_GAPS = 3  # In a shape the tree can cut this many times less than is right, by following chance gaps.


@dataclass(frozen=True)
class Eigenvectors:
    spectrum: Spectrum  # with a row for every node; one that was set aside has its nearest neighbour's
    set_aside: int = 0  # how many nodes were outliers
    component_count: int = 1  # the connected components of the graph that was solved

    def serve(self, count: int) -> bool:
        return self.spectrum.converged and len(self.spectrum.values) >= count

    def tell_clusters_apart(self, k: int) -> bool:
        """With k components or more they are only the components' indicators, in no useful order."""
        return self.component_count < k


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

    @property
    def has_floor(self) -> bool:
        """Whether a neighbour across a gap keeps an edge, of the least weight."""
        return self.kernel is not None and self.kernel.weights == "self_tuning"

    def has_small_component(self, k: int) -> bool:
        """Whether a connected component is too small to be sure of being one of k clusters."""
        return self.smallest_component < self.sizes.small_below(k)

    def components_are_clusters(self, k: int) -> bool:
        least = self.sizes.small_below(k, SMALL_AMONG_FEATURES)
        return self.component_count == k and self.smallest_component >= least

    def outliers(self, k: int, report: Report) -> int:
        """How many nodes `solve` should set aside at k clusters."""
        with report.stage("tree"):
            count = self.outlier_count(k)
        return count if count <= min(MOST_OUTLIERS * self.size, self.size - 2 * k) else 0

    def is_localised(self, vectors: Eigenvectors, k: int) -> bool:
        """Whether one of the first k lives on a group that is small for k clusters."""
        return self.most_leverage(vectors, k) * self.sizes.small_below(k) > 1

    def in_doubt(self, found: Labelling, k: int) -> bool:
        """Whether k-means may have failed. It favours even clusters, and no eigenvector sees a lone point."""
        blurred = found.spread > TIGHT and not (self.of_shapes and self.size > QUICK)
        return blurred or found.unevenness > UNEVEN or self.sizes.small_below(k) < 1

    def better(self, of_vectors: Any, of_tree: Any, k: int) -> Any:
        """By the objective of the tree's linkage. Only the tree knows which small groups are clusters."""
        theirs, ours = self.totals(of_vectors, k), self.totals(of_tree, k)
        if min(theirs[1].min(), ours[1].min()) < ours[1].mean() / UNEVEN:
            return of_tree
        if self.of_shapes:
            return of_tree if CHANCE_GAPS * normalised_cut(*ours) < normalised_cut(*theirs) else of_vectors
        return of_tree if modularity(*ours) > modularity(*theirs) else of_vectors

    def connected(self, labels: Any, k: int) -> Any:
        """The labels, changed if need be so that each of a network's communities is connected."""
        return labels

    @property
    def has_dangling_nodes(self) -> bool:
        """Whether it is a network with hubs and leaves, whose plain eigenvectors live on its outskirts."""
        return False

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
    def component_count(self) -> int: ...

    @property
    @abstractmethod
    def smallest_component(self) -> float:
        """The points of the smallest component, or of a smaller group across a gap, lone outliers apart."""

    @abstractmethod
    def component_labels(self) -> Any: ...

    @abstractmethod
    def evidence(self, report: Report, apart: bool) -> Evidence:
        """With `apart`, for the levels in which separate groups and a network's components come first."""

    @abstractmethod
    def cut_tree(self, k: int, report: Report, apart: bool = False) -> Any:
        """The labels of a level of the cluster tree, with refined borders."""

    @abstractmethod
    def refined(self, labels: Any, k: int, report: Report) -> Any: ...

    @abstractmethod
    def with_min_size(self, found: Labelling, k: int) -> Labelling:
        """The labelling, changed if need be so that every cluster has the caller's `min_cluster_size`."""

    @abstractmethod
    def totals(self, labels: Any, k: int) -> np.ndarray:
        """(2, k): the weight that leaves each cluster, and its volume."""

    @abstractmethod
    def outlier_count(self, k: int) -> int:
        """The nodes in small, loosely linked groups that the tree gives no cluster at this level."""

    @abstractmethod
    def solve(self, count: int, outliers_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        """The smallest eigenpairs of the whole graph, or of what is left without a level's outliers."""

    @abstractmethod
    def most_leverage(self, vectors: Eigenvectors, k: int) -> float:
        """Of any point on the first k. It is one over the size of the smallest group that they indicate."""

    @abstractmethod
    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        """k labels by k-means, or by the method that the settings name."""
