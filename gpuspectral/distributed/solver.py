"""The LOBPCG of eigen/lobpcg.py with its blocks spread over the parts.

L is the sum of the parts' own Laplacians and the borders'. An iteration visits a part's finest level twice:
for the residual, and after the multigrid cycle for the Gram matrix, which is all that the client sees.
The coarse solution alone would be quicker, but on real scans it finds other clusters.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from distributed import Future

from ..backends.cpu.ritz import HostRitz
from ..backends.interface import Array, Backend, Groups
from ..eigen.lobpcg import Lobpcg
from ..eigen.pencil import Pencil, Spectrum, block_width
from ..eigen.solve import FINEST_TOLERANCE, TOLERANCE
from ..report import Report
from ..settings import Settings
from ..sparse.pieces import Pieces
from . import coarse
from .borders import Border, across, all_sides, at_ends
from .graph import Parts
from .levels import Finest, Hierarchy, Slab, build_hierarchy, climb, for_one_task
from .tasks import Spread, Tasks, in_order

COARSE_SHARE = 1 / 2  # of a part's size: the other workers wait while one device works on the gathered level
LEAST_COARSE = 64  # nodes for each vector; a graph no larger than this is solved on one device


def eigenvectors(
    tasks: Tasks, parts: Parts, pieces: Pieces, count: int, settings: Settings, report: Report
) -> tuple[Spectrum, Finest]:
    """The `count` smallest eigenpairs, with a spread of vectors, and the level that they belong to."""
    width = block_width(count, pieces.number)
    most = max(COARSE_SHARE * min(parts.part_size, parts.size), LEAST_COARSE * width)
    levels = build_hierarchy(tasks, parts, pieces, settings.laplacian, width, most)
    if not levels.rungs:
        vectors, facts = tasks.pair(tasks.one(coarse.solve, levels.coarse, count=count, settings=settings))
        values, converged, report.products, report.graph_passes = tasks.collect(facts)
        return Spectrum(values, tasks.split(vectors, levels.finest.masses), converged), levels.finest
    grid, facts = tasks.pair(tasks.one(coarse.make_grid, levels.coarse, width=width))
    coarsest = tasks.collect(facts)
    state = SpreadIteration(tasks, levels, parts.borders, pieces, grid, coarsest, width, report)
    tolerance = TOLERANCE if settings.eigen_tol is None else max(settings.eigen_tol, FINEST_TOLERANCE)
    rng = np.random.default_rng(settings.seed)
    values, converged, _ = Lobpcg(state, count, rng).converge(tolerance)
    return Spectrum(values, state.vectors(), converged), levels.finest


class SpreadIteration:
    """Between iterations a part holds [X P Z], and the client the coefficients of the next X and P."""

    def __init__(
        self,
        tasks: Tasks,
        levels: Hierarchy,
        borders: Spread,
        pieces: Pieces,
        grid: Future,
        coarsest: np.ndarray,
        width: int,
        report: Report,
    ) -> None:
        self.width, self.locked, self.ritz = width, pieces.number, HostRitz(width, pieces.number)
        self.unit, self.has_coarse_start = levels.unit, len(coarsest) > width
        self.tasks, self.levels, self.borders, self.pieces = tasks, levels, borders, pieces.labels
        self.grid, self.coarsest, self.report, self.finest = grid, coarsest, report, levels.rungs[0]
        self.stacks: Spread = {}
        self.jumps: Spread = {}  # of the stacks, along each edge of the border

    def start(self, rng: np.random.Generator, smooth: bool) -> np.ndarray:
        tasks, seed = self.tasks, int(rng.integers(2**30))
        shift = 0.0
        from_below: Sequence[Spread] = [{}, {}]
        if smooth:
            shift = 1e-3 * max(self.coarsest[self.locked], 1e-15 * self.coarsest[-1])
            begun = tasks.one(coarse.start, self.levels.coarse, self.grid, width=self.width, seed=seed)
            from_below = self._ascend(begun, [{} for _ in self.levels.rungs], shift)
        seeds = {part: seed + part for part in self.borders}
        spreads = self.finest.slabs, self.finest.groups, *from_below, self.borders, self.pieces, seeds
        constants: dict[str, Any] = {"width": self.width, "locked": self.locked, "shift": shift}
        return self._project(tasks.unzip(tasks.each(_begin, *spreads, **constants), 3))

    def widen(self) -> None:
        pass

    def combine(self) -> None:
        pass

    def expand(self) -> np.ndarray:
        tasks, rungs, ritz, shift = self.tasks, self.levels.rungs, self.ritz, self.ritz.shift
        groups = {part: [rung.groups[part] for rung in rungs] for part in self.borders}
        constants = {"coefficients": ritz.coefficients, "values": ritz.values, "dtype": ritz.precision}
        self.stacks, *sides = tasks.unzip(
            tasks.each(_residual, self.finest.slabs, groups, self.stacks, self.jumps, **constants),
            len(rungs) + 1,
        )
        self._tally(1, self.finest.entries)
        cycled = tasks.one(coarse.cycle, self.levels.coarse, self.grid, sides.pop(), shift=shift)
        from_below = self._ascend(cycled, [self.stacks, *sides], shift)
        spreads = self.finest.slabs, self.finest.groups, *from_below, self.borders, self.stacks
        expanded = tasks.unzip(tasks.each(_expand, *spreads, shift=shift), 3)
        del spreads, from_below, sides  # or the workers would keep them while the client waits
        return self._project(expanded)

    def vectors(self) -> Spread:
        return self.tasks.each(_combined, self.stacks, coefficients=self.ritz.coefficients[:, : self.width])

    def _ascend(self, below: Future, sides: list[Spread], shift: float) -> list[Spread]:
        """From the gathered level's block to that of the second level, and its rows beyond the border."""
        tasks, (whole, work) = self.tasks, self.tasks.pair(below)
        blocks = tasks.split(whole, self.borders)
        for depth, rung in reversed(list(enumerate(self.levels.rungs))):
            far = across(tasks, rung.parents, blocks, self.levels.routes)
            steps = 2 if 4 * rung.entries < self.finest.entries else 1
            self._tally(steps, steps * rung.entries)
            if depth:
                blocks = tasks.each(
                    _climb, rung.slabs, rung.groups, blocks, far, sides[depth], shift=shift, steps=steps
                )
        self._tally(*tasks.collect(work))
        return [blocks, far]

    def _project(self, expanded: list[Spread]) -> np.ndarray:
        tasks, (self.stacks, near, grams) = self.tasks, expanded
        far = tasks.deliver(near, near, self.levels.routes)
        self.jumps, grams = tasks.unzip(tasks.each(_cross, self.borders, near, far, grams), 2)
        self._tally(1, self.finest.entries)
        return np.sum(in_order(tasks.collect(grams)), axis=0)

    def _tally(self, products: int, entries: float) -> None:
        self.report.products += products
        self.report.graph_passes += entries / self.finest.entries


def _climb(
    backend: Backend,
    slab: Slab,
    groups: Groups,
    block: Array,
    far: Spread,
    side: Array | None,
    shift: float,
    steps: int,
) -> Array:
    return climb(backend, for_one_task(backend, slab, block.dtype), groups, block, far, side, shift, steps)


def _begin(
    backend: Backend,
    slab: Slab,
    groups: Groups,
    block: Array | None,
    far: Spread,
    border: Border,
    pieces: Array,
    seed: int,
    width: int,
    locked: int,
    shift: float,
) -> tuple[Any, ...]:
    """X is the null space, and Z comes from the coarse `block`, or else from noise."""
    slab = for_one_task(backend, slab, np.dtype(np.float32))
    stack = backend.xp.zeros((5, len(pieces), width), np.float32)
    Pencil(backend, slab.level, Pieces(pieces, locked)).write_null_space(stack[0])
    if block is None:
        stack[2] = backend.noise(stack[2].shape, seed, np.float32) / backend.xp.sqrt(slab.level.mass)[:, None]
    else:
        stack[2] = climb(backend, slab, groups, block, far, None, shift, 1)
    return _measure(backend, slab, border, stack)


def _residual(
    backend: Backend,
    slab: Slab,
    transfers: list[Groups],
    stack: Array,
    jumps: Array | None,
    coefficients: np.ndarray,
    values: np.ndarray,
    dtype: np.dtype,
) -> tuple[Array, ...]:
    """[X P R], and R on each coarser level."""
    (level, rim, reach), result = for_one_task(backend, slab, dtype), backend.xp.empty(stack.shape, dtype)
    backend.combine(stack.astype(dtype, copy=False), coefficients, result[:2])
    sides = [backend.laplacian_product(level, result[0], values, result[2])]
    if jumps is not None:
        jumps = _combined(backend, jumps.astype(dtype, copy=False), coefficients[:, : len(values)])
        sides[0][rim] += backend.multiply(reach, jumps)
    for groups in transfers:
        sides.append(backend.group_sums(groups, sides[-1]))
    return result, *sides[1:]


def _expand(
    backend: Backend,
    slab: Slab,
    groups: Groups,
    block: Array,
    far: Spread,
    border: Border,
    known: Array,
    shift: float,
) -> tuple[Any, ...]:
    slab = for_one_task(backend, slab, known.dtype)
    step = climb(backend, slab, groups, block, far, known[2], shift, 1)
    stack = backend.xp.empty((5, *step.shape), step.dtype)
    stack[:2], stack[2], stack[3] = known[:2], step, known[2]
    del step
    return _measure(backend, slab, border, stack)


def _measure(backend: Backend, slab: Slab, border: Border, stack: Array) -> tuple[Array, Spread, np.ndarray]:
    """Of [X P Z R ·]: the first three, their rows on the border, and the Gram matrix without the border."""
    backend.laplacian_product(slab.level, stack[2], out=stack[4])
    gram = backend.gram(stack[:3], stack, slab.level.mass, 3)
    ends = [at_ends(backend, border, block) for block in stack[:3]]
    near = {other: backend.xp.stack([each[other] for each in ends]) for other in border}
    return stack[:3].copy(), near, gram


def _cross(
    backend: Backend, border: Border, near: Spread, far: Spread, gram: np.ndarray
) -> tuple[Array | None, np.ndarray]:
    """The jumps, and the Gram matrix with this side's half of Σ w (sᵢ − sⱼ)ᵀ (zᵢ − zⱼ)."""
    if not border:
        return None, gram
    jumps = backend.xp.concatenate([near[other] - far[other] for other in sorted(border)], axis=1)
    weights, gram = all_sides(backend, border)[1].astype(jumps.dtype), gram.copy()
    gram[:, -jumps.shape[2] :] += backend.gram(jumps, jumps[2:], weights, 1) / 2
    return jumps, gram


def _combined(backend: Backend, stack: Array, coefficients: np.ndarray) -> Array:
    result = backend.xp.empty_like(stack[:1])
    backend.combine(stack, np.ascontiguousarray(coefficients), result)
    return result[0]
