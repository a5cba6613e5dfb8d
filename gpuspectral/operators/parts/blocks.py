"""The operator of eigen/lobpcg.py with its blocks in parts, and the first levels of its multigrid.

Each part coarsens its own nodes until a level fits one task, whose `Multigrid` does the rest. The client sees
only Gram matrices. Interpolating the coarse eigenvectors without iterating would be quicker, but on real
scans it gives different clusters from one device.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...backends.cpu.ritz import HostRitz
from ...backends.interface import Array, Backend, Groups, Level
from ...backends.interface.graphs import in_series
from ...eigen.lobpcg import Lobpcg
from ...eigen.multigrid import Multigrid
from ...eigen.pencil import Pencil, Spectrum, block_width
from ...eigen.solve import FINEST_TOLERANCE, TOLERANCE, smallest_eigenpairs
from ...graph.precomputed import LIGHTEST
from ...report import Report
from ...settings import Settings
from ...sparse.graphs import Components
from .gathered import Gathered, Problem
from .graph import Part, Parts, concatenated
from .tasks import Future, Spread, Tasks, numbers

NODES_PER_VECTOR = 64  # the gathered level may have this many nodes a vector, however small the parts
# A node with less than this share of its degree inside its part is not merged: its neighbours there may
# belong to another cluster, and merging with them would hide that cut.
LEAST_INTERNAL = 0.2
STALLED = 0.8  # a level that keeps more than this share of the nodes is the last
LEAST_SHIFT = 1e-12  # only keeps the Jacobi step of a node with no edges finite


def eigenpairs(
    parts: Parts, connections: Gathered, problem: Problem, count: int, settings: Settings, report: Report
) -> Spectrum:
    """The `count` smallest eigenpairs, with the vectors in parts. `count` must exceed the components."""
    tasks = parts.halo.tasks
    width = block_width(count, connections.component_count)
    levels, groups = [parts], []
    while levels[-1].size > max(problem.part_size, NODES_PER_VECTOR * width):
        coarse, members = levels[-1].contracted(tasks.each(_aggregate, levels[-1].each, protected=2 * width))
        ends = coarse.halo.exchange(tasks.each(_measure_groups, levels[-1].each, coarse.each, members))
        levels.append(Parts(tasks.each(_in_series, coarse.each, ends), coarse.halo))
        groups.append(members)
        if coarse.size > STALLED * levels[-2].size:
            break
    pencil = tasks.one(_gather, levels[-1].each, levels[-1].halo.ids(), unit=problem.unit)
    if not groups:
        solved = tasks.one(_solve, pencil, count=count, settings=settings)
        vectors, facts = tasks.split(solved, (0, 1)).values()
        values, converged, products, passes = tasks.collect(facts)
        report.products += products
        report.graph_passes += passes
        return Spectrum(values, parts.halo.scatter(vectors), converged)
    grid = tasks.one(lambda backend, given: Multigrid(Pencil(backend, *given), width), pencil)
    components = connections.component_labels()
    ritz = HostRitz(width, connections.component_count)
    operator = BlocksInParts(tasks, levels, groups, pencil, grid, components, ritz, problem.unit)
    tolerance = max(settings.eigen_tol or TOLERANCE, FINEST_TOLERANCE)
    random = np.random.default_rng(settings.seed)
    values, converged, steps = Lobpcg(operator, count, random).converge(tolerance)
    # An iteration passes thrice over the first and the last level, and twice over the others. The start is
    # counted as one, and a level's share of the edges as its share of the nodes.
    nodes = [level.size for level in levels]
    report.products += (steps + 1) * 2 * len(levels)
    report.graph_passes += (steps + 1) * (2 * sum(nodes) + nodes[0] + nodes[-1]) / nodes[0]
    coefficients = ritz.coefficients[:, :width].copy()
    return Spectrum(values, tasks.each(_vectors, operator.stacks, coefficients=coefficients), converged)


@dataclass
class BlocksInParts:
    """LOBPCG's operator on a graph in parts.

    Between iterations each part holds [X P Z], ghosts included, and `ritz` holds the coefficients of the next
    X and P.
    """

    tasks: Tasks
    levels: list[Parts]  # from the finest
    groups: list[Spread]  # for each level but the last, the groups that are the next one's nodes
    pencil: Future  # the last level, gathered
    grid: Future  # that level's `Multigrid`
    components: Spread
    ritz: HostRitz
    unit: float
    has_coarse_start: bool = True

    def start(self, rng: np.random.Generator, coarse: bool) -> np.ndarray:
        tasks, parts, width = self.tasks, self.levels[0].each, self.ritz.width
        seed = int(rng.integers(2**30))
        if coarse:
            block = tasks.one(_coarse_start, self.pencil, self.grid, width=width)
            steps = self._carry_up(block, [{} for _ in self.groups], LEAST_SHIFT * self.unit)
        else:
            steps = tasks.each(_noise, parts, numbers(parts), width=width, seed=seed)
        x_and_p = tasks.each(_null_space, self.components, width=width, components=self.ritz.locked)
        return tasks.total(self._project(x_and_p, {}, steps))

    def expand(self) -> np.ndarray:
        tasks, ritz, finest = self.tasks, self.ritz, self.levels[0]
        sizes = self.levels[-1].halo.sizes
        small = {"coefficients": ritz.coefficients, "values": ritz.values, "dtype": ritz.precision}
        x_and_p, *rhs = tasks.unzip(tasks.each(_residual, finest.each, self.stacks, **small), 2)
        for groups in self.groups:
            rhs.append(tasks.each(lambda backend, *given: backend.group_sums(*given), groups, rhs[-1]))
        block = tasks.one(_coarse_cycle, self.pencil, self.grid, rhs.pop(), sizes=sizes, shift=ritz.shift)
        grams = self._project(x_and_p, rhs[0], self._carry_up(block, rhs, ritz.shift))
        del x_and_p, rhs  # or the workers would keep them while the client waits
        return tasks.total(grams)

    def combine(self) -> None:
        """Does nothing: the next `expand` forms X and P, which saves a task."""

    def widen(self) -> None:
        """Does nothing: `expand` casts the blocks to the precision of `ritz`."""

    def _carry_up(self, block: Future, rhs: list[Spread], shift: float) -> Spread:
        """Interpolate the gathered level's block up to the finest level, smoothing on each.

        `rhs` has each level's right-hand side, or {} for 0. The finest level gets one Jacobi step, and the
        cheaper ones two.
        """
        blocks = self.levels[-1].halo.scatter(block)
        for depth in reversed(range(len(self.groups))):
            level = self.levels[depth]
            below = self.levels[depth + 1].halo.exchange(blocks)
            steps = 2 if depth else 1
            spreads = level.each, self.groups[depth], below, rhs[depth]
            blocks = self.tasks.each(_smooth, *spreads, shift=shift, steps=steps)
        return blocks

    def _project(self, x_and_p: Spread, residuals: Spread, steps: Spread) -> Spread:
        """Store [X P Z], where Z is `steps`, and return each part's share of the Gram matrix."""
        finest = self.levels[0]
        values = self.ritz.values if residuals else None
        spreads = finest.each, x_and_p, residuals, finest.halo.exchange(steps)
        self.stacks, grams = self.tasks.unzip(self.tasks.each(_gram, *spreads, values=values), 2)
        return grams


def _level(backend: Backend, part: Part, dtype: Any) -> Level:
    """The part's pencil. Each task builds its own, as a backend may cache tables that Dask cannot spill."""
    graph = part.graph.with_weights(part.graph.weights.astype(dtype, copy=False))
    return Level(graph, backend.row_sums(graph), part.mass.astype(dtype))


def _aggregate(backend: Backend, part: Part, protected: int) -> Array:
    """As in `Multigrid`, the most weakly linked nodes join no others."""
    inner = part.inner_graph(backend)
    degree = backend.row_sums(part.graph)[: part.own]
    linkage = degree / part.mass[: part.own]
    free = linkage >= backend.xp.sort(linkage)[min(protected, part.own // 4)]
    return backend.aggregate(inner, free & (backend.row_sums(inner) >= LEAST_INTERNAL * degree))[0]


def _measure_groups(backend: Backend, fine: Part, coarse: Part, groups: Groups) -> Array:
    cut, volume = backend.row_sums(coarse.graph), backend.group_sums(groups, backend.row_sums(fine.graph))
    return backend.xp.column_stack([cut, volume, groups.sizes.astype(np.float32)])


def _in_series(backend: Backend, part: Part, measures: Array) -> Part:
    return part._replace(graph=in_series(backend, part.graph, *(column.copy() for column in measures.T)))


def _gather(backend: Backend, parts: Spread, ids: Spread, unit: float) -> tuple[Level, Components, float]:
    """Join the parts of the last level, and return the arguments of its `Pencil`."""
    part = concatenated(backend, parts, ids)
    return _level(backend, part, np.float32), Components(*backend.components(part.graph)), unit


def _solve(backend: Backend, given: Any, count: int, settings: Settings) -> tuple[Array, Any]:
    pencil = Pencil(backend, *given)
    found = smallest_eigenpairs(pencil, count, "auto", settings.eigen_tol, settings.seed)
    return found.vectors, (found.values, found.converged, pencil.products, pencil.graph_passes)


def _coarse_start(backend: Backend, given: Any, grid: Multigrid, width: int) -> Array:
    pencil = Pencil(backend, *given)
    block = backend.xp.zeros((pencil.size, width), np.float32)
    if grid.first is not None:  # if not, the block stays 0 and LOBPCG restarts from noise
        grid.start(pencil, block)
    return block


def _coarse_cycle(
    backend: Backend, given: Any, grid: Multigrid, rhs: Spread, sizes: dict[int, int], shift: float
) -> Array:
    block = backend.xp.concatenate([rhs[part][: sizes[part]] for part in sorted(rhs)])
    grid.cycle(Pencil(backend, *given), block, shift, block)
    return block


def _null_space(backend: Backend, labels: Array, width: int, components: int) -> Array:
    x_and_p = backend.xp.zeros((2, len(labels), width), np.float32)
    x_and_p[0] = backend.from_host(np.eye(components, width, dtype=np.float32))[labels]
    return x_and_p


def _noise(backend: Backend, part: Part, number: int, width: int, seed: int) -> Array:
    return backend.noise((len(part.mass), width), seed + number, np.float32) / part.mass[:, None] ** 0.5


def _residual(
    backend: Backend, part: Part, stack: Array, coefficients: np.ndarray, values: np.ndarray, dtype: Any
) -> tuple[Array, Array]:
    """The next [X P], and the residual R of the new X, which is 0 on the ghosts."""
    x_and_p = backend.xp.empty((2, *stack.shape[1:]), dtype)
    backend.combine(stack.astype(dtype, copy=False), coefficients, x_and_p)
    residual = backend.laplacian_product(_level(backend, part, dtype), x_and_p[0], values)
    residual[part.own :] = 0
    return x_and_p, residual


def _smooth(
    backend: Backend, part: Part, groups: Groups, below: Array, rhs: Array | None, shift: float, steps: int
) -> Array:
    block = backend.take_rows(below, groups.labels)
    level, ghosts = _level(backend, part, block.dtype), block[part.own :]
    for _ in range(steps):
        block = backend.smooth(level, block, rhs, shift)
        block[part.own :] = ghosts
    return block


def _gram(backend: Backend, part: Part, x_and_p: Array, residual: Array, step: Array, values: Array) -> tuple:
    """[X P Z], and the share of the Gram matrix that the part's own nodes give."""
    level, blocks = _level(backend, part, step.dtype), backend.lobpcg_blocks(step.shape[1])
    stack = backend.xp.empty((blocks, *step.shape), step.dtype)
    stack[:2], stack[2], stack[3:4] = x_and_p, step, 0 if residual is None else residual
    level.mass[part.own :] = LIGHTEST  # a ghost must add nothing; not 0, as CUDA divides by its root
    return stack[:3].copy(), backend.to_host(backend.project(level, stack, values))


def _vectors(backend: Backend, stack: Array, coefficients: np.ndarray) -> Array:
    vectors = backend.xp.empty_like(stack[:1])
    backend.combine(stack, coefficients, vectors)
    return vectors[0]
