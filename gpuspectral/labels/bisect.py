"""Two-way cuts by a sweep along the Fiedler vector, and clusters by cutting again and again.

Hagen and Kahng (1992) did this for the ratio cut, Shi and Malik (2000) for the normalised cut, and Ding, He,
Zha, Gu and Simon (2001) for the min-max cut.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph
from ..eigen.fiedler import Fiedler, Part, second_vector
from ..eigen.pencil import Spectrum
from ..graph.network import Network
from ..graph.regularisation import gained_degrees
from ..points.order import inverse
from ..report import Report
from ..settings import Settings

OBJECTIVES = ("normalized_cut", "ratio_cut", "min_max_cut", "conductance", "cut")
BY_SIZE = ("ratio_cut", "cut")  # these relax to the unnormalised Laplacian
PART_TOLERANCE = 0.1  # a sweep needs only a low Rayleigh quotient (Cheeger), and this gets it to within 1%
TICKS = 2.0**50  # in the sum of all weights; float64 holds whole numbers up to eight times this
# Stands for a divisor of 0, so that an infinite cost can still be compared and subtracted.
NOTHING = float(np.finfo(np.float32).tiny)


class Split(NamedTuple):
    rise: float  # of the objective, in a unit that is common to one graph's splits
    part: Part
    vector: Array
    threshold: float  # the two sides are `vector <= threshold` and the rest


class Sweep:
    """Scores every threshold at once, by running sums. Edges that leave a part count as cut too.

    Weights are rounded up to whole ticks. Their sums are then exact in any order, so a faint cut is not
    lost in the difference of two large sums, and a parallel scan gives the same bits each time.
    """

    def __init__(self, solver: Fiedler, graph: Graph, objective: str) -> None:
        self.solver, self.objective, self.backend = solver, objective, solver.backend
        weights = [each for each in (graph.weights, solver.loops, solver.gained) if each is not None]
        self.tick = _tick(*weights)
        self.degree = self.backend.row_sums(graph.with_weights(self._ticks(graph.weights)))
        self.volume = sum((self._ticks(each) for each in weights[1:]), self.degree)
        counts = self.backend.xp.ones(graph.size) if solver.counts is None else solver.counts
        self.size = self.backend.xp.ceil(counts.astype(float) / _tick(counts))

    def best(self, part: Part, vector: Array | None = None) -> Split:
        """For a part of two nodes or more, whose Fiedler vector may be known."""
        backend, xp = self.backend, self.backend.xp
        vector = self.solver.vector(part) if vector is None else vector
        order = xp.argsort(vector).astype(np.int32)
        costs, values = self._rises(part, order), backend.take_rows(vector, order)
        costs = xp.where(values[:-1] < values[1:], costs, np.inf)
        best = costs.argmin()
        rise, threshold = backend.to_host(xp.stack([costs[best], values[best]]))
        return Split(float(rise), part, vector, float(threshold))

    def _rises(self, part: Part, order: Array) -> Array:
        """What the objective gains by a cut after the first node in `order`, the second, and so on."""
        backend, xp, take, graph = self.backend, self.backend.xp, self.backend.take_rows, part.graph
        place, ticks, nodes = inverse(backend, order), self._ticks(graph.weights), take(part.nodes, order)
        earlier = take(place, graph.indices) < take(place, backend.entry_rows(graph))
        by_row = (backend.row_sums(graph.with_weights(each)) for each in (ticks, ticks * earlier))
        within, back = (take(each, order) for each in by_row)
        between = xp.cumsum(within - 2 * back)[:-1]
        by_node = take(self.degree, nodes) - within, take(self.volume, nodes), take(self.size, nodes)
        sums = [xp.cumsum(each) for each in by_node]
        first = self._cost(between, *(each[:-1] for each in sums))
        second = self._cost(between, *(each[-1] - each[:-1] for each in sums))
        if self.objective == "conductance":
            return xp.maximum(first, second)
        return first + second - self._cost(0, *(each[-1] for each in sums))

    def _cost(self, between: Array, leaving: Array, volume: Array, size: Array) -> Array:
        cut = between + leaving
        if self.solver.gained is not None:  # the edges to the ground are always cut
            cut = cut + self.solver.gained.sum() / self.tick * (size / self.size.sum())
        if self.objective == "cut":
            return cut
        divisor = {"ratio_cut": size, "min_max_cut": volume - cut}.get(self.objective, volume)
        return cut / self.backend.xp.maximum(divisor, NOTHING)

    def _ticks(self, weights: Array) -> Array:
        return self.backend.xp.ceil(weights.astype(float, copy=False) / self.tick)


def sweep_of(
    backend: Backend, network: Network, objective: str, settings: Settings, report: Report
) -> tuple[Sweep, Part]:
    """The sweep of a network, and all of that network as a part. "auto" is what the Laplacian relaxes."""
    if objective == "auto":
        objective = "ratio_cut" if settings.laplacian == "unnormalized" else "normalized_cut"
    if objective in BY_SIZE and settings.regularization:
        raise ValueError(f"regularization needs an objective that divides by volume, got {objective!r}")
    settings = replace(settings, laplacian="unnormalized" if objective in BY_SIZE else "random_walk")
    graph, loops = network.weighted(backend)
    gained = gained_degrees(backend, network, settings)
    solver = Fiedler(backend, settings, report, network.counts, loops, gained)
    return Sweep(solver, graph, objective), Part.whole(backend, graph)


def bisect(
    backend: Backend, network: Network, k: int, settings: Settings, report: Report, known: Spectrum | None
) -> Array:
    """k labels. Each step cuts whichever cluster raises the objective of the whole labelling least.

    `known` is the spectrum of the network under `settings`, if it is connected.
    """
    settings = replace(settings, eigen_tol=PART_TOLERANCE) if settings.eigen_tol is None else settings
    sweep, whole = sweep_of(backend, network, settings.cut_objective, settings, report)
    labels, parts = backend.xp.zeros(network.graph.size, np.int32), [whole]
    splits: list[Split] = []
    if known is not None and (sweep.objective in BY_SIZE) == (settings.laplacian == "unnormalized"):
        splits, parts = [sweep.best(whole, second_vector(backend, known))], []
    for label in range(1, k):
        splits += [sweep.best(part) for part in parts if part.graph.size > 1]
        split = splits.pop(int(np.argmin([each.rise for each in splits])))
        above = split.vector > split.threshold
        labels[split.part.nodes[above]] = label
        parts = [split.part.only(backend, side) for side in (~above, above) if label < k - 1]
    return labels


def _tick(*weights: Array) -> float:
    """A power of two, so that weights with few bits are not rounded at all."""
    return math.ldexp(1 / TICKS, math.frexp(sum(float(each.sum(dtype=float)) for each in weights))[1])
