"""Operations on points in space: boxes, voxels, planes and paths. Points and normals are (n, 3) float32."""

from typing import NamedTuple, Protocol

import numpy as np

from .types import Array, Graph, Groups

VOXEL_BITS = 21  # of each axis in a 64-bit key
VOXEL_REACH = 2 ** (VOXEL_BITS - 1) - 1  # voxels from the origin
LEAST_SPREAD = 1e-3  # of a neighbourhood's variance: float32 cannot tell smaller eigenvalues apart


class Voxels(NamedTuple):
    points: Array  # (n, 3)
    keys: Array  # (n,) uint64, Morton keys of the nearest whole coordinates, each plus 2²⁰


class Planes(NamedTuple):
    normals: Array  # (n, 3) unit vectors
    roughness: Array  # (n,) 0 on a plane, and 1 in a ball or along a line


class SurfaceOperations(Protocol):
    def group_boxes(self, groups: Groups, rows: Array) -> Array:
        """(groups, 2, 3) float64: the least and greatest coordinates in each group; none is empty."""

    def to_voxels(self, rows: Array, origin: np.ndarray, axes: np.ndarray) -> Voxels:
        """axes @ (row − origin) for float32 or float64 rows, in float64, clipped to ±VOXEL_REACH."""

    def least_of_groups(self, labels: Array, count: int, values: Array) -> Array:
        """The int32 position of each group's least float32 value, the first of equals; −1 if it has none."""

    def fit_planes(self, points: Array, indices: Array, facing: Array | None = None) -> Planes:
        """The least-squares plane through each row's listed points, with a normal toward `facing`, or z.

        With eigenvalues λ₀ ≤ λ₁ ≤ λ₂ of their covariance, scaled to a sum of 1, the roughness is
        √((λ₀ + LEAST_SPREAD) / (λ₁ + LEAST_SPREAD)). Where there is no plane the normal is any unit vector.
        """

    def nearest_seed(self, graph: Graph, seeds: Array) -> Array:
        """For each node, the label of the seed at the end of its shortest path, or −1 if it has none.

        `seeds` is int32, with −1 for a node that is no seed. The weights of the symmetric graph are lengths,
        which are rounded up to whole numbers; a path is shorter than 2³¹. Ties go to the lower label.
        """
