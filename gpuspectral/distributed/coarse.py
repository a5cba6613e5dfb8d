"""The tasks of the one device that holds the gathered level."""

import copy
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend, Graph, Level
from ..eigen.multigrid import Multigrid
from ..eigen.pencil import Pencil
from ..eigen.solve import smallest_eigenpairs
from ..settings import Settings
from ..sparse.pieces import Pieces
from .tasks import Spread, in_order, spans


class Coarse(NamedTuple):
    """A pencil with no backend, which cannot be sent from one worker to another."""

    level: Level
    pieces: Pieces
    unit: float
    sizes: dict[int, int]  # how many of the nodes are each part's

    def pencil(self, backend: Backend) -> Pencil:
        return Pencil(backend, self.level, self.pieces, self.unit)

    def by_part(self, block: Array) -> Spread:
        return {part: block[span].copy() for part, span in spans(self.sizes).items()}


class Work(NamedTuple):
    products: int
    entries: float  # that they read


def coarse_problem(backend: Backend, graph: Graph, columns: Spread, pieces: int, unit: float) -> Coarse:
    """`columns` has each part's masses and pieces."""
    mass, labels = map(backend.xp.concatenate, zip(*in_order(columns), strict=True))
    sizes = {part: len(masses) for part, (masses, _) in columns.items()}
    return Coarse(Level(graph, backend.row_sums(graph), mass), Pieces(labels, pieces), unit, sizes)


def solve(backend: Backend, coarse: Coarse, count: int, settings: Settings) -> tuple[Spread, tuple[Any, ...]]:
    pencil = coarse.pencil(backend)
    found = smallest_eigenpairs(pencil, count, "auto", settings.eigen_tol, settings.seed)
    return coarse.by_part(found.vectors), (
        found.values,
        found.converged,
        pencil.products,
        pencil.graph_passes,
    )


def make_grid(backend: Backend, coarse: Coarse, width: int) -> tuple[Multigrid, np.ndarray]:
    """The grid without its pencil and backend, and its coarsest eigenvalues."""
    grid = Multigrid(coarse.pencil(backend), width)
    del grid.pencil, grid.backend
    return grid, grid.values


def start(backend: Backend, coarse: Coarse, grid: Multigrid, width: int, seed: int) -> tuple[Spread, Work]:
    grid = _attached(grid, coarse.pencil(backend))
    block = backend.xp.empty((grid.pencil.size, width), np.float32)
    grid.start(block, np.random.default_rng(seed))
    return coarse.by_part(block), _work(grid.pencil)


def cycle(
    backend: Backend, coarse: Coarse, grid: Multigrid, sides: Spread, shift: float
) -> tuple[Spread, Work]:
    grid, side = _attached(grid, coarse.pencil(backend)), backend.xp.concatenate(in_order(sides))
    block, scratch = backend.xp.empty((2, *side.shape), side.dtype)
    grid.use(side.dtype)
    grid.cycle(side, shift, block, scratch)
    return coarse.by_part(block), _work(grid.pencil)


def _attached(grid: Multigrid, pencil: Pencil) -> Multigrid:
    """A copy, since a cycle remembers its shift, and a task must not depend on those before it."""
    grid = copy.copy(grid)
    grid.pencil, grid.backend = pencil, pencil.backend
    return grid


def _work(pencil: Pencil) -> Work:
    return Work(pencil.products, pencil.graph_passes * pencil.level.graph.entries)
