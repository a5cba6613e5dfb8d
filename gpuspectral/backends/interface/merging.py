"""The steps of the cluster tree: growing it, cutting it, and moving borders.

Graphs here are symmetric and have float32 weights.
"""

from typing import NamedTuple, Protocol

from .types import Array, Graph

SLACK = 0.02  # ties this close count as equal: small beside the noise of any weight, large beside rounding
STALLED = 0.9  # a round that leaves this share of both the groups and the edges has met a hub or a chain
LOOSENING = 4  # of the slack after such a round; a few in a row outgrow any range of weights
MOST_SLACK = 1e6  # masses stay within float32
MUCH_SMALLER = 8  # a group this many times smaller than its choice barely changes it, and need not wait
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


class MergingOperations(Protocol):
    def grow_tree(
        self, graph: Graph, links: Graph | None, mass: Array, sizes: Array | None, paris: bool
    ) -> Merges:
        """Merge in rounds until no edge is left. `links` are more edges, between nodes that have none.

        `mass` and `sizes` (1 if None) are positive float32. The linkage is w / (mᵢ mⱼ) if `paris`, and else
        w / mᵢ + w / mⱼ. In a round each group chooses the neighbour of highest linkage, with every mass
        raised by a hashed share of up to the slack, so that equal ties form no chains. Of two that choose
        each other the smaller moves, or at equal sizes the later. A group that chooses one of such a pair
        joins too, if it is MUCH_SMALLER, or if it is no larger and its linkage is within the slack of the
        pair's. Only the pair's tie bounds later ones. New groups keep the order of those that did not move.

        The slack is multiplied by LOOSENING after a round that STALLED, and otherwise divided, down to SLACK.
        """

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        """int32 labels and their count once the `undone` merges are, numbered in the order of the leaders."""

    def leaving(self, graph: Graph, labels: Array) -> Array:
        """For each node, the weight of its edges to other labels, in the graph's type."""

    def move_borders(
        self, graph: Graph, labels: Array, nodes: Array, clusters: Array, sweep: int, pull: float
    ) -> Array:
        """New labels, where each of a hashed half of the nodes has made its best move, if any gains.

        With a `pull` of 0 the gain is the fall of the normalised cut. Otherwise it is that of the modularity:
        a cluster is worth the node's weight to it, less pull × the node's mass × the mass of its other nodes.

        `nodes` is (n, 2) float32, the mass and the weight leaving, and `clusters` their sums by label. Two
        sweeps in a row, from an even one, take complementary halves. A cluster that would lose all of its
        nodes loses none.
        """

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        """The labels after `move_borders` for each sweep from 0, with the totals measured anew for each."""

    def vote(self, edges: Graph, labels: Array) -> Array:
        """For each row, the label that most of its weight goes to; the lowest of equals, or else 0."""
