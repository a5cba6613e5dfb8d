"""Operations on the parts of a scan: the groups at a level of its tree. Lengths are in voxels."""

from typing import NamedTuple, Protocol

import numpy as np

from .merging import Merges
from .types import Array, Groups

LEAST_MASS = 1e-12  # of a node with no edge
CORE = 2.0  # times the usual width in its part, past which a node is a stray that clings to it
LEAST_WIDTH = 1e-3  # keeps the usual width finite where nodes coincide


class Measures(NamedTuple):
    """Of each part, in float32, on the host."""

    sizes: np.ndarray  # in nodes
    centres: np.ndarray  # (parts, 3)
    normals: np.ndarray  # (parts, 3) means, like the next six
    roughness: np.ndarray
    widths: np.ndarray  # the distance between neighbours
    inward: np.ndarray  # the cosine between the normal and the way to the centre
    heights: np.ndarray  # the distance from the ground
    feet: np.ndarray  # 1 in the part's foot, and 0 elsewhere
    treads: np.ndarray  # the normal's z in the foot, and 0 elsewhere
    bottoms: np.ndarray  # the least height over the ground
    summits: np.ndarray  # the greatest
    tops: np.ndarray  # the greatest z

    @classmethod
    def of(cls, table: np.ndarray) -> "Measures":
        """From a row of MEASURES for each part."""
        return cls(table[:, 0], table[:, 1:4], table[:, 4:7], *table[:, 7:].T)


MEASURES = 16


class Samples(NamedTuple):
    """Of each node, in float32."""

    points: Array  # (n, 3)
    normals: Array  # (n, 3)
    roughness: Array
    widths: Array
    heights: Array  # over the ground


class PartOperations(Protocol):
    def holds(self, merges: Merges, least: int, power: float) -> Array:
        """Each merge's normalised cut × size^power, in float32, with no mass under LEAST_MASS.

        It is infinite if the size is under `least`, or the other mass is 0.
        """

    def measure_parts(self, groups: Groups, samples: Samples, foot: float) -> Measures:
        """All but the size are of a part's CORE; its usual width is the harmonic mean. No group is empty.

        A node is in the foot if it is nearer to the ground than `foot`.
        """

    def closest_pairs(
        self, points: Array, labels: Array, pieces: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        """For each part in the mask `pieces`, where it comes closest to any part that is not.

        Only nodes whose z is over their part's floor count. Gives a row of float64 for each part, on the
        host: its node, the target's node and label, and their distance; or −1 throughout.
        """
