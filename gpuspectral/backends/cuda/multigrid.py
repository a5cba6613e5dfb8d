"""The multigrid hierarchy and its cycle on CUDA: one launch and one wait to build, three launches a cycle."""

import math
from typing import NamedTuple

import cupy
import numpy as np

from ..interface import Array, Flag, Level
from ..interface.blocks import DAMPING, PACK
from ..interface.graphs import MOST_SOFTENING, RESISTANCE
from ..interface.multigrid import PARENTS, Coarsening, Hierarchy, Modes
from .blocks import lanes_of
from .graphs import AMPLE_BYTES, CONTRACTION_PHASES, ELECTION, ELECTION_PHASES, FIXED_BYTES, TEAM, parts
from .launch import kernels
from .phases import SORT_PHASES, arena, in_phases, tally_words, zeroed
from .ritz import HOST_SIZE
from .transfers import upload

LEAST_SHRINKING = 8 / 5  # each level is assumed to have at least this many times the next one's nodes
LEVEL_PHASES = ELECTION_PHASES + SORT_PHASES + CONTRACTION_PHASES + 13
HEADER = 4  # int64 values in the kernel's report, ahead of the layouts
SPARE_LANES = 4  # as in kernels/cycle.cu
# The kernel's two buffers: what the cycle keeps, and scratch. If one is too small the kernel is run again
# with more. The usual sizes suit the neighbour graphs of surfaces and solids, whose levels shrink over
# threefold. With them, building takes less memory than iterating.
KEPT_BYTES, WORST_KEPT_BYTES = 66, 160  # for each node
# For each entry of the graph, or of three times Q if that is larger.
SCRATCH_BYTES, WORST_SCRATCH_BYTES = 8, 40


class Layout(NamedTuple):
    """A coarse level's sizes, and the byte offsets of its arrays, as in kernels/layout.cuh."""

    n: int
    entries: int
    parents: int
    shares: int
    starts: int
    children: int
    child_shares: int
    degree: int
    mass: int
    indptr: int
    indices: int
    weights: int


class Transfers(NamedTuple):
    kept: Array  # the buffer that holds every level's arrays
    layouts: Array  # int64, a `Layout` for each level
    up: tuple[Array, Array]  # the finest level's Q, as views of `kept`: parents and shares
    down: tuple[Array, Array, Array]  # Qᵀ: starts, children and their shares
    degree: Array  # of the finest level
    mass: Array


class CudaMultigrid:
    # These are estimated: an H100 builds a small level in 0.2 ms, and iterates on 1M points in 1 ms.
    free_size, dense_per_sparse = 64, 0.012

    def coarsen(self, level: Level, protected: int, coarsest: int) -> Coarsening:
        graph, n = level.graph, level.graph.size
        levels = int(math.log(n, LEAST_SHRINKING)) + 3
        reported = HEADER + len(Layout._fields) * levels
        items = max(graph.entries, 3 * PARENTS * n)
        kept_size = FIXED_BYTES + _usual(KEPT_BYTES * n, WORST_KEPT_BYTES * n)
        graphs_size = FIXED_BYTES + _usual(SCRATCH_BYTES * items, WORST_SCRATCH_BYTES * items)
        pencil = *parts(graph), level.degree, level.mass, protected, coarsest, levels
        rules = *ELECTION, DAMPING, RESISTANCE, MOST_SOFTENING
        while True:
            tallies, report = zeroed(LEVEL_PHASES * levels, reported + coarsest * (coarsest + 1) // 2)
            kept, graphs = arena(kept_size), arena(graphs_size)
            dense = report[reported:].view(np.float32)
            arguments = report[:reported], *kept, *graphs, *pencil, *rules, dense
            in_phases(kernels("hierarchy").build_levels, n * TEAM, tallies, *arguments)
            found = (report if coarsest <= HOST_SIZE else report[:reported]).get()
            depth, kept_lacks, graphs_lack, used = found[:HEADER].tolist()
            if not kept_lacks and not graphs_lack:
                break
            # The kernel reports only its shortfall at the point where it stopped, so add half again.
            kept_size = (kept_size + kept_lacks) * 3 // 2 if kept_lacks else kept_size
            graphs_size = (graphs_size + graphs_lack) * 3 // 2 if graphs_lack else graphs_size
            del kept, graphs, arguments
        layouts = [Layout(*row) for row in found[HEADER:reported].reshape(levels, -1)[:depth].tolist()]
        sizes, entries = [each.n for each in layouts], [each.entries for each in layouts]
        if sizes[-1] > coarsest:
            raise RuntimeError(f"merging stalled at {sizes[-1]:,} nodes, short of {coarsest:,}")
        finest = *_finest(kept[0], layouts[0], n), level.degree, level.mass
        transfers = Transfers(kept[0][:used], report[HEADER:reported], *finest)
        dense = found[reported:].view(np.float32) if coarsest <= HOST_SIZE else dense
        rows = dense.reshape(coarsest, coarsest + 1)[: sizes[-1]]
        hierarchy = Hierarchy((n, *sizes), (graph.entries, *entries), transfers)
        return Coarsening(hierarchy, graphs[0], rows[:, : sizes[-1]], rows[:, coarsest])

    def carry_up(self, coarsening: Coarsening, block: Array, shift: float) -> Array:
        hierarchy, packs = coarsening.hierarchy, block.shape[1] // PACK
        kept, layouts, *_ = hierarchy.transfers
        size, depth = hierarchy.sizes[1], len(hierarchy.sizes) - 1
        if depth == 1:
            return block
        scratch, out = (cupy.empty((size, block.shape[1]), block.dtype) for _ in range(2))
        arguments = kept, coarsening.graphs, layouts, depth, packs, block, scratch, out, shift, DAMPING
        in_phases(kernels("cycle", Real=block.dtype).carry_up, size * packs, zeroed(2 * depth)[0], *arguments)
        return out

    def interpolate(self, hierarchy: Hierarchy, block: Array, out: Array) -> None:
        up, n, packs = hierarchy.transfers.up, len(out), out.shape[1] // PACK
        prolong = kernels("cycle", Real=out.dtype).prolong_finest
        prolong.over(n * packs, *up, n, packs, block, None, out, None, None, None, DAMPING, None)

    def cycle(
        self, hierarchy: Hierarchy, modes: Modes, rhs: Array, shift: Array, out: Array, skip: Flag = None
    ) -> None:
        kept, layouts, up, down, degree, mass = hierarchy.transfers
        n, *sizes = hierarchy.sizes
        module, packs, depth = kernels("cycle", Real=rhs.dtype), rhs.shape[1] // PACK, len(sizes)
        coarse = cupy.empty((sum(sizes) + sizes[-1], rhs.shape[1]), rhs.dtype)
        shift = upload(shift, rhs.dtype)
        tasks, tallies = sizes[0] * packs, cupy.empty(tally_words(2 * depth), np.uint64)
        lanes = lanes_of(PARENTS * n / sizes[0], tasks)
        results = coarse[: sizes[0]], tallies, len(tallies)
        module.restrict_finest.over(tasks * lanes, *down, sizes[0], packs, lanes, rhs, *results, skip)
        below = kept, layouts, depth, packs, coarse, *modes, len(modes.values), shift, DAMPING, skip
        in_phases(module.cycle_coarse, tasks * (SPARE_LANES if depth == 1 else 2), tallies, *below)
        blocks = coarse[: sizes[0]], rhs, out
        module.prolong_finest.over(n * packs, *up, n, packs, *blocks, degree, mass, shift, DAMPING, skip)


def _finest(kept: Array, at: Layout, n: int) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
    def part(offset: int, count: int, dtype: type) -> Array:
        return kept[offset : offset + count * np.dtype(dtype).itemsize].view(dtype)

    children = (at.child_shares - at.children) // 4  # with their padding
    up = part(at.parents, PARENTS * n, np.int32), part(at.shares, PARENTS * n, np.uint8)
    starts = part(at.starts, at.n + 1, np.int64)
    return up, (starts, part(at.children, children, np.int32), part(at.child_shares, children, np.uint8))


def _usual(usual: int, worst: int) -> int:
    """A buffer's first size: the worst case if that is small, and never less than the usual one."""
    return max(usual, min(worst, AMPLE_BYTES // 2))
