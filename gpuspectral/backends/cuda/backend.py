"""The CUDA backend, put together from its groups of operations."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import Any

import cupy
import cupyx
import cupyx.scipy.sparse
import numpy as np
from joblib import cpu_count

from ..cpu.blas import blas_threads, serial_blas
from ..host_memory import free_host_bytes
from ..interface import Array, Graph, Stage
from .blocks import CudaBlocks
from .card import card, using
from .centres import CudaCentres
from .graphs import CudaGraphs
from .launch import compile_ahead
from .merging import CudaMerging
from .multigrid import CudaMultigrid
from .points import CudaPoints
from .search import CudaSearch
from .surfaces import CudaSurfaces
from .transfers import upload
from .weights import CudaWeights

WIDE = 64  # from this many columns the device waits on the host's Rayleigh–Ritz step, so BLAS gets threads
HOST_THREADS = 8  # for BLAS


class CudaBackend(
    CudaPoints,
    CudaWeights,
    CudaGraphs,
    CudaMerging,
    CudaBlocks,
    CudaMultigrid,
    CudaCentres,
    CudaSurfaces,
    CudaSearch,
):
    xp: Any = cupy
    bytes_per_entry, bytes_per_value, bytes_per_leaf = 14, 12, 70

    def __init__(self, index: int) -> None:
        self.index, self.device, self.hardware = index, f"cuda:{index}", card(index).name

    @property
    def ndimage(self) -> Any:
        return import_module("cupyx.scipy.ndimage")

    @contextmanager
    def active(self) -> Iterator[None]:
        with using(self.index), cupyx.errstate(linalg="raise"), serial_blas():
            try:
                yield
            except BaseException:
                cupy.get_default_memory_pool().free_all_blocks()
                raise

    def prepare(self, *stages: Stage) -> None:
        for stage in stages:
            compile_ahead(self.index, stage)

    def solving(self, width: int) -> AbstractContextManager[None]:
        return blas_threads(max(1, min(cpu_count() // 2, HOST_THREADS))) if width >= WIDE else nullcontext()

    def from_host(self, array: np.ndarray) -> Array:
        return upload(array)

    def to_host(self, array: Array) -> np.ndarray:
        return cupy.asnumpy(array)

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        pool = cupy.get_default_memory_pool()
        # Where memory is the host's, CUDA counts the cached files in it as used.
        shared = card(self.index).shares_host_memory
        free = (free_host_bytes() if shared else cupy.cuda.runtime.memGetInfo()[0]) + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    def has_room(self, size: int) -> bool:
        """RMM's and PyTorch's pools hold free space that CUDA counts as used, so the allocator is asked."""
        if size <= cupy.get_default_memory_pool().free_bytes() or size <= self.free_bytes():
            return True
        try:
            cupy.empty(size, np.uint8)
        except (MemoryError, RuntimeError):  # PyTorch's allocator raises RuntimeError
            return False
        return True

    def to_sparse(self, graph: Graph) -> Any:
        if graph.entries >= 2**31:
            raise ValueError(f"a cupyx sparse matrix holds under 2³¹ entries, got {graph.entries:,}")
        parts = graph.weights, graph.indices, graph.indptr.astype(np.int32)
        return cupyx.scipy.sparse.csr_matrix(parts, shape=(graph.size, graph.size))
