"""The operator of eigen/lobpcg.py with its blocks in parts, and the first levels of its multigrid.

Each part coarsens its own nodes until a level fits one task, whose `Multigrid` does the rest. The caller sees
only Gram matrices. The coarse solution alone would be quicker, but on real scans it finds other clusters.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...backends.cpu.ritz import HostRitz
from ...backends.interface import Array, Backend, Groups, Level
from ...eigen.lobpcg import Lobpcg
from ...eigen.multigrid import Multigrid
from ...eigen.pencil import Pencil, Spectrum, block_width
from ...eigen.solve import FINEST_TOLERANCE, TOLERANCE, smallest_eigenpairs
from ...report import Report
from ...settings import Settings
from ...sparse.pieces import Pieces
from .gathered import Gathered, Problem
from .graph import Part, Parts, whole
from .tasks import Future, Spread, Tasks, numbers

NODES_PER_VECTOR = 64  # the gathered level may have this many, however small the parts
# A node with less weight at home than this share of its degree joins no other: its neighbours at home may be
# those of another cluster, and merging with them would hide that cut.
AT_HOME = 0.2
STALLED = 0.8  # a level that keeps more than this share of the nodes is the last
LEAST_SHIFT = 1e-12  # only keeps the Jacobi step of a node with no edges finite
START_STEPS = 3  # times as many Jacobi steps for the starting block, which saves an iteration
GHOST_MASS = 1e-30  # so that a ghost adds nothing to a Gram matrix; CUDA divides by its root
CYCLE_PASSES = 3  # over the gathered level: down and up, on levels that shrink about threefold


def eigenpairs(
    parts: Parts, components: Gathered, problem: Problem, count: int, settings: Settings, report: Report
) -> Spectrum:
    """The `count` smallest, which are more than the components. The vectors are a spread."""
    tasks, width = parts.borders.tasks, block_width(count, components.pieces)
    levels, groups = [parts], []
    while levels[-1].size > max(problem.part_size, NODES_PER_VECTOR * width):
        coarse, members = levels[-1].contracted(tasks.each(_aggregate, levels[-1].each, protected=2 * width))
        ends = coarse.borders.exchange(tasks.each(_measure_groups, levels[-1].each, coarse.each, members))
        levels.append(Parts(tasks.each(_in_series, coarse.each, ends), coarse.borders))
        groups.append(members)
        if coarse.size > STALLED * levels[-2].size:
            break
    pencil = tasks.one(_gather, levels[-1].each, levels[-1].borders.names(), unit=problem.unit)
    if not groups:
        solved = tasks.one(_solve, pencil, count=count, settings=settings)
        vectors, facts = tasks.split(solved, (0, 1)).values()
        values, converged, products, passes = tasks.collect(facts)
        report.products, report.graph_passes = report.products + products, report.graph_passes + passes
        return Spectrum(values, parts.borders.scatter(vectors), converged)
    grid = tasks.one(lambda backend, given: Multigrid(Pencil(backend, *given), width), pencil)
    pieces, ritz = components.piece_labels(), HostRitz(width, components.pieces)
    operator = SpreadBlocks(tasks, levels, groups, pencil, grid, pieces, ritz, problem.unit, report)
    tolerance = max(settings.eigen_tol or TOLERANCE, FINEST_TOLERANCE)
    values, converged, _ = Lobpcg(operator, count, np.random.default_rng(settings.seed)).converge(tolerance)
    coefficients = ritz.coefficients[:, :width].copy()
    return Spectrum(values, tasks.each(_vectors, operator.stacks, coefficients=coefficients), converged)


@dataclass
class SpreadBlocks:
    """Between iterations a part holds [X P Z] with its ghosts' rows, and `ritz` how to combine them."""

    tasks: Tasks
    levels: list[Parts]  # from the finest
    groups: list[Spread]  # which form the next level
    pencil: Future  # the last level, gathered
    grid: Future  # and its `Multigrid`
    pieces: Spread
    ritz: HostRitz
    unit: float
    report: Report
    has_coarse_start: bool = True

    def start(self, rng: np.random.Generator, coarse: bool) -> np.ndarray:
        tasks, parts, width, seed = self.tasks, self.levels[0].each, self.ritz.width, int(rng.integers(2**30))
        if coarse:
            block = tasks.one(_coarse_start, self.pencil, self.grid, width=width)
            steps = self._carry_up(block, [{} for _ in self.groups], LEAST_SHIFT * self.unit)
        else:
            steps = tasks.each(_noise, parts, numbers(parts), width=width, seed=seed)
        known = tasks.each(_null_space, self.pieces, width=width, pieces=self.ritz.locked)
        return tasks.total(self._project(known, {}, steps))

    def expand(self) -> np.ndarray:
        tasks, ritz, finest, sizes = self.tasks, self.ritz, self.levels[0], self.levels[-1].borders.sizes
        small = {"coefficients": ritz.coefficients, "values": ritz.values, "dtype": ritz.precision}
        known, *sides = tasks.unzip(tasks.each(_residual, finest.each, self.stacks, **small), 2)
        for groups in self.groups:
            sides.append(tasks.each(lambda backend, *given: backend.group_sums(*given), groups, sides[-1]))
        block = tasks.one(_coarse_cycle, self.pencil, self.grid, sides.pop(), sizes=sizes, shift=ritz.shift)
        self._tally(2, finest.size + CYCLE_PASSES * self.levels[-1].size)
        grams = self._project(known, sides[0], self._carry_up(block, sides, ritz.shift))
        del known, sides  # or the workers would keep them while the client waits
        return tasks.total(grams)

    def combine(self) -> None:
        """Left to the next `expand`, which saves a task."""

    def widen(self) -> None:
        """`expand` follows the precision of `ritz`."""

    def _carry_up(self, block: Future, sides: list[Spread], shift: float) -> Spread:
        """From the gathered level to the finest, with a Jacobi step there and two on the cheaper levels."""
        blocks = self.levels[-1].borders.scatter(block)
        for depth in reversed(range(len(self.groups))):
            level, below = self.levels[depth], self.levels[depth + 1].borders.exchange(blocks)
            steps = (2 if depth else 1) * (1 if sides[depth] else START_STEPS)
            spreads = level.each, self.groups[depth], below, sides[depth]
            blocks = self.tasks.each(_smooth, *spreads, shift=shift, steps=steps)
            self._tally(steps, steps * level.size)
        return blocks

    def _project(self, known: Spread, residuals: Spread, steps: Spread) -> Spread:
        """Each part's share of the Gram matrix."""
        finest, values = self.levels[0], self.ritz.values if residuals else None
        spreads = finest.each, known, residuals, finest.borders.exchange(steps)
        self.stacks, grams = self.tasks.unzip(self.tasks.each(_gram, *spreads, values=values), 2)
        self._tally(1, finest.size)
        return grams

    def _tally(self, products: int, nodes: int) -> None:
        """A level's share of the edges is taken to be its share of the nodes."""
        self.report.products += products
        self.report.graph_passes += nodes / self.levels[0].size


def _level(backend: Backend, part: Part, dtype: Any) -> Level:
    """Made anew in each task: a backend may keep tables with it, which a worker could not spill."""
    graph = part.graph.with_weights(part.graph.weights.astype(dtype, copy=False))
    return Level(graph, backend.row_sums(graph), part.mass.astype(dtype))


def _aggregate(backend: Backend, part: Part, protected: int) -> Array:
    """As in `Multigrid`, the most weakly tied nodes join no others."""
    inner, degree = part.inner_graph(backend), backend.row_sums(part.graph)[: part.own]
    tie = degree / part.mass[: part.own]
    free = tie >= backend.xp.sort(tie)[min(protected, part.own // 4)]
    return backend.aggregate(inner, free & (backend.row_sums(inner) >= AT_HOME * degree))[0]


def _measure_groups(backend: Backend, fine: Part, coarse: Part, groups: Groups) -> Array:
    cut, volume = backend.row_sums(coarse.graph), backend.group_sums(groups, backend.row_sums(fine.graph))
    return backend.xp.column_stack([cut, volume, backend.xp.diff(groups.starts).astype(np.float32)])


def _in_series(backend: Backend, part: Part, measures: Array) -> Part:
    xp, (cut, volume, members) = backend.xp, (column.copy() for column in measures.T)
    sizes = Groups(None, None, xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(members.astype(np.int64))]))
    return part._replace(graph=part.graph.with_weights(backend.in_series(part.graph, cut, volume, sizes)))


def _gather(backend: Backend, parts: Spread, names: Spread, unit: float) -> tuple[Level, Pieces, float]:
    """The arguments of a `Pencil`."""
    part = whole(backend, parts, names)
    return _level(backend, part, np.float32), Pieces(*backend.components(part.graph)), unit


def _solve(backend: Backend, given: Any, count: int, settings: Settings) -> tuple[Array, Any]:
    pencil = Pencil(backend, *given)
    found = smallest_eigenpairs(pencil, count, "auto", settings.eigen_tol, settings.seed)
    return found.vectors, (found.values, found.converged, pencil.products, pencil.graph_passes)


def _coarse_start(backend: Backend, given: Any, grid: Multigrid, width: int) -> Array:
    pencil = Pencil(backend, *given)
    block = backend.xp.zeros((pencil.size, width), np.float32)
    if grid.first is not None:  # or else LOBPCG finds the block's rank wanting, and starts again from noise
        grid.start(pencil, block)
    return block


def _coarse_cycle(
    backend: Backend, given: Any, grid: Multigrid, sides: Spread, sizes: dict[int, int], shift: float
) -> Array:
    block = backend.xp.concatenate([sides[part][: sizes[part]] for part in sorted(sides)])
    grid.cycle(Pencil(backend, *given), block, shift, block)
    return block


def _null_space(backend: Backend, labels: Array, width: int, pieces: int) -> Array:
    known = backend.xp.zeros((2, len(labels), width), np.float32)
    known[0] = backend.from_host(np.eye(pieces, width, dtype=np.float32))[labels]
    return known


def _noise(backend: Backend, part: Part, number: int, width: int, seed: int) -> Array:
    return backend.noise((len(part.mass), width), seed + number, np.float32) / part.mass[:, None] ** 0.5


def _residual(
    backend: Backend, part: Part, stack: Array, coefficients: np.ndarray, values: np.ndarray, dtype: Any
) -> tuple[Array, Array]:
    """The next [X P], and R."""
    known = backend.xp.empty((2, *stack.shape[1:]), dtype)
    backend.combine(stack.astype(dtype, copy=False), coefficients, known)
    residual = backend.laplacian_product(_level(backend, part, dtype), known[0], values)
    residual[part.own :] = 0
    return known, residual


def _smooth(
    backend: Backend, part: Part, groups: Groups, below: Array, side: Array | None, shift: float, steps: int
) -> Array:
    block = backend.take_rows(below, groups.labels)
    level, ghosts = _level(backend, part, block.dtype), block[part.own :]
    for _ in range(steps):
        block = backend.smooth(level, block, side, shift)
        block[part.own :] = ghosts
    return block


def _gram(backend: Backend, part: Part, known: Array, residual: Array, step: Array, values: Array) -> tuple:
    """[X P Z], and the share of the Gram matrix that the part's own nodes give."""
    level, blocks = _level(backend, part, step.dtype), backend.lobpcg_blocks(step.shape[1])
    stack = backend.xp.empty((blocks, *step.shape), step.dtype)
    stack[:2], stack[2], stack[3:4] = known, step, 0 if residual is None else residual
    level.mass[part.own :] = GHOST_MASS
    return stack[:3].copy(), backend.to_host(backend.project(level, stack, values))


def _vectors(backend: Backend, stack: Array, coefficients: np.ndarray) -> Array:
    vectors = backend.xp.empty_like(stack[:1])
    backend.combine(stack, coefficients, vectors)
    return vectors[0]
