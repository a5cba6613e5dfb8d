"""Operations on points: standardising them, merging their copies, and putting them in order."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from .types import Array

TREE_DIMENSIONS = 8  # past this a tree prunes too little, and tiles of inner products win
FARTHEST = 1e100  # coordinates are clipped here, so that their squares stay finite in float64
INNER_SHELL = 2  # the bulk of standardised points lies within ±2²
KEY_BITS = 54  # the bits of position in a first Morton key, which follow ten for the shell
CROWD = 32  # points of a leaf; a cell that holds a whole leaf and more has to be divided further


def first_bits(dimensions: int) -> int:
    """The bits for each axis in the keys that nodes are first sorted by."""
    return min(KEY_BITS // dimensions, 30)


class Standardised(NamedTuple):
    points: Array  # (n, d), or SparseRows
    reach: Array  # (n,) float32, each row's largest magnitude; NaN where the input row is not finite
    hashes: Array  # (n,) uint64, equal where the input rows are equal


class Cloud(NamedTuple):
    """The distinct points."""

    points: Array  # (nodes, d), or SparseRows
    reach: Array  # (nodes,) each point's largest magnitude
    node_of_row: Array  # (rows,) int32
    row_of_node: Array  # (nodes,) int32, the first of the rows that a node stands for
    counts: Array | None  # (nodes,) float32, how many rows each stands for; None if all stand for one
    # Whether two nodes CROWD apart, tested at multiples of CROWD, share a key and need finer ones.
    crowded: bool


class PointOperations(Protocol):
    def standardise(
        self, points: Array, centre: np.ndarray, scale: float, dtype: DTypeLike, unit: bool = False
    ) -> Standardised:
        """(points − centre) × scale, computed in float64 and then cast.

        With `unit`, each row but those of zeros is first given length 1, and its hash is of its direction.
        `SparseRows` stay sparse: their centre is the origin, and `centre` is not read.
        """

    def make_nodes(self, rows: Standardised, limit: float, collapse: bool, spatial: bool) -> Cloud | None:
        """The dense rows, without their later copies if `collapse`. None if a reach is NaN or over `limit`.

        If `spatial` they are stably sorted by their Morton keys of `first_bits`.
        """

    def count_unresolved(self, squared: Array, reach: Array, margin: float, least: float) -> Array:
        """How many rows' last neighbour is nearer than reach × margin + least: one uint32, not waited for."""

    def take_rows(self, values: Array, rows: Array, out: Array | None = None) -> Array:
        """values[rows], for int32 rows and a 1-D or 2-D array whose items have 4 or 8 bytes."""

    def count(self, mask: Array) -> int:
        """The number of true items.

        CuPy takes seconds to compile each of `any`, `all` and `count_nonzero`.
        """

    def morton_keys(self, points: Array, prefix: Array | None, skip: int, bits: int) -> Array:
        """uint64 keys: a prefix, then `bits` interleaved bits of each axis, after the first `skip`.

        A point's bits are those of its place in the least cube [−2ᵉ, 2ᵉ), e ≥ INNER_SHELL, that holds it, so
        an outlier costs the others no resolution. The prefix is int64, and e − INNER_SHELL if not given.
        """
