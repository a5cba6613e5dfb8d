"""The steps of the cluster tree: a round of merging, cutting the tree, and moving borders.

Graphs here are symmetric and have float32 weights.
"""

from typing import NamedTuple, Protocol

from .types import Array, Graph

MUCH_SMALLER = (
    8  # a group this many times smaller than its choice barely changes it, and need not wait for it
)
BEFORE_ITS_PARTS = 1 - 2.0**-20  # keeps a merge's tie strictly below those inside its two sides
LONGEST_ROW = 4096  # entries; counting a larger hub's votes would hold up a whole sweep, so it stays put


class Merges(NamedTuple):
    """A forest over the nodes. Each group is led by one of its nodes, which records how the group ended.

    When a group joins one that is at least as large, its leader points to that one's leader. Any set of
    merges can be undone, by letting those leaders point to themselves. A group that never joined another has
    a leader that points to itself, and 0 for all but its size and mass.
    """

    parent: Array  # int32
    tie: Array  # float32, like the rest: the linkage between the two groups, or a lower one inside them
    weight: Array  # of the edges between them
    cut: Array  # the weight of all the edges that left the group
    size: Array  # the group's points
    mass: Array  # its volume
    other_mass: Array  # that of the group that it joined


class Frontier(NamedTuple):
    """The groups that are still merging."""

    leaders: Array  # (groups,) int32
    totals: Array  # (groups, 2) float32: mass and size, both positive
    weakest: Array  # (groups,) float32: the tie of the merge that formed the group, or infinity


class Round(NamedTuple):
    labels: Array  # (groups,) int32, the new group of each; numbered in the order of those that did not move
    leaders: Array  # of the new groups
    weakest: Array


class MergingOperations(Protocol):
    def merge_round(
        self, graph: Graph, groups: Frontier, paris: bool, slack: float, salt: int, merges: Merges
    ) -> Round:
        """Merge the groups that choose each other, and record that in `merges`.

        The linkage is w / (mᵢ mⱼ) if `paris`, and else w / mᵢ + w / mⱼ. Each group chooses the neighbour of
        highest linkage, with every mass raised by a hashed share of up to `slack`, so that equal ties form
        no chains. Of two that choose each other the smaller moves, or at equal sizes the later. A group that
        chooses one of such a pair joins too, if it is MUCH_SMALLER, or if it is no larger and its linkage is
        within `slack` of the pair's. Only the pair's tie is passed on as `weakest`.
        """

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        """int32 labels and their count once the `undone` merges are, numbered in the order of the leaders."""

    def leaving(self, graph: Graph, labels: Array) -> Array:
        """For each node, the weight of its edges to other labels, in the graph's type."""

    def move_borders(self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int) -> Array:
        """New labels, where each of a hashed half of the nodes has made the move that most lowers the cut.

        `nodes` is (n, 2) float32, the mass and the weight leaving, and `clusters` their sums by label. Two
        sweeps in a row, from an even one, take complementary halves. A cluster that would lose all of its
        nodes loses none.
        """

    def vote(self, edges: Graph, labels: Array) -> Array:
        """For each row, the label that most of its weight goes to; the lowest of equals, and 0 with no edge."""
