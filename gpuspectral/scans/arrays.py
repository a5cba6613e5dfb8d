"""Array expressions that the steps share, written so that NumPy and CuPy both run them quickly."""

import numpy as np

from ..backends.interface import Array, Backend, Groups

TINY = np.float32(1e-30)  # keeps a divisor from being 0


def dot(a: Array, b: Array) -> Array:
    """Along the last axis, of length 3. Both libraries reduce such short rows slowly."""
    terms = a * b
    return terms[..., 0] + terms[..., 1] + terms[..., 2]


def unit(backend: Backend, vectors: Array) -> Array:
    """A vector of zeros stays so."""
    return vectors / backend.xp.sqrt(dot(vectors, vectors) + TINY)[..., None]


def where(backend: Backend, mask: Array) -> Array:
    """The int32 positions of the true items. On a GPU this waits."""
    return backend.xp.flatnonzero(mask).astype(np.int32)


def group_keys(backend: Backend, keys: Array) -> Groups:
    """The groups of equal uint64 keys, by rising key. A group's members are in any order."""
    xp, order = backend.xp, backend.xp.argsort(keys).astype(np.int32)
    keys, heads, labels = backend.take_rows(keys, order), xp.ones(len(keys) + 1, bool), xp.empty_like(order)
    heads[1:-1] = keys[1:] != keys[:-1]
    labels[order] = xp.cumsum(heads[:-1], dtype=np.int32) - 1
    return Groups(labels, order, xp.flatnonzero(heads))


def quantile(backend: Backend, values: Array, share: float) -> Array:
    """One of the values, or of each column, left on the device."""
    return backend.xp.sort(values, axis=0)[int(share * (len(values) - 1))]


def median(backend: Backend, values: Array, mask: Array) -> Array:
    """Of the float32 values under the mask, or infinity if there are none. Nothing waits for it."""
    xp = backend.xp
    ordered = xp.sort(xp.where(mask, values, np.float32(np.inf)).ravel())
    return ordered[xp.searchsorted(ordered, xp.full(1, np.inf, np.float32)) // 2][0]


def nearest_among(backend: Backend, points: Array, among: Array, nodes: Array) -> tuple[Array, Array]:
    """For each of these nodes, the nearest of those `among`, and its squared distance."""
    found = backend.tree_neighbours(backend.take_rows(points, among), 1, backend.take_rows(points, nodes))
    return among[found.indices[:, 0]], found.squared[:, 0]
