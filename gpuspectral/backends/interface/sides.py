"""Operations on the two sides of a scanned surface: which is outside, and what a sensor could not see."""

from typing import NamedTuple, Protocol

import numpy as np

from .types import Array, Graph, Neighbours

ROUGHEST_VOTER = 0.6  # a point that is rougher, as in foliage, has no sides
CLEAR_VOTE = 0.5  # the least cosine that counts
DOUBLINGS = 10  # a group follows at most 2¹⁰ choices; hashed ties keep real chains under a few dozen

EDGE = 0.5  # voxels between a point and the mean of its neighbours, from which it lies on an edge
STEP, STEPS = 4.0, 8  # a plane is followed this many voxels at a time, this many times
ON_RAY = 2.0  # voxels from a line of sight, within which a point is on it
OFF_PLANE, DRIFT = 1.0, 0.06  # voxels, and voxels for each one travelled, that a plane may be missed by


class Sightings(NamedTuple):
    """Where planes were followed from, and what the sensor saw along the way."""

    starts: Array  # (m, 3) points
    normals: Array  # (m, 3)
    onward: Array  # (m, 3) unit vectors
    seen: Neighbours  # (m × STEPS, 1) among the directions of the scan's points, for `sight_lines`


class Joined(NamedTuple):
    labels: Array  # (groups,) int32, numbered in the order of the groups that did not move
    flips: Array  # (groups,) float32: −1 for a group that must turn over to agree with its new one, else 1
    votes: Array  # the graph's weights after those turns
    groups: int


class SideOperations(Protocol):
    def side_votes(self, points: Array, normals: Array, roughness: Array, indices: Array) -> Array:
        """For each listed neighbour, nᵢ·nⱼ − (nᵢ·e)(nⱼ·e) in float32, with e the unit vector between them.

        A fold reverses the normals' parts along e, so those are left out. The vote is 0 if it is under
        CLEAR_VOTE in size, or if either point is rougher than ROUGHEST_VOTER.
        """

    def join_sides(self, votes: Graph, sizes: Array, seam: float) -> Joined:
        """One round of Borůvka's merging, on a symmetric float32 graph of whole, signed votes.

        Each group joins the neighbour j of the greatest |vote|, or among equals of the greatest
        mix32(i) xor mix32(j), and turns over if the vote is negative. Only votes over
        seam × √min(sizeᵢ, sizeⱼ) count. Of two groups that choose each other the earlier stays.
        """

    def off_edges(self, points: Array, normals: Array, graph: Graph) -> Array:
        """The unit vector in each point's plane away from its neighbours' mean; 0 if not at an EDGE."""

    def sight_lines(self, starts: Array, onward: Array | None, sensor: np.ndarray) -> Array:
        """Unit vectors from the sensor to each start or, given `onward`, to its STEPS places in turn."""

    def reappearances(self, scan: Array, sightings: Sightings, sensor: np.ndarray) -> Array:
        """For each start, the int32 point of the scan where its plane comes out from behind something, or −1.

        At each step, a point that is seen ON_RAY is a screen if it stands before the plane by more than
        OFF_PLANE + DRIFT × the distance travelled. The first point seen that is no screen is the answer,
        if it is that near the plane, and screens showed at half of the earlier steps or more, one at least.
        """
