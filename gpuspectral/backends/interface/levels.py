"""Putting the tree's levels in order, and measuring them. tree/order.py and tree/evidence.py say why."""

from typing import Protocol

from .merging import Merges
from .types import Array


class LevelOperations(Protocol):
    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        """For each float32 size, the least d at which it is among the first 2ᵈ that reach small / 2ᵈ.

        The result is int32, and at most `steps`, which is under 32.
        """

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        """The `bits`, `cut` and `chance` of `tree.evidence.Curve`, in float64, as merges are undone in turn.

        `order` has their nodes in int32, and starts at the root.
        """
