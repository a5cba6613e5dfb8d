"""The two steps of k-means, for many restarts at once. Points, weights and centres are float32."""

from typing import NamedTuple, Protocol

import numpy as np

from .types import Array

TICKS = 2.0**40  # odds are summed in whole parts of this, whose sums do not depend on the order
MAX_STEPS = 300
SETTLED = 1e-4  # stop when a step lowers the inertia by less than this share
HOPE = 10  # a restart is waited for if it would lead after gaining this many times what it last did


class Assignment(NamedTuple):
    labels: Array  # (restarts, n) int32, the nearest centre; ties go to the first
    squared: Array  # (restarts, n) the squared distance to it
    means: Array  # (restarts, k, d) of each centre's points, or the centre itself if it has none
    totals: Array  # (restarts, k, 2) float64: each centre's weight, and its weighted sum of `squared`


class Step(NamedTuple):
    """What a device, or a cluster of them, answers when it is given centres: one step or several."""

    centres: Array  # (restarts, k, d), to which the points were last assigned
    means: Array  # (restarts, k, d) of each centre's points, or the centre itself if it has none
    totals: np.ndarray  # (restarts, k, 2) on the host: each centre's weight, and its inertia
    settled: bool = False  # by a device that went on until `lloyd` would have stopped
    labels: Array = None  # (restarts, n), if they are on one device
    squared: Array = None  # and the squared distances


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
        """One step of Lloyd's algorithm for each of (restarts, k, d) centres."""

    def advance_centres(self, points: Array, weights: Array | None, centres: Array) -> Step:
        """`assign`, at least once. A device for which coming back costs more than a step takes them all."""
