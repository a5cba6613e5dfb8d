"""The values that pass between the algorithms and a backend."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

Array: TypeAlias = Any
"""A C-contiguous array of the backend's own kind: NumPy on the CPU, CuPy on CUDA."""

Flag: TypeAlias = Any
"""One int32 on a GPU. If it is set when the device gets to an operation, the operation does nothing."""


class Neighbours(NamedTuple):
    """The k nearest points to each query, nearest first."""

    indices: Array  # (queries, k) int32
    squared: Array  # (queries, k) squared distances, in the points' type


@dataclass(frozen=True, eq=False)
class Graph:
    """A sparse matrix in CSR form, with the columns of each row ascending and distinct."""

    indptr: Array  # (n + 1,) int64: the edge count passes 2³¹ near 100M points
    indices: Array  # (entries,) int32
    weights: Array  # (entries,) float32 or float64

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    @property
    def entries(self) -> int:
        return len(self.indices)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.indptr, self.indices, self.weights

    def with_weights(self, weights: Array) -> "Graph":
        return replace(self, weights=weights)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Points as the rows of a sparse matrix."""

    matrix: Graph
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.size, self.columns

    @property
    def dtype(self) -> Any:
        return self.matrix.weights.dtype

    def __len__(self) -> int:
        return self.matrix.size


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of the nodes, with each group's members listed together."""

    labels: Array  # (n,) int32, the group of each node
    members: Array  # (n,) int32, the nodes by group, ascending within one
    starts: Array  # (count + 1,) int64, where each group begins in `members`

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def firsts(self) -> Array:
        """Each group's first member. No group may be empty."""
        return self.members[self.starts[:-1]]


@dataclass(frozen=True, eq=False)
class Level:
    """The pencil (L, M) of a symmetric graph with no diagonal: L = diag(degree) − W, M = diag(mass)."""

    graph: Graph
    degree: Array  # (n,) the row sums, in the weights' type
    mass: Array  # (n,) positive, in the weights' type
