"""Finding near-copies, such as boilerplate or repeated readings, so that each set becomes one node.

Left alone they fill each other's neighbourhoods and take clusters of their own. They differ from a small
separate cluster in one way: some other point has them among its neighbours. A set then counts as one point,
so that adding near-copies to a data set does not change its clusters.
"""

import math

import numpy as np

from ..backends.interface import Backend, Neighbours
from ..neighbours.spaces import PointSpace
from ..points.rows import take
from ..report import Report
from .defaults import SMALL
from .network import Nodes

NEAR = 1 / 8  # Near-copies are no farther apart than this share of the usual neighbourhood's radius.
# Pairs that are up to twice as far apart as near-copies must be this much rarer. Among random points they are
# always more common.
EMPTY = 0.1


def copy_radius(squared: np.ndarray) -> float:
    """The squared distance that parts near-copies from neighbours in a sample's lists, or 0 if none does."""
    values, radius = np.sort(squared, axis=None), np.median(squared[:, -1]) * NEAR**2
    while radius > 0 and (within := values.searchsorted(radius)) >= 1 / EMPTY:
        if values.searchsorted(4 * radius) - within <= EMPTY * within:
            return float(radius)
        radius /= 4
    return 0.0


def without_near_copies(backend: Backend, nodes: Nodes, neighbours: Neighbours, radius: float) -> Nodes:
    """The nodes, where the first of each set of near-copies stands for the others.

    A set that holds the share SMALL of all the nodes, or more, is a cluster and is left alone. So are all the
    sets, if merging would leave only a few large piles.
    """
    xp, space, (size, k) = backend.xp, nodes.space, neighbours.indices.shape
    assert isinstance(space, PointSpace)
    close = (neighbours.squared < radius).astype(np.float32)
    sets = backend.group(*backend.components(backend.symmetrise(neighbours.indices, close, False)))
    if are_piles(sets.count, size / sets.count):
        return nodes
    listed = backend.take_rows(sets.labels, neighbours.indices.ravel()).reshape(size, k)
    seen = xp.zeros(sets.count, bool)
    seen[listed[listed != sets.labels[:, None]]] = True  # indices repeat, but every write is the same
    firsts, lengths = sets.firsts, sets.sizes
    # A set that no other point sees is a separate group, unless most points have about as many copies.
    copied = (lengths > 1) & (lengths < SMALL * size) & (seen | (lengths < 3 * size / sets.count))
    if not backend.count(copied):
        return nodes
    # A chain of close points can stretch far, so each member must itself be close to a first one.
    members = xp.flatnonzero(copied[sets.labels]).astype(np.int32)
    nearest = space.subset(firsts[copied]).query(take(backend, space.points, members), 1)
    kept = xp.ones(size, bool)
    kept[members] = nearest.squared[:, 0] >= radius
    kept[firsts] = True
    return nodes.merged(backend, kept)


def are_piles(nodes: int, copies: float) -> bool:
    """Whether each of so many nodes may be a cluster: the usual guess is that n points form √(n / 2)."""
    return copies >= math.sqrt(nodes / 2)


def note_near_copies(report: Report, count: int) -> None:
    report.note(f"{count:,} near-copies were merged with their originals")
