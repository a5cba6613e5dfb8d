"""From the evidence for each number of clusters to one number, and a few others that stand out."""

import math
from typing import NamedTuple

import numpy as np

from ..settings import Settings

NEARBY = 1.5  # Counts within this factor of each other are the same level.
LEVELS = 4  # that are listed, at most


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
