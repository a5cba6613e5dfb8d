"""The two steps of k-means, for many restarts at once. Points, weights and centres are float32."""

from typing import NamedTuple, Protocol

import numpy as np

from .types import Array

TICKS = 2.0**40  # probabilities are summed as integer multiples of 1 / TICKS, so the order does not matter
SETTLED = 1e-4  # stop when a step lowers the inertia by less than this share
HOPE = 10  # a restart runs on if it would lead after gaining this many times its last gain


class Assignment(NamedTuple):
    labels: Array  # (restarts, n) int32, the nearest centre; ties go to the first
    squared: Array  # (restarts, n) the squared distance to it
    means: Array  # (restarts, k, d) of each centre's points, or the centre itself if it has none
    totals: np.ndarray  # (restarts, k, 2) on the host: each centre's weight and weighted sum of `squared`


class CentreOperations(Protocol):
    def sample_rows(self, weights: Array, importance: Array, draws: np.ndarray) -> tuple[Array, Array]:
        """A row (int32) for each draw in [0, 1), and weights with which the sample stands for all the rows.

        A row's odds are its share of the weights plus its share of the importance, each rounded down to
        ticks, and one tick more. Its weight in the sample is its own, over its odds and the count of draws.
        """

    def seed_centres(self, points: Array, weights: Array, draws: np.ndarray) -> Array:
        """Greedy k-means++ (Arthur and Vassilvitskii, 2007), giving (restarts, k, d) centres.

        `draws` is (restarts, k, trials), uniform in [0, 1). Each picks a point with probability proportional
        to weight × squared distance from the centres so far, and the trial that leaves the least sum wins.
        """

    def assign(self, points: Array, weights: Array | None, centres: Array) -> Assignment:
        """One step of Lloyd's algorithm for each of (restarts, k, d) centres. `weights` may be None."""
        return self.lloyd(points, weights, centres, 1)[1]

    def lloyd(self, points: Array, weights: Array, centres: Array, steps: int) -> tuple[Array, Assignment]:
        """Repeat `assign`, at most `steps` times, until each restart has SETTLED or is without HOPE.

        Returns the centres that the last step was given, and its result.
        """
