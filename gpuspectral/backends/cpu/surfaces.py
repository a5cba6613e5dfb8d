"""Points in space on the CPU. Each axis is gathered by itself, as NumPy is slow along rows of three."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from ..interface import Array, Graph, Groups
from ..interface.surfaces import LEAST_SPREAD, VOXEL_BITS, VOXEL_REACH, Planes, Voxels
from .points import interleaved
from .rows import as_matrix
from .threads import Threads, row_slices

TINY = 1e-30


class CpuSurfaces(Threads):
    def group_boxes(self, groups: Groups, rows: Array) -> Array:
        ordered = rows.take(groups.members, axis=0)
        ends = [each.reduceat(ordered, groups.starts[:-1]) for each in (np.minimum, np.maximum)]
        return np.stack(ends, 1, dtype=float)

    def to_voxels(self, rows: Array, origin: np.ndarray, axes: np.ndarray) -> Voxels:
        voxels = Voxels(np.empty((len(rows), 3), np.float32), np.empty(len(rows), np.uint64))

        def work(some: slice) -> None:
            moved = np.subtract(rows[some].T, origin[:, None], order="C")
            placed = (axes @ moved).clip(-VOXEL_REACH, VOXEL_REACH)
            voxels.points[some] = placed.T
            cells = (placed + (VOXEL_REACH + 1.5)).astype(np.int64)
            voxels.keys[some] = interleaved(cells, VOXEL_BITS)

        self.map(work, row_slices(len(rows), 8))
        return voxels

    def least_of_groups(self, labels: Array, count: int, values: Array) -> Array:
        bits, least = np.ascontiguousarray(values).view(np.int32), np.full(count, np.iinfo(np.int64).max)
        ordered = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64)  # sorts as the floats do
        np.minimum.at(least, labels, ordered << 32 | np.arange(len(values)))
        return least.astype(np.int32)

    def fit_planes(self, points: Array, indices: Array, facing: Array | None = None) -> Planes:
        axes, (n, k) = points.T.copy(), indices.shape
        planes = Planes(np.empty((n, 3), np.float32), np.empty(n, np.float32))

        def work(rows: slice) -> None:
            around = axes.take(indices[rows].T, axis=1)
            around -= around[:, :1].copy()
            around -= around.mean(axis=1, keepdims=True)
            pairs = (0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)
            covariance = np.array([np.einsum("ki,ki->i", around[a], around[b]) for a, b in pairs], float)
            planes.normals[rows], planes.roughness[rows] = _flattest(covariance)
            if facing is not None:
                away = np.einsum("ia,ia->i", planes.normals[rows], facing[rows]) < 0
                planes.normals[rows] *= np.where(away, np.float32(-1), np.float32(1))[:, None]

        self.map(work, row_slices(n, k))
        return planes

    def nearest_seed(self, graph: Graph, seeds: Array) -> Array:
        # One search from an added node. A path's length is whole, so its fraction can carry the label.
        nodes, labels = np.flatnonzero(seeds >= 0), 2.0 ** int(seeds.max() + 1).bit_length()
        indptr, first_steps = np.r_[graph.indptr, graph.entries + len(nodes)], 1 + seeds[nodes] / labels
        indices = np.r_[graph.indices, nodes.astype(np.int32)]
        joined = Graph(indptr, indices, np.r_[np.ceil(graph.weights), first_steps])
        lengths = dijkstra(as_matrix(joined), indices=graph.size)[:-1]
        return np.where(np.isinf(lengths), -1, np.modf(lengths)[0] * labels).astype(np.int32)


def _flattest(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvector and the roughness of symmetric 3 × 3 matrices, in closed form (Smith, 1961)."""
    xx, yy, zz, xy, xz, yz = covariance / (covariance[:3].sum(axis=0) + TINY)
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = np.arccos((determinant / (2 * spread**3 + TINY)).clip(-1, 1)) / 3
    least, middle = (mean + 2 * spread * np.cos(angle + turn * 2 * np.pi / 3) for turn in (1, 2))
    # Every column of the adjugate of C − λ₀ I lies along the eigenvector; its diagonal names the longest.
    a, b, c = xx - least, yy - least, zz - least
    ab, ac, bc = xz * yz - xy * c, xy * yz - xz * b, xy * xz - a * yz
    aa, bb, cc = b * c - yz * yz, a * c - xz * xz, a * b - xy * xy
    normal = np.where(cc >= np.maximum(aa, bb), [ac, bc, cc], np.where(bb >= aa, [ab, bb, bc], [aa, ab, ac]))
    normal[2, (normal * normal).sum(axis=0) < TINY] = 1
    normal /= np.sqrt((normal * normal).sum(axis=0)) * np.where(normal[2] < 0, -1, 1)
    return normal.T, np.sqrt((least.clip(0) + LEAST_SPREAD) / (middle.clip(0) + LEAST_SPREAD))
