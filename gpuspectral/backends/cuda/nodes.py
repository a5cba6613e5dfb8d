"""From standardised rows to nodes on CUDA, with one wait."""

from collections.abc import Callable

import cupy
import numpy as np

from ..interface import Array
from ..interface.points import CROWD, INNER_SHELL, Nodes, Standardised, first_bits
from .launch import ROW_LANES, kernels

STATUS = 3  # words, as in kernels/nodes.cu
FEW_KEYS = 4096  # up to this many keys are ranked in one launch; a library's sort takes several and a wait


def make_nodes(
    take_rows: Callable[[Array, Array], Array],
    rows: Standardised,
    limit: float,
    collapse: bool,
    spatial: bool,
) -> Nodes | None:
    (n, d), module = rows.points.shape, kernels("nodes", Real=rows.points.dtype)
    zeros = cupy.zeros(STATUS + 3 * n * collapse, np.uint32)
    status = zeros[:STATUS]
    slot_of_copy, table = (zeros[STATUS : STATUS + n], zeros[STATUS + n :]) if collapse else (None, None)
    module.find_copies.over(n, *rows, n, d, limit, table, slot_of_copy, status)

    nodes = _sorted(rows, slot_of_copy, status, spatial=True) if spatial else None
    copies, out_of_range, crowded = status.tolist()
    if out_of_range:
        return None
    if nodes is None and not copies:
        every = cupy.arange(n, dtype=np.int32)
        return Nodes(rows.points, rows.reach, every, every, None, False)
    points, reach, node_of_row, row_of_node = nodes or _sorted(rows, slot_of_copy, status, spatial=False)
    size, counts = n - copies, None
    if copies:
        joined, counts = cupy.zeros(size, np.int32), cupy.empty(size, np.float32)
        module.join_copies.over(copies, row_of_node[size:], copies, table, slot_of_copy, node_of_row, joined)
        module.total_counts.over(size, joined, size, counts)
    points = points[:size] if spatial else take_rows(rows.points, row_of_node[:size])
    return Nodes(points, reach[:size], node_of_row, row_of_node[:size], counts, bool(crowded))


def _sorted(
    rows: Standardised, slot_of_copy: Array | None, status: Array, spatial: bool
) -> tuple[Array, ...]:
    """The first four fields of `Nodes`, with the copies last. Unless `spatial`, the points are left out."""
    (n, d), module = rows.points.shape, kernels("nodes", Real=rows.points.dtype)
    keys, bits = cupy.empty(n, np.uint64), first_bits(d) if spatial else 0
    module.morton_keys.over(n, rows.points, n, d, None, 0, bits, INNER_SHELL, slot_of_copy, keys)
    if n > FEW_KEYS:
        order = cupy.argsort(keys)
    else:
        order = cupy.empty(n, np.int64)
        module.order_keys.over(n * ROW_LANES, keys, n, order)
    points = cupy.empty((n, d), rows.points.dtype) if spatial else None
    nodes = points, cupy.empty(n, np.float32), cupy.empty(n, np.int32), cupy.empty(n, np.int32)
    module.place_nodes.over(n, rows.points, rows.reach, keys, order, n, d, CROWD, *nodes, status)
    return nodes
