"""The evidence for each number of clusters in a graph that came without geometry.

A sparse network's first merges are often wrong, and only moving nodes shows what a level is worth. So levels
are refined and measured, at a ladder of counts. A level's evidence is its modularity beyond a random graph's,
favouring an elbow. That suffices in a real network, whose degrees are very uneven and whose communities nest
smoothly. Even degrees suggest nearby points, and any patch of those has modularity, so there the elbow must
also stand out.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backends import select
from ..backends.interface import Backend, Graph
from ..backends.interface.levels import Curve
from .evidence import LOOKS, MARGIN, evidence_of

RUNGS = 1.2  # between one count and the next
EVERY_COUNT = 12  # below this none is skipped
# Past this share of what a random labelling cuts, a level that is no better than chance is the last measured.
HOPELESS = 0.8
PATIENCE = 4.0  # bits past the best level so far, after which the measuring stops
EVEN_DEGREES = 0.7  # their spread over their mean; 0.1 to 0.5 for neighbours, and 0.8 to 2 for networks
THIN = 0.15  # the first bit of a shape cuts less than this, and a shape's cut then grows by its dimension
# In bits, how far the cut of random points bends: in any graph, and more over the clusters' mean size.
BEND, BEND_BY_SIZE = 0.11, 2.0
# A random graph has a modularity of 0.97 ⟨√d⟩ / ⟨d⟩ (Reichardt and Bornholdt, 2006); a small one, more.
BY_CHANCE = 1.2
ELBOW = 4  # the power of the cut's growth, by which an elbow breaks the near-ties between modularities
LEAST_CUT = 0.02  # added to both cuts in that ratio, so that it stays finite
TINY = 1e-12


def network_evidence(
    backend: Backend, graph: Graph, measure: Callable[[int], np.ndarray], likely: int
) -> np.ndarray:
    """For 1, 2, … clusters. `measure` gives a level's cuts and volumes; `likely` is a count to include."""
    size, most = graph.size, graph.size // 2 + 1
    even, noise, shared = _traits(backend, graph)

    def judge(levels: list[tuple[float, ...]]) -> tuple[Curve, np.ndarray, np.ndarray]:
        counts, bits, cut, by_chance = np.transpose(levels)
        modularity = by_chance * (size / max(size - 1, 1) - cut)  # no node is its own neighbour
        excess = modularity - BY_CHANCE * noise * np.sqrt(by_chance)
        sharpness = ((np.interp(bits + LOOKS[-1], bits, cut) + LEAST_CUT) / (cut + LEAST_CUT)) ** ELBOW
        curve = Curve(counts, bits, cut)
        if not even:
            return curve, excess, excess * sharpness
        # Separate pieces need no excess, which pairs cannot have: a random graph of degree 1 is all pairs.
        elbows = _elbows(curve._replace(cut=np.maximum(cut - shared, 0) / max(1 - shared, TINY)), size)
        doubt = np.minimum(elbows, np.where(cut > 0, excess, np.inf))
        return curve, excess, np.where(doubt > 0, modularity * sharpness, doubt)

    ladder = {round(RUNGS**rung) for rung in range(int(math.log(most, RUNGS)) + 1)}
    levels: list[tuple[float, ...]] = [(1, 0.0, 0.0, 0.0)]
    for count in sorted({*ladder, *range(min(most, EVERY_COUNT)), likely, most} - {0, 1}):
        cuts, volumes = measure(count)
        shares = volumes / volumes.sum()
        bits, by_chance = max(-shares @ np.log2(shares), levels[-1][1]), max(1 - shares @ shares, TINY)
        levels.append((count, bits, cuts.sum() / volumes.sum() / by_chance, by_chance))
        curve, excess, found = judge(levels)
        beyond = found.max() > 0 and bits > curve.bits[found.argmax()] + PATIENCE
        if beyond or (bits > 1 and curve.cut[-1] > HOPELESS and excess[-1] <= 0):
            break
    curve, _, found = judge(levels)
    return np.interp(np.arange(1, curve.counts[-1] + 1), curve.counts, found)


class Traits(NamedTuple):
    even: bool  # whether the degrees are
    noise: float  # ⟨√d⟩ / ⟨d⟩, in a form that holds for weights and for dense rows too
    shared: float  # the part of the volume that every pair of nodes has alike, as in a table of similarities


def _traits(backend: Backend, graph: Graph) -> Traits:
    xp, lengths = backend.xp, backend.xp.diff(graph.indptr).astype(float)
    degrees, others = backend.row_sums(graph).astype(float), max(graph.size - 1, 1)
    variances = backend.row_sums(graph.with_weights(graph.weights**2)) - degrees * degrees / others
    sums = [(lengths * lengths).sum(), xp.sqrt(xp.maximum(variances, 0)).sum(), degrees.sum()]
    squares, noise, volume = backend.to_host(xp.stack(sums))
    shared = float(graph.weights.min()) * graph.entries if graph.entries == graph.size * others else 0.0
    even = squares * graph.size <= (1 + EVEN_DEGREES**2) * graph.entries**2
    return Traits(even, noise / (volume or 1), shared / (volume or 1))


def _elbows(measured: Curve, size: int) -> np.ndarray:
    """Positive at each level after which the cut grows faster than it would among points."""
    if np.interp(1, measured.bits, measured.cut) <= THIN:
        finest = size, max(math.log2(size), measured.bits[-1]), 1.0  # each node by itself
        curve = Curve(*map(np.append, measured, finest))
        return evidence_of(select("cpu"), curve, _dimensions(curve), math.inf)[:-1]
    # Among communities the cut is level until they run out, and among points it has been rising all along.
    counts, bits, cut = measured
    height = np.log2(-np.log(np.clip(1 - cut, LEAST_CUT, 1 - LEAST_CUT)))  # stretched, as no cut passes 1
    behind, ahead = (np.interp(bits + step, bits[1:], height[1:]) for step in (-1, 0.5))
    bends = (ahead - height) - np.maximum(height - behind, 0) / 2
    excess = (bends - BEND_BY_SIZE * counts / size)[1:].max() - BEND
    return np.where(bits > 0, excess, 0)  # a bend is too blunt to place, so all levels share it


def _dimensions(curve: Curve) -> np.ndarray:
    """For each level, from how fast the cut usually grows, or from its clusters' insides if that is slower.

    A ring of cliques is a line from afar, but a clique has no shape.
    """

    def growth(bits: np.ndarray) -> np.ndarray:
        before, after = (np.interp(each, curve.bits, curve.cut) + TINY for each in (bits, bits + 1))
        return np.log2(after / before)

    usual = np.median(growth(np.arange(1, max(curve.bits[-2] - 1, 1.1), 0.25)))
    return 1 / np.clip(np.minimum(growth(curve.bits + 1), usual) - MARGIN / 2, 1e-3, 1)
