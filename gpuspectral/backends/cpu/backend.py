"""The CPU backend, put together from its groups of operations."""

from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse

from ..host_memory import free_host_bytes
from ..interface import Array, Backend, Graph
from .borders import CpuBorders
from .centres import CpuCentres
from .merging import CpuMerging
from .multigrid import CpuMultigrid
from .points import CpuPoints
from .rows import as_matrix
from .search import CpuSearch
from .surfaces import CpuSurfaces
from .weights import CpuWeights


class CpuBackend(
    CpuPoints,
    CpuSurfaces,
    CpuWeights,
    CpuMerging,
    CpuBorders,
    CpuMultigrid,
    CpuCentres,
    CpuSearch,
    Backend,  # for its defaults
):
    xp: Any = np
    device = "cpu"
    bytes_per_entry, bytes_per_value, bytes_per_leaf = 20, 28, 150

    @property
    def ndimage(self) -> Any:
        return import_module("scipy.ndimage")

    @property
    def hardware(self) -> str:
        return f"NumPy, {self.threads} thread{'s' * (self.threads > 1)}"

    def from_host(self, array: np.ndarray) -> Array:
        return np.asarray(array, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def free_bytes(self) -> int:
        return free_host_bytes()

    def to_sparse(self, graph: Graph) -> Any:
        return scipy.sparse.csr_matrix(as_matrix(graph))
