"""The evidence for each number of clusters in a graph that came without geometry.

A sparse network's first merges are often wrong, and only moving nodes shows what a level is worth. So levels
are refined and measured, at a ladder of counts. What they are held against depends on the degrees. Even ones
suggest nearby points, whose evidence is an elbow as usual. A real network's are very uneven, and its
communities nest too smoothly for an elbow: their evidence is modularity beyond a random graph's.
"""

import math
from collections.abc import Callable

import numpy as np

from ..backends import select
from ..backends.interface import Backend, Graph
from ..backends.interface.levels import Curve
from .evidence import LOOKS, MARGIN, evidence_of

RUNGS = 1.2  # between one count and the next
EVERY_COUNT = 12  # below this none is skipped
HOPELESS = 0.8  # of what a random labelling cuts; no level past this has evidence
PATIENCE = 4.0  # bits past the best level so far, after which the measuring stops
EVEN_DEGREES = 0.7  # their spread over their mean; 0.1 to 0.5 for neighbours, and 0.8 to 2 for networks
THIN = 0.15  # the first bit of a shape cuts less than this, and a shape's cut then grows by its dimension
# A random graph has a modularity of 0.97 ⟨√d⟩ / ⟨d⟩ (Reichardt and Bornholdt, 2006); a small one, more.
BY_CHANCE = 1.2
ELBOW = 4  # the power of the cut's growth, by which an elbow breaks the near-ties between modularities
LEAST_CUT = 0.02  # added to both cuts in that ratio, so that it stays finite


def network_evidence(
    backend: Backend, graph: Graph, measure: Callable[[int], np.ndarray], likely: int
) -> np.ndarray:
    """For 1, 2, … clusters. `measure` gives a level's cuts and volumes; `likely` is a count to include."""
    xp, host, most = backend.xp, select("cpu"), graph.size // 2 + 1
    lengths = xp.diff(graph.indptr).astype(float)
    roots = xp.sqrt(backend.row_sums(graph.with_weights(graph.weights**2))).astype(float)
    sums = [(lengths * lengths).sum(), roots.sum(), backend.row_sums(graph).astype(float).sum()]
    squares, noise, volume = backend.to_host(xp.stack(sums))
    even = squares * graph.size <= (1 + EVEN_DEGREES**2) * graph.entries**2

    def judge(levels: list[tuple[float, ...]]) -> tuple[Curve, np.ndarray]:
        counts, bits, cut, by_chance = np.transpose(levels)
        curve = Curve(counts, bits, cut)
        if even:
            return curve, evidence_of(host, curve, _dimension(curve), graph.size)
        excess = by_chance * (1 - cut) - BY_CHANCE * noise / volume * np.sqrt(by_chance)
        growth = (np.interp(bits + LOOKS[-1], bits, cut) + LEAST_CUT) / (cut + LEAST_CUT)
        return curve, excess * growth**ELBOW

    ladder = {round(RUNGS**rung) for rung in range(int(math.log(most, RUNGS)) + 1)}
    levels: list[tuple[float, ...]] = [(1, 0.0, 0.0, 0.0)]
    for count in sorted({*ladder, *range(min(most, EVERY_COUNT)), likely, most} - {0, 1}):
        cuts, volumes = measure(count)
        shares = volumes / volumes.sum()
        bits, by_chance = max(-shares @ np.log2(shares), levels[-1][1]), max(1 - shares @ shares, 1e-12)
        levels.append((count, bits, cuts.sum() / volumes.sum() / by_chance, by_chance))
        curve, found = judge(levels)
        beyond = found.max() > 0 and bits > curve.bits[found.argmax()] + PATIENCE
        if beyond or (bits > 1 and curve.cut[-1] > HOPELESS):
            break
    curve, found = judge(levels)
    return np.interp(np.arange(1, curve.counts[-1] + 1), curve.counts, found)


def _dimension(curve: Curve) -> float:
    """From how fast the cut usually grows, if it starts as thin as a shape's."""
    bits = np.arange(1, curve.bits[-1] - 1, 0.25)
    before, after = (np.interp(each, curve.bits, curve.cut) for each in (bits, bits + 1))
    if not before.any() or before[0] > THIN:
        return math.inf
    growth = np.median(np.log2(np.maximum(after, before)[before > 0] / before[before > 0]))
    return max(1 / max(float(growth) - MARGIN / 2, 1e-3), 1.0)
