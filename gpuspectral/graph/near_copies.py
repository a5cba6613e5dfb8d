"""Finding near-copies, such as boilerplate or repeated readings, so that each set becomes one weighted node.

Left alone they fill each other's neighbourhoods and take clusters of their own. They differ from a small
separate cluster in one way: some other point has them among its neighbours.
"""

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from ..neighbours.spaces import PointSpace
from ..points.rows import take

NEAR = 1 / 8  # Near-copies are no farther apart than this share of the usual neighbourhood's radius.
EMPTY = 0.1  # The distances up to twice theirs are then this much fewer than theirs, as never among random points.


def copy_radius(squared: np.ndarray) -> float:
    """The squared distance that parts near-copies from neighbours in a sample's lists, or 0 if none does."""
    values, radius = np.sort(squared, axis=None), np.median(squared[:, -1]) * NEAR**2
    while radius > 0 and (within := values.searchsorted(radius)) >= 1 / EMPTY:
        if values.searchsorted(4 * radius) - within <= EMPTY * within:
            return float(radius)
        radius /= 4
    return 0.0


def originals(backend: Backend, space: PointSpace, neighbours: Neighbours, radius: float) -> Array | None:
    """Which nodes are left when only the first of each set of near-copies is kept, or None if all are.

    Sets with more members than there would be clusters to hold them are the clusters themselves, and stay.
    """
    xp, take_rows, (size, k) = backend.xp, backend.take_rows, neighbours.indices.shape
    close = (neighbours.squared < radius).astype(np.float32)
    sets = backend.group(*backend.components(backend.symmetrise(neighbours.indices, close, False)))
    listed = take_rows(sets.labels, neighbours.indices.ravel()).reshape(size, k)
    seen = xp.bincount(
        xp.where(listed != sets.labels[:, None], listed + 1, 0).ravel(), minlength=sets.count + 1
    )
    firsts = sets.members[sets.starts[:-1]]
    copied = (seen[1:] > 0) & (xp.diff(sets.starts) > 1)
    if not backend.count(copied):
        return None
    # A chain of close points can stretch far, so each member must itself be close to a first one.
    members = xp.flatnonzero(copied[sets.labels]).astype(np.int32)
    nearest = space.subset(firsts[copied]).query(take(backend, space.points, members), 1)
    kept = xp.ones(size, bool)
    kept[members] = nearest.squared[:, 0] >= radius
    kept[firsts] = True
    left = backend.count(kept)
    return kept if left < size and left >= 2 * (size / left) ** 2 else None
