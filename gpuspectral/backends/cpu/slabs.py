"""Slabs: a sparse matrix cut into slices of rows, so that threads can share its product with a block."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..interface import Array, Graph
from .threads import Threads, rows_of, slices_of

Slabs = list[tuple[slice, csr_array]]


def as_matrix(graph: Graph, columns: int | None = None) -> csr_array:
    """The graph as a SciPy matrix, without a copy: given a 64-bit indptr, SciPy would widen the indices."""
    indptr = graph.indptr.astype(np.int32, copy=False) if graph.entries < 2**31 else graph.indptr
    shape = (graph.size, graph.size if columns is None else columns)
    return csr_array((graph.weights, graph.indices, indptr), shape)


def slab(graph: Graph, rows: slice, columns: int) -> csr_array:
    """A read-only view of some rows. It is filled in by hand, as SciPy's constructor would copy them."""
    part = rows_of(graph, rows)
    matrix = csr_array((rows.stop - rows.start, columns), dtype=graph.weights.dtype)
    matrix.indptr = part.indptr.astype(np.int32) if part.entries < 2**31 else part.indptr
    matrix.indices, matrix.data = part.indices, part.weights
    return matrix


def slabs_of(graph: Graph, columns: int) -> Slabs:
    return [(rows, slab(graph, rows, columns)) for rows in slices_of(graph)]


def product(
    threads: Threads, slabs: Slabs, block: Array, out: Array | None = None, finish: Callable | None = None
) -> Array:
    """The matrix times a block. finish(rows, slice) changes each slice while it is still in the cache."""
    size = slabs[-1][0].stop if slabs else 0
    result = np.empty((size, *block.shape[1:]), block.dtype) if out is None else out

    def work(item: tuple[slice, csr_array]) -> None:
        rows, matrix = item
        result[rows] = finish(rows, matrix @ block) if finish else matrix @ block

    threads.map(work, slabs)
    return result


def scaled(factors: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Each row times its factor. Broadcasting along rows this short is several times slower."""
    return blocks * np.repeat(factors, blocks.shape[-1]).reshape(blocks.shape[-2:])
