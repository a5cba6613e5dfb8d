"""Array expressions that the steps share, written so that NumPy and CuPy both run them quickly."""

import numpy as np

from ..backends.interface import Array, Backend, Graph

LOW_HALF = 2**32 - 1


def dot(a: Array, b: Array) -> Array:
    """Along the last axis, of length 3. Both libraries reduce such short rows slowly."""
    terms = a * b
    return terms[..., 0] + terms[..., 1] + terms[..., 2]


def unit(backend: Backend, vectors: Array) -> Array:
    """A vector of zeros stays so."""
    return vectors / backend.xp.sqrt(dot(vectors, vectors) + np.float32(1e-30))[..., None]


def where(backend: Backend, mask: Array) -> Array:
    """The int32 positions of the true items. On a GPU this waits."""
    return backend.xp.flatnonzero(mask).astype(np.int32)


def quantile(backend: Backend, values: Array, share: float) -> Array:
    """One of the values, or of each column, left on the device."""
    return backend.xp.sort(values, axis=0)[int(share * (len(values) - 1))]


def plan(backend: Backend, points: Array) -> Array:
    """The points seen from above."""
    return backend.xp.ascontiguousarray(points[:, :2])


def by_cell(backend: Backend, points: Array, width: float) -> tuple[Array, Array]:
    """The int32 order of the points by square cells on the map, and those cells' sorted Morton keys."""
    keys = backend.to_voxels(points, np.zeros(3), np.diag([1 / width, 1 / width, 0])).keys
    order = backend.xp.argsort(keys, kind="stable").astype(np.int32)
    return order, backend.take_rows(keys, order)


def run_numbers(backend: Backend, keys: Array) -> tuple[Array, Array]:
    """For sorted keys: the int32 number of each one's run of equal keys, and where each run starts."""
    xp = backend.xp
    heads = xp.concatenate([xp.ones(1, bool), keys[1:] != keys[:-1]])
    return xp.cumsum(heads).astype(np.int32) - 1, xp.flatnonzero(heads)


def least_of_groups(backend: Backend, labels: Array, count: int, values: Array) -> Array:
    """The int32 position of each group's least float32 value, the first of equals; −1 if it has none."""
    xp = backend.xp
    bits = xp.ascontiguousarray(values).view(np.int32)
    ordered = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64)  # sorts as the floats do
    least = xp.full(count, np.iinfo(np.int64).max)
    xp.minimum.at(least, labels, ordered << 32 | xp.arange(len(values)))
    return (least & LOW_HALF).astype(np.int32)


def connected(backend: Backend, first: Array, second: Array, size: int) -> tuple[Array, int]:
    """The components of `size` nodes that are joined in these int32 pairs."""
    xp = backend.xp
    rows, columns = xp.concatenate([first, second]), xp.concatenate([second, first])
    pairs: Graph = backend.assemble(rows, columns, xp.ones(len(rows), np.float32), size)
    return backend.components(pairs)
