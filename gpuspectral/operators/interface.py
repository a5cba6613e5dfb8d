"""The graph as the pipeline sees it, wherever it is held.

Labels and eigenvectors stay with the operator: the pipeline only passes them back to it. What it reads are
scalars, and arrays on the host with an item for each cluster.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..eigen.pencil import Spectrum
from ..report import Report
from ..settings import Settings
from ..tree.levels import Evidence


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


class Operator(Protocol):
    @property
    def size(self) -> int:
        """The number of nodes."""

    @property
    def of_shapes(self) -> bool:
        """Whether its clusters are parted by gaps."""

    @property
    def is_network(self) -> bool:
        """Whether the caller gave its weights."""

    def evidence(self, report: Report) -> Evidence: ...

    def cut_tree(self, k: int, report: Report) -> Any:
        """The labels of a level of the cluster tree, with refined borders."""

    def refined(self, labels: Any, k: int, report: Report) -> Any: ...

    def totals(self, labels: Any, k: int) -> np.ndarray:
        """(2, k): the weight that leaves each cluster, and its volume."""

    def has_small_piece(self, k: int) -> bool:
        """Whether a connected component is too small to be sure of being one of k clusters."""

    def pieces_are_clusters(self, k: int) -> bool:
        """Whether there are k components, none of them small."""

    def piece_labels(self) -> Any: ...

    def strays(self, k: int, report: Report) -> int:
        """How many nodes `solve` would set aside at k clusters."""

    def solve(self, count: int, strays_at: int | None, settings: Settings, report: Report) -> Eigenvectors:
        """The smallest eigenpairs of the whole graph, or of what is left without a level's strays."""

    def is_localised(self, vectors: Eigenvectors, k: int) -> bool:
        """Whether one of the first k lives on a group that is small for k clusters."""

    def assign(self, vectors: Eigenvectors, k: int, settings: Settings, report: Report) -> Labelling:
        """k labels by k-means, or by the method that the settings name."""
