"""The evidence for each number of clusters, and the choice among them.

Walk down the tree's levels, and plot the weight that is cut against the entropy of the clusters' volumes, in
bits. While real clusters are being parted the cut hardly grows, and once they are being halved it grows fast.
So a level's evidence is how fast the cut grows just after it:

- Among features and in networks that growth is multiplied by the level's modularity (Newman and Girvan, 2004).
- Any patch of a shape has a high modularity. So there the growth counts only as far as it exceeds that among
  random points, whose cut grows by 2^(1/d) for each bit in d dimensions. Such a level is an elbow.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..graph.defaults import SURFACE
from ..settings import Settings

LOOKS = (0.1, 0.5)  # Growth is measured over these bits. The first places a sharp elbow, and the second sees a blunt one.
NEGLIGIBLE_CUT = 0.02  # It is added to both cuts, since among features a thinner one is no more telling.
# A random graph has a modularity of 0.97 ⟨√d⟩ / ⟨d⟩ (Reichardt and Bornholdt, 2006), and a small one has more.
BY_CHANCE = 1.2
POWER = 0.25  # Cuts are compared at this power. Near 0 the widest gap would win, and near 1 the finest level.
# An elbow must grow by this many bits more than random points, for each root of a bit ahead. The margin is
# wider in few dimensions, and there for the first few cuts and for few points, which are the most irregular.
MARGIN, BY_DIMENSION, BY_NODES = 0.2, 2.0, 200.0
PATCH = 8  # A given graph's dimension is measured over clusters that grow by this factor.
NEARBY = 1.5  # Counts within this factor of each other are the same level.
LEVELS = 4


class Curve(NamedTuple):
    """Some levels of a tree, from the coarsest. It is on the host."""

    counts: np.ndarray
    bits: np.ndarray  # the entropy of the clusters' shares of the volume
    cut: np.ndarray  # the share of the weight that is cut, over `chance`
    chance: np.ndarray  # the share that a random labelling with clusters of those volumes would cut

    def ahead(self, look: float) -> np.ndarray:
        """For each level, the cut this many bits further down."""
        return np.interp(self.bits + look, self.bits, self.cut)

    def resolution(self, count: int) -> float:
        """That at which modularity favours the splits that lead up to this level."""
        ends = [min(count - 1, count / NEARBY**0.5), count]
        cut, chance = (np.diff(np.interp(ends, self.counts, each))[0] for each in (self.cut * self.chance, self.chance))
        return float(cut / chance) if chance > 0 else 0.0


@dataclass(frozen=True)
class NoStructure:
    """What a graph like this one would show if it had no clusters, by which its levels are judged."""

    nodes: int
    dimension: float  # 1 for a network, whose cut may grow by chance as fast as a curve's
    noise: float  # ⟨√d⟩ / ⟨d⟩ of the degrees
    degree: float  # the neighbours of a point, or the mean number of a node's edges
    of_points: bool
    of_shapes: bool

    def evidence(self, curve: Curve) -> np.ndarray:
        """For each level of the curve; positive where it stands out. If none does, the first has the most."""
        elbows, modularity = self._elbows(curve), curve.chance * (1 - curve.cut)
        # A neighbour is this much nearer than any other point, so a plain cut crosses that many fewer edges.
        reach = (self.degree / 2 / self.nodes) ** (1 / self.dimension) if self.of_points else 1
        excess = modularity - reach * BY_CHANCE * self.noise * np.sqrt(curve.chance)
        significant = excess > 1 - reach
        has_elbow = elbows.max() > 0 and significant[elbows.argmax()]
        if not significant.any() or (self.of_shapes and (self.of_points or has_elbow)):
            return elbows
        found = (modularity if self.of_points else excess) * math.prod(_odds(curve.ahead(look)) / _odds(curve.cut) for look in LOOKS)
        return found - found.max() / 2  # so a level stands out if it has half of the best one's

    def measured(self, curve: Curve) -> "NoStructure":
        """A given graph may be a shape too, if its cut grows among small patches as it does on a surface."""
        fine = self.nodes / max(2 * self.degree, 1)  # the clusters, when each is about two neighbourhoods
        if self.of_points or not 2 * PATCH <= fine <= curve.counts[-1]:
            return self
        high, low = np.interp([fine, fine / PATCH], curve.counts, curve.cut)
        return replace(self, of_shapes=bool(high > low * PATCH ** (1 / SURFACE)))

    def _elbows(self, curve: Curve) -> np.ndarray:
        """Weighted by the level's bits, so that of two equally sharp elbows the one that says more wins."""
        margin = MARGIN + (BY_DIMENSION * (1 + 1 / curve.counts) + BY_NODES / self.nodes) / self.dimension
        found = np.zeros(len(margin))
        for look in LOOKS:
            expected = curve.cut * np.exp2(math.sqrt(look) * margin)
            found += (curve.ahead(look) ** POWER - expected**POWER) / math.sqrt(look)
        return found * curve.bits


def _odds(cut: np.ndarray) -> np.ndarray:
    """A cut levels off at 1, but its odds go on growing."""
    return (cut + NEGLIGIBLE_CUT) / np.maximum(1 - cut, NEGLIGIBLE_CUT)


class Choice(NamedTuple):
    count: int
    evidence: np.ndarray  # entry i is for i + 1 clusters
    levels: tuple[int, ...]  # ascending, with `count` among them


class Evidence(NamedTuple):
    by_count: np.ndarray  # entry i is for `apart` + i + 1 clusters
    apart: int = 0  # the components that every level keeps apart from the largest

    @property
    def best(self) -> int:
        return self.apart + int(self.by_count.argmax()) + 1

    def choice(self, settings: Settings, nodes: int) -> Choice:
        """The count with the most evidence within the bounds or, with `detail`, near that multiple of it."""
        fewest = max(settings.min_clusters - self.apart, 1)
        most = min(settings.max_clusters or nodes, nodes) - self.apart
        found = self.by_count[:most]

        def strongest(low: float, high: float, otherwise: float, floor: float) -> int:
            low, high = max(math.ceil(low), fewest), min(math.floor(high), most)
            window = found[low - 1 : high]
            count = low + int(window.argmax()) if len(window) and window.max() > floor else round(otherwise)
            return min(max(count, fewest), most)

        count = strongest(fewest, most, fewest, -math.inf)
        if settings.detail != 1:
            aim = count * settings.detail
            count = strongest(aim / NEARBY, aim * NEARBY, aim, 0)
        levels = [count]
        others = np.flatnonzero(found[fewest - 1 :] > 0) + fewest
        while len(levels) < LEVELS and len(others := others[abs(np.log(others / levels[-1])) > math.log(NEARBY)]):
            levels.append(int(others[found[others - 1].argmax()]))
        evidence = np.r_[np.full(self.apart, found.min() - 1), found]
        return Choice(self.apart + count, evidence, tuple(sorted(self.apart + each for each in levels)))
