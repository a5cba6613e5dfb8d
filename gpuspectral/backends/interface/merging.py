"""The steps of the cluster tree: growing it, measuring its levels, cutting it, and moving borders.

Graphs here are symmetric and have float32 weights. tree/order.py and tree/evidence.py explain the levels.
"""

from typing import NamedTuple, Protocol

from .types import Array, Graph

SLACK = 1.004  # linkages within this factor are equal: it is far above rounding, and below any weight's noise
STALLED = 0.9  # a round that leaves this share of both the groups and the edges has met a hub or a chain
MUCH = 8  # the factor by which a group is much smaller, a linkage much weaker, or a graph much reduced
MANY = 1024  # labels in a row, for which a GPU's block can count the votes
LARGE = MUCH * MANY  # nodes; a smaller graph is cheap to merge pair by pair, which is a little more accurate
# These two only keep the arithmetic within float32.
MOST_SLACK = 1 << 20
JUST_BELOW = 1 - 1 / MOST_SLACK  # keeps a merge's linkage strictly below those inside its two sides


class Merges(NamedTuple):
    """A forest over the nodes. Each group is led by one of its nodes, which records how the group ended.

    When a group joins another, as a rule a larger one, its leader points to that one's leader. Any set of
    merges can be undone, by letting those leaders point to themselves. A group that never joined another has
    a leader that points to itself, and 0 for all but its size and mass.

    Each edge counts once in `weight`, and each product of two nodes' masses once in `mass × other_mass`. So
    their sums over the undone merges give a level's cut and modularity. Groups that join the same one in a
    round have no order, so each counts half of the others as already there.
    """

    parent: Array  # int32
    linkage: Array  # float32, like the rest: that between the two groups, or a lower one inside them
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
        raised by a hashed factor of up to the slack, so that equal linkages form no chains. Two that choose
        each other are a pair, of which the smaller moves, or at equal sizes the later. A group that chooses
        one of a pair follows it, if it is MUCH smaller than that one, or if it is no larger than the pair and
        its linkage is within the slack of the pair's. Only the pair's linkage bounds later ones. New groups
        keep the order of those that did not move.

        Among features and in networks, merging pairs removes few edges. So with over LARGE nodes, a `paris`
        round is wide while under half of the groups' pairs have an edge and the entries are not yet MUCH
        fewer. A group may then follow a pair that is two choices away, with a linkage up to MUCH weaker.
        Each follower with at most MANY edges then goes, all at once, to the new group for which its weight
        over the root of the mass, with its own counted in, is highest. Of equals it takes the first. Its
        recorded linkage is then to that group, by a weight of at least half that of the edge that it chose.

        The slack is squared after a round that STALLED. Otherwise its root is taken, down to SLACK.
        """

    def split_forest(self, parent: Array, undone: Array) -> tuple[Array, int]:
        """int32 labels and their count once the `undone` merges are, numbered in the order of the leaders."""

    def leaving(self, graph: Graph, labels: Array) -> Array:
        """For each node, the weight of its edges to other labels, in the graph's type."""

    def refine_borders(
        self, graph: Graph, mass: Array, labels: Array, count: int, sweeps: int, pull: float
    ) -> Array:
        """The labels after sweeps, in each of which a hashed half of the nodes make their best move, if any.

        The gain is in modularity: a cluster to which the node has some weight is worth that weight, less
        `pull` × the node's mass × the mass of the cluster's other nodes. Of equals it takes the lowest. Two
        sweeps in a row, from an even one, take complementary halves. A cluster that would lose all of its
        nodes loses none. A node stays if it has no edges, or if both they and the clusters are over MANY.
        """

    def vote(self, edges: Graph, labels: Array) -> Array:
        """For each row, the label that most of its weight goes to; the lowest of equals, or else 0."""

    def waiting_times(self, sizes: Array, small: float, steps: int) -> Array:
        """For each float32 size, the least d at which it is among the first 2ᵈ that reach small / 2ᵈ.

        The result is int32, and at most `steps`, which is under 32.
        """

    def level_curve(self, merges: Merges, order: Array) -> tuple[Array, Array, Array]:
        """The `bits`, `cut` and `chance` of `tree.evidence.Curve`, in float64, as merges are undone in turn.

        `order` has their nodes in int32, and starts at the root.
        """
