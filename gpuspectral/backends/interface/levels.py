"""Putting the tree's levels in order, and measuring them. tree/order.py and tree/evidence.py say why."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from .merging import Merges
from .types import Array


class Curve(NamedTuple):
    """Levels of the tree, from the coarsest, in float64. The first is one cluster."""

    counts: Array
    bits: Array  # the entropy of the clusters' shares of the volume
    cut: Array  # the weight that is cut, over what a random labelling with those shares would cut


class LevelOperations(Protocol):
    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        """For each float32 size, the least d at which it is among the first 2ᵈ that reach small / 2ᵈ.

        The result is int32, and at most `steps`, which is under 32.
        """

    def level_curve(self, merges: Merges, order: Array) -> Curve:
        """The levels as these nodes' merges are undone in turn. `order` is int32, and starts at the root."""

    def cut_ahead(self, curve: Curve, level: int, look: float) -> float:
        """The cut `look` bits past the level of this index: interpolated linearly, or the last."""

    def elbows(
        self, curve: Curve, looks: Sequence[float], power: float, margin: float, by_count: float
    ) -> Array:
        """For each level, its bits times the sum over `looks` of (ahead^power − expected^power) / √look.

        `ahead` is `cut_ahead`; `expected` is the cut, grown by √look (margin + by_count / count) bits.
        """
