"""Aggregation multigrid: a starting block and a preconditioner from one hierarchy of graphs.

Merging nodes turns (L, M) into a smaller pencil of the same form (Livne and Brandt, 2012). The cycle adds
up a Jacobi step from every level, carried by smoothed interpolation (Vassilevski and Yang, 2014). It must be
symmetric: one that only smooths on the way up is cheaper, but on long thin graphs it stalls with a
preconditioned residual that looks converged.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend, Graph, Groups, Level
from . import dense
from .pencil import Pencil, cast

COARSEST = 128  # nodes; the host decomposes this many in about the time that one more level takes


class Multigrid:
    def __init__(self, pencil: Pencil, width: int) -> None:
        self.pencil, self.backend = pencil, pencil.backend
        self.levels = [cast(pencil.backend, pencil.level, np.float32)]
        self.transfers: list[Groups] = []
        while not self.transfers or self.levels[-1].graph.size > max(COARSEST, 8 * width):
            level, groups = coarser(self.backend, self.levels[-1], protected=2 * width)
            self.levels.append(level)
            self.transfers.append(groups)
        weights, mass = dense.to_host(self.backend, self.levels[-1])
        self.values, self.vectors = dense.modes(
            np,
            weights,
            mass,
            _pieces(weights, pencil.pieces.number)[:, None] == np.arange(pencil.pieces.number),
        )
        self.skip = pencil.pieces.number
        self._inverse: tuple[float, Graph] | None = None

    def use(self, dtype: DTypeLike) -> None:
        self.levels = [cast(self.backend, level, dtype) for level in (self.pencil.level, *self.levels[1:])]
        self._inverse = None

    def start(self, out: Array, rng: np.random.Generator) -> None:
        """The coarsest eigenvectors, carried up. Their order is unreliable, so later ones are mixed in."""
        width, values = out.shape[1], np.maximum(self.values, 1e-15 * self.values[-1])
        mix = rng.standard_normal((len(values) - width, width)) / values[width:, None]
        mix *= 0.1 * np.sqrt(values[:width] / values[width]) / np.linalg.norm(mix, axis=0)
        coarsest = (self.vectors[:, :width] + self.vectors[:, width:] @ mix).astype(out.dtype)
        shift = 1e-3 * values[self.pencil.pieces.number]
        self._ascend(self.backend.from_host(coarsest), [None] * len(self.transfers), shift, out)

    def cycle(self, rhs: Array, shift: float, out: Array, scratch: Array) -> None:
        """out ≈ (L + shift M)⁻¹ rhs."""
        sides = [rhs]
        for level, groups in zip(self.levels, self.transfers, strict=False):
            self.pencil.tally(level.graph)
            sides.append(self.backend.restrict(level, groups, sides[-1], scratch[: level.graph.size]))
        self.pencil.tally(self.levels[-1].graph)
        coarsest = self.backend.multiply(self._coarsest_inverse(shift, rhs.dtype), sides.pop())
        self._ascend(coarsest, sides, shift, out)

    def _ascend(self, block: Array, sides: list[Array], shift: float, out: Array) -> None:
        for depth, groups in reversed(list(enumerate(self.transfers))):
            level, side = self.levels[depth], sides[depth]
            self.pencil.tally(level.graph)
            block = self.backend.prolong(level, groups, block, side, shift, None if depth else out)
            if depth and side is None:  # a starting block gains more from a sweep here than from an iteration
                self.pencil.tally(level.graph)
                block = self.backend.smooth(level, block, None, shift)

    def _coarsest_inverse(self, shift: float, dtype: np.dtype) -> Graph:
        """(L + shift M)⁻¹ off the null space, as a full graph; rebuilt when the shift has moved far."""
        if self._inverse is None or not 0.5 < shift / self._inverse[0] < 2:
            n, skip = len(self.values), self.skip
            inverse = self.vectors[:, skip:] / (self.values[skip:] + shift) @ self.vectors[:, skip:].T
            columns = np.tile(np.arange(n, dtype=np.int32), n)
            parts: list[np.ndarray] = [np.arange(n + 1) * n, columns, inverse.astype(dtype).ravel()]
            self._inverse = shift, Graph(*map(self.backend.from_host, parts))
        return self._inverse[1]


def coarser(backend: Backend, fine: Level, protected: int, free: Array | None = None) -> tuple[Level, Groups]:
    """The next level of a float32 pencil, and the groups that form it.

    The `protected` most weakly tied nodes join no others: they may be all that is left of a wanted vector.
    Nor do those that are not `free`.
    """
    if fine.mass is not fine.degree:
        tie = fine.degree / fine.mass
        tied = tie >= backend.xp.sort(tie)[min(protected, len(tie) // 4)]
        free = tied if free is None else free & tied
    groups = backend.group(*backend.aggregate(fine.graph, free))
    graph = backend.contract(fine.graph, groups)
    volume = backend.group_sums(groups, fine.degree)
    graph = graph.with_weights(backend.in_series(graph, backend.row_sums(graph), volume, groups))
    return Level(graph, backend.row_sums(graph), backend.group_sums(groups, fine.mass)), groups


def _pieces(weights: np.ndarray, count: int) -> np.ndarray:
    """Of a coarse level. Merging keeps their count, and the search costs as much as a level."""
    return np.zeros(len(weights), np.int32) if count == 1 else connected_components(weights > 0)[1]
