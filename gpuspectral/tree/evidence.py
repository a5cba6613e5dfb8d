"""The evidence for each level of a tree, and the choice of one level and of a few others that stand out.

Walk down the levels, and plot the weight that is cut against the entropy of the clusters' volumes, in bits.
While real clusters are being parted the cut hardly grows, and once they are being halved it grows fast. So a
level's evidence is how fast the cut grows just after it:

- Among features and in networks, that growth is multiplied by the level's modularity.
- Any patch of a shape has a high modularity. So there the growth counts only as far as it exceeds that among
  random points, whose cut grows by 2^(1/d) for each bit in d dimensions. Such a level is an elbow.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..graph.defaults import SURFACE
from ..settings import Settings
from .order import THIN

LOOK = 0.5  # The cut's growth is measured over this many bits.
SHORT_LOOK = 0.1  # An elbow is also measured over this many, which places a sharp one exactly.
# A random graph has a modularity of 0.97 ⟨√d⟩ / ⟨d⟩ (Reichardt and Bornholdt, 2006). A small one has more.
BY_CHANCE = 1.2
# Elbows compare cuts at this power. Near 0 the widest gap would win, and near 1 the finest level.
POWER = 0.25
# An elbow must grow by this many bits more than random points do, for each root of a bit ahead. The margin is
# wider in few dimensions, and there for the first few cuts and for few points, which are the most irregular.
MARGIN, BY_DIMENSION, BY_NODES = 0.2, 2.0, 200.0
NEARBY = 1.5  # Counts within this factor of each other are the same level.
LEVELS = 4  # that are listed, at most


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
        """That at which modularity favours the splits of the last LOOK bits before this level."""
        ends = np.interp(count, self.counts, self.bits) - np.array([LOOK, 0])
        cut, chance = (np.ptp(np.interp(ends, self.bits, y)) for y in (self.cut * self.chance, self.chance))
        return float(cut / chance) if chance > 0 else 0.0


@dataclass(frozen=True)
class NoStructure:
    """What a graph like this one would show if it had no clusters. Its levels are judged against that."""

    nodes: int
    degree: float  # the neighbours of a point, or the mean number of a node's edges
    noise: float  # ⟨√d⟩ / ⟨d⟩ of the degrees d
    dimension: float | None = None  # None for a network
    of_shapes: bool = False

    def evidence(self, curve: Curve) -> np.ndarray:
        """For each level of the curve; positive where it stands out. If none does, the first has the most."""
        elbows, modularity = self._elbows(curve), curve.chance * (1 - curve.cut)
        # A neighbour is this much nearer than any other point, so any cut crosses that many fewer edges.
        reach = (self.degree / 2 / self.nodes) ** (1 / self.dimension) if self.dimension else 1
        excess = modularity - reach * BY_CHANCE * self.noise * np.sqrt(curve.chance)
        beyond_chance = excess > 1 - reach
        is_plain_elbow = elbows.max() > 0 and beyond_chance[elbows.argmax()]
        if self.of_shapes or not beyond_chance.any() or (is_plain_elbow and self._is_like_a_surface(curve)):
            found = elbows
        else:
            found = (modularity if self.dimension else excess) * _odds(curve.ahead(LOOK)) / _odds(curve.cut)
            found *= 1 - curve.counts / self.nodes  # each cluster takes a degree of freedom
        return found - found.max() / 2  # so a level stands out if it has half of the best one's

    def _is_like_a_surface(self, curve: Curve) -> bool:
        """Whether a given graph's cut grows as fast as on a surface, over the finest levels of its tree."""
        fine = min(self.nodes / max(2 * self.degree, 1), curve.counts[-1])  # two neighbourhoods to a cluster
        if self.dimension or fine < 2:
            return False
        high, low = np.interp([fine, fine / 2], curve.counts, curve.cut)
        return bool(high > low * 2 ** (1 / SURFACE))

    def _elbows(self, curve: Curve) -> np.ndarray:
        """Weighted by the level's bits, so that of two equally sharp elbows the one that says more wins.

        A network's cut may grow by chance as fast as a curve's, so it has the margin of one dimension.
        """
        irregularity = BY_DIMENSION * (1 + 1 / curve.counts) + BY_NODES / self.nodes
        margin = MARGIN + irregularity / (self.dimension or 1)
        found = np.zeros(len(margin))
        for look in (SHORT_LOOK, LOOK):
            expected = curve.cut * np.exp2(math.sqrt(look) * margin)
            found += (curve.ahead(look) ** POWER - expected**POWER) / math.sqrt(look)
        return found * curve.bits


def _odds(cut: np.ndarray) -> np.ndarray:
    """A cut levels off at 1, but its odds go on growing. Among features a THIN cut is as good as none."""
    return (cut + THIN) / np.maximum(1 - cut, THIN)


class Choice(NamedTuple):
    n_clusters: int
    evidence: np.ndarray  # entry i is for i + 1 clusters
    levels: tuple[int, ...]  # ascending, with `n_clusters` among them


class Evidence(NamedTuple):
    by_count: np.ndarray  # entry i is for `joins` + i + 1 clusters, and positive if that level stands out
    joins: int = 0  # the components of a network that every level keeps apart from the largest

    @property
    def best(self) -> int:
        return self.joins + int(self.by_count.argmax()) + 1

    def choice(self, settings: Settings, nodes: int) -> Choice:
        """The count with the most evidence within the bounds or, with `detail`, near that multiple of it."""
        fewest = max(settings.min_clusters - self.joins, 1)
        most = min(settings.max_clusters or nodes, nodes) - self.joins
        found = self.by_count[:most]
        count = fewest + (int(found[fewest - 1 :].argmax()) if fewest <= len(found) else 0)
        others = np.flatnonzero(found[fewest - 1 :] > 0) + fewest

        def is_near(aim: float) -> np.ndarray:
            return abs(np.log(others / aim)) <= math.log(NEARBY)

        if settings.detail != 1:
            near = others[is_near(aim := count * settings.detail)]
            count = int(near[found[near - 1].argmax()]) if len(near) else min(max(round(aim), fewest), most)
        levels = [count]
        while len(levels) < LEVELS and len(others := others[~is_near(levels[-1])]):
            levels.append(int(others[found[others - 1].argmax()]))
        evidence = np.r_[np.full(self.joins, found.min() - 1), found]
        return Choice(self.joins + count, evidence, tuple(sorted(self.joins + each for each in levels)))
