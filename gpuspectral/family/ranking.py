"""Ranking the nodes of a directed graph by a leading eigenvector, found by repeated products."""

from collections.abc import Callable

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..eigen.solve import warn_unconverged
from ..sparse.graphs import transposed

STEPS_PER_TEST = 2  # steps between tests of convergence, each of which makes the host wait
ROUNDING = 4 * np.finfo(float).eps  # a change this small, in scores that sum to 1, is float64's own


def pagerank(
    backend: Backend, links: Graph, damping: float, teleport: Array, tolerance: float, max_steps: int
) -> Array:
    """Brin and Page (1998). A walker follows a link with the chance `damping`, or else teleports.

    `teleport` has the odds of each node, in any unit.
    """
    shares = links.weights / backend.take_rows(backend.row_sums(links), backend.entry_rows(links))
    incoming = transposed(backend, links.with_weights(damping * shares), links.size)
    teleport = _shares(teleport / teleport.max())

    def step(scores: Array) -> Array:
        followed = backend.multiply(incoming, scores)
        return followed + teleport * (1 - followed.sum())  # walkers on a node with no links teleport

    return backend.xp.maximum(_power_iteration(step, teleport, tolerance, max_steps, "pagerank"), 0)


def hits(backend: Backend, links: Graph, tolerance: float, max_steps: int) -> tuple[Array, Array]:
    """Kleinberg (1999). A hub links to good authorities, and an authority is linked to by good hubs."""
    incoming = transposed(backend, links, links.size)

    def step(hubs: Array) -> Array:
        return _shares(backend.multiply(links, backend.multiply(incoming, hubs)))

    start = _shares(backend.xp.ones(links.size))
    hubs = _power_iteration(step, start, tolerance, max_steps, "hits")
    return hubs, _shares(backend.multiply(incoming, hubs))


def _shares(scores: Array) -> Array:
    return scores / scores.sum()


def _power_iteration(step: Callable, scores: Array, tolerance: float, max_steps: int, name: str) -> Array:
    """Steps until the changes still to come, at the rate that they now shrink, add up to under `tolerance`.

    A small change alone proves nothing: the slower the iteration, the smaller its steps.
    """
    last, passes = np.inf, 0
    for taken in range(0, max_steps, STEPS_PER_TEST):
        earlier = scores
        for _ in range(min(STEPS_PER_TEST, max_steps - taken)):
            scores = step(scores)
        change = float(abs(scores - earlier).sum())
        passes = passes + 1 if change < tolerance * (1 - change / last) else 0
        # The test must pass twice running, since a slow mode shows only once the quick ones are gone.
        if passes == 2 or change < ROUNDING:
            return scores
        last = change
    warn_unconverged(f"{name} stopped after max_iter={max_steps:,} steps, short of tol={tolerance:g}")
    return scores
