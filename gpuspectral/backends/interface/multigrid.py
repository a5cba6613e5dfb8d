"""Aggregation multigrid's hierarchy, and its cycle. eigen/multigrid.py says why they are as they are."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from .types import Array, Flag, Level

PARENTS = 4  # the groups that a node is interpolated from; 3 cost one more iteration, and more save none
WHOLE = 128  # interpolation weights are multiples of 1 / WHOLE, so they fit a byte and sum to exactly 1
RANKED_BITS = 0x7FF80000  # degree over mass is ranked by these bits of a float32: the exponent and four more


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """What the cycle needs of every level. Only the backend that made them can read the `transfers`."""

    sizes: tuple[int, ...]  # the nodes of each level, from the finest
    entries: tuple[int, ...]
    transfers: Any


class Coarsening(NamedTuple):
    hierarchy: Hierarchy
    graphs: Any  # of the coarse levels, which only `carry_up` needs
    weights: Array  # the coarsest level's, dense; on the host if it is small
    mass: Array  # the coarsest level's, on the same device as `weights`


class Modes(NamedTuple):
    """Eigenpairs of the coarsest level, in the type of the blocks."""

    values: Array  # (modes,)
    vectors: Array  # (nodes, modes)


class MultigridOperations(Protocol):
    free_size: int  # a level of this many nodes is decomposed in less time than it takes to coarsen it
    # A level of n nodes is also decomposed if n³ is under this times the graph's entries × the block's width.
    dense_per_sparse: float

    def coarsen(self, level: Level, protected: int, coarsest: int) -> Coarsening:
        """Coarsen a float32 pencil at least once, and until a level has no more than `coarsest` nodes.

        Each is `aggregate`, `contract` and `in_series` of the last, with the masses summed. Up to `protected`
        nodes, a quarter at most, are not free: those whose degree over mass is lower than the next one's.

        The interpolation Q copies each group's row to its members, and smooths: (I − DAMPING D⁻¹ L) P. Of
        each row it keeps the node's own group and the heaviest others, PARENTS in all, rescaled to sum to 1.
        In a row of over 32 entries, a device may take each 32 as if they were linked to different groups.
        """

    def carry_up(self, coarsening: Coarsening, block: Array, shift: float) -> Array:
        """A float32 block from the coarsest level to the second: Q, and `smooth` towards 0, on each level."""

    def interpolate(self, hierarchy: Hierarchy, block: Array, out: Array) -> None:
        """out = Q X, from the second level to the finest."""

    def cycle(
        self, hierarchy: Hierarchy, modes: Modes, rhs: Array, shift: Array, out: Array, skip: Flag = None
    ) -> None:
        """out = C(B) = DAMPING B / (degree + shift mass) + Q C(Qᵀ B); `out` may be `rhs`.

        On the coarsest level C is (L + shift M)⁻¹ within the `modes`.
        """
