"""Moving the border between a small cluster and a large one to where a point belongs to both equally.

A cluster's indicator has the height 1 / √volume in the eigenvectors. So among rows of length 1, a point that
belongs one part in seven to a small cluster is as near to it as to one forty times its volume, and the small
cluster takes the large one's outskirts. A point's membership is the cluster's indicator projected onto the
eigenvectors: u(i) · Σ massⱼ u(j), summed over the cluster. The largest membership has no such bias.

That holds only as far as the eigenvectors are indicators, so the move is kept only if it lowers the cut.
"""

import numpy as np

from ..backends.interface import Array, Backend, Level
from ..sparse.scores import cuts_and_masses
from .kmeans import Partition

# The rows' mean squared distance from their centres. Past this the eigenvectors are no indicators, and their
# own heights, which favour the large cluster, are no better a guide than the rows' directions.
TIGHT = 0.03
UNEVEN = 4.0  # between two volumes; with less, a third of the membership is still needed to win a point


def by_membership(
    backend: Backend, rows: Array, level: Level, counts: Array | None, found: Partition
) -> Partition:
    """For k-means' partition of unit `rows`."""
    total = len(rows) if counts is None else float(counts.sum())
    if found.inertia > TIGHT * total or rows.shape[1] != len(found.centres):
        return found
    summed = backend.assign(rows, level.mass.astype(np.float32, copy=False), found.centres[None])
    means, volumes = backend.to_host(summed.means[0]), backend.to_host(summed.totals[0])[:, :1]
    # In a tight cluster each u is its unit row over √volume.
    if (centres := fair_centres(means * np.sqrt(volumes))) is None:
        return found
    moved = backend.from_host(centres[None])
    labels = backend.assign(rows, None, moved).labels[0]
    before, after = (
        cuts_and_masses(backend, level.graph, level.mass, each, len(centres))
        for each in (found.labels, labels)
    )
    return Partition(labels, moved[0], found.inertia) if cuts_less(after, before) else found


def cuts_less(new: np.ndarray, old: np.ndarray) -> bool:
    """Whether the `new` cuts and masses leave no cluster empty, and make a lower normalised cut."""
    return bool(new[1].all() and old[1].all() and (new[0] / new[1]).sum() < (old[0] / old[1]).sum())


def fair_centres(sums: np.ndarray) -> np.ndarray | None:
    """Centres of which the nearest has the largest membership, or None if the volumes are even enough.

    `sums` is Σ mass u for each cluster. Moving them all by one vector keeps the order of their inner products
    with a row, and once they are equally long that is the order of their distances from it.
    """
    volumes = (sums * sums).sum(axis=1)
    if volumes.max() < UNEVEN * volumes.min() or np.linalg.matrix_rank(sums) < len(sums):
        return None
    centres = sums - np.linalg.solve(sums, volumes / 2)
    return (centres / np.linalg.norm(centres[0])).astype(np.float32)
