"""What the tree needs for a graph that came without geometry."""

import numpy as np

from ..backends.interface import Backend, Graph

LEAF = 1e-3  # An edge keeps at least about this share of its weight, so that a leaf follows its neighbour.


def through_flow(backend: Backend, graph: Graph) -> Graph:
    """Each edge in series with half of the other edges at each of its ends, as conductors are.

    A walk can go on through an edge only by those other edges. So the edge to a leaf, which no cut need ever
    cross, counts for next to nothing, and no one heavy edge outweighs all the rest of a node's.
    """
    xp, weights = backend.xp, graph.weights.astype(np.float32, copy=False)
    degree = backend.row_sums(graph.with_weights(weights))
    at_ends = (backend.take_rows(degree, ends) for ends in (backend.entry_rows(graph), graph.indices))
    ours, theirs = (2 / xp.maximum(each / weights - 1, np.float32(LEAF)) for each in at_ends)
    return graph.with_weights(weights / (ours + theirs + 1))


def degree_noise(backend: Backend, graph: Graph) -> float:
    """⟨√d⟩ / ⟨d⟩, in a form that holds for weights and for dense rows too."""
    xp, degrees = backend.xp, backend.row_sums(graph).astype(float)
    variances = backend.row_sums(graph.with_weights(graph.weights**2)) - degrees**2 / max(graph.size - 1, 1)
    noise, volume = backend.to_host(xp.stack([xp.sqrt(xp.maximum(variances, 0)).sum(), degrees.sum()]))
    return float(noise / (volume or 1))
