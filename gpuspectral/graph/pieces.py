"""What to do with more connected components than clusters."""

from functools import cached_property

import numpy as np
import scipy.sparse

from ..backends.interface import Backend
from ..neighbours.links import single_linkage, spanning_tree
from ..report import Report
from ..sparse.pieces import Pieces
from .network import Network


class Joiner:
    """Joins the nearest pieces. A graph with no geometry has no nearest, so its smallest join its largest."""

    def __init__(self, backend: Backend, network: Network) -> None:
        assert network.pieces is not None
        self.backend, self.network, self.pieces = backend, network, network.pieces

    def lengths(self) -> np.ndarray:
        """Of the links that would join everything."""
        return self._tree.data

    def joined(self, count: int, report: Report | None = None) -> Pieces:
        if self.pieces.number == count:
            return self.pieces
        if report is not None:
            how = (
                "the smallest joined the largest" if self.network.space is None else "the nearest were joined"
            )
            report.repairs.append(f"the graph had {self.pieces.number:,} separate pieces, so {how}")
        group_of_piece = self.backend.from_host(single_linkage(self._tree, count))
        return Pieces(self.backend.take_rows(group_of_piece, self.pieces.labels), count)

    @cached_property
    def _tree(self) -> scipy.sparse.coo_array:
        backend, network, number = self.backend, self.network, self.pieces.number
        if network.links is not None:
            return network.links
        if network.space is not None:
            return spanning_tree(backend, network.space, self.pieces)
        sizes = backend.to_host(backend.xp.bincount(self.pieces.labels, network.counts)).astype(float)
        largest = int(sizes.argmax())
        others = np.delete(np.arange(number), largest)
        return scipy.sparse.coo_array(
            (sizes[others], (others, np.full_like(others, largest))), (number, number)
        )
