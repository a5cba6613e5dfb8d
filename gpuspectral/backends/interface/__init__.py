"""What an algorithm may ask of a device.

An operation is here only where the two devices need different code; plain arithmetic goes through `xp`.
Every operation gives the same bits each time it is called with the same arguments on the same device.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol

import numpy as np

from .blocks import BlockOperations
from .centres import CentreOperations
from .graphs import GraphOperations
from .merging import MergingOperations
from .multigrid import MultigridOperations
from .points import PointOperations
from .search import Approve, SearchOperations
from .surfaces import SurfaceOperations
from .types import Array, Flag, Graph, Groups, Level, Neighbours, SparseRows
from .weights import WeightOperations

__all__ = ["Approve", "Array", "Backend", "Flag", "Graph", "Groups", "Level", "Neighbours", "SparseRows"]


Stage = Literal["graph", "eigenvectors", "centres", "tree", "scans"]


class Backend(
    PointOperations,
    SearchOperations,
    WeightOperations,
    GraphOperations,
    MergingOperations,
    BlockOperations,
    MultigridOperations,
    CentreOperations,
    SurfaceOperations,
    Protocol,
):
    xp: Any  # numpy or cupy
    device: str  # "cpu" or "cuda:N"
    # Lower bounds on a fit's memory, so that no fit is refused that would have run.
    bytes_per_entry: int  # of the graph: an index and a weight, and the neighbour lists or coarser graphs
    bytes_per_value: int  # of an eigenvector: the solver's blocks
    bytes_per_leaf: int  # of the cluster tree: its record, and the first round of merging

    @property
    def ndimage(self) -> Any:
        """scipy.ndimage or cupyx.scipy.ndimage, which is imported when it is first needed."""

    @property
    def hardware(self) -> str:
        """The device's name, for people."""

    def active(self) -> AbstractContextManager[None]:
        """The context to work in: it selects the device and its threads, and frees memory after a failure."""

    def prepare(self, *stages: Stage) -> None:
        """Announce the stages to come, so that CUDA can start to compile their kernels in the background."""
        return

    def solving(self, width: int) -> AbstractContextManager[None]:
        """The context for an eigensolver with blocks this wide, whose small matrices are on the host."""
        return nullcontext()

    def from_host(self, array: np.ndarray) -> Array:
        """Copy to the device. Here and in `to_host`, an array that is there already is given back."""

    def to_host(self, array: Array) -> np.ndarray:
        """Copy to NumPy. On CUDA this waits for the device, so it is for small things, and used sparingly."""

    def synchronize(self) -> None:
        return

    def free_bytes(self) -> int:
        """The bytes free under every cap on this process. Other libraries' pools may count as used."""

    def has_room(self, size: int) -> bool:
        """Whether this many more bytes can be had; ask before refusing work."""
        return size <= self.free_bytes()

    def to_sparse(self, graph: Graph) -> Any:
        """A square graph as a CSR matrix of SciPy or cupyx."""
