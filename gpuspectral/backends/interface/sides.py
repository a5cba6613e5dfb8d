"""Operations on the two sides of a scanned surface: which is outside, and what a sensor could not see."""

from typing import NamedTuple, Protocol

import numpy as np

from .types import Array, Graph, Neighbours

ROUGHEST_VOTER = 0.6  # a point that is rougher, as in foliage, has no sides
CLEAR_VOTE = 0.5  # the least cosine that counts
WHOLE_VOTE = 16  # votes are whole numbers up to this, so that their totals are exact
SHEET = 0.3  # the greatest roughness within a smooth sheet
CURLED = 0.6  # the mean cosine between a sheet's normals and the way from its centre; 1 on a ball
GROUND_SAY = 20  # how many other points one whose side is known outweighs
SIDE_ROUNDS = 32  # of joining, at most; each about halves the groups

EDGE = 0.5  # voxels between a point and the mean of its neighbours, from which it lies on an edge
STEP, STEPS = 4.0, 8  # a plane is followed this many voxels at a time, this many times
ON_RAY = 2.0  # voxels from a line of sight, within which a point is on it
OFF_PLANE, DRIFT = 1.0, 0.06  # voxels, and voxels for each one travelled, that a plane may be missed by


class Sided(NamedTuple):
    points: Array  # (n, 3)
    normals: Array  # (n, 3)
    roughness: Array  # (n,)
    ground: Array  # (n,) bool


class Sightings(NamedTuple):
    """Where planes were followed from, and what the sensor saw along the way."""

    starts: Array  # (m, 3) points
    normals: Array  # (m, 3)
    onward: Array  # (m, 3) unit vectors
    seen: Neighbours  # (m × STEPS, 1) among the directions of the scan's points, for `sight_lines`


class SideOperations(Protocol):
    def side_votes(self, points: Array, normals: Array, roughness: Array, indices: Array) -> Array:
        """For each listed neighbour, nᵢ·nⱼ − (nᵢ·e)(nⱼ·e) in float32, with e the unit vector between them.

        A fold reverses the normals' parts along e, so those are left out. The vote is 0 if it is under
        CLEAR_VOTE in size, or if either point is rougher than ROUGHEST_VOTER.
        """

    def outward(self, surface: Sided, indices: Array, votes: Array) -> Array:
        """The normals, which come with z ≥ 0, turned outward by `side_votes` (Hoppe et al., 1992).

        In a round every group of points takes its sign from the group with which it has the greatest total of
        votes, either way, and joins it (Borůvka), so that a few wrong votes are outweighed. A hash of the
        pair breaks ties, and of two groups that choose each other the earlier stays.

        First only the votes within a SHEET that is not ground count. A sheet that is CURLED, as a ball or a
        drum is, faces outward whatever it touches: in the wedge where it touches, the votes are confidently
        wrong. Those sheets and the ground become one group, and then all votes count. At last each group
        takes the side for which its points say most: GROUND_SAY each if their side was known, and else the
        normal's z, plus its cosine with the way from the group's centre.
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
