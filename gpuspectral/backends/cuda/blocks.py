"""Sparse and dense products with blocks of vectors, on CUDA."""

import math
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from ..cpu.ritz import HostRitz
from ..interface import Array, Flag, Graph, Groups, Level
from ..interface.blocks import DAMPING, PACK, BlockOperations
from ..interface.ritz import Ritz
from .card import per_launch
from .launch import ROW_LANES, THREADS, kernels, lanes_for
from .phases import most_blocks
from .ritz import NARROW, KernelRitz, SolverRitz, steps_on_host
from .transfers import upload

LANE_ENTRIES = 8  # a row's entries for each lane; fewer leave too few loads in flight
BUSY_THREADS = 1 << 17  # with fewer tasks than this, a row's latency matters more than its loads
GROUP_SPAN = 1024  # a large group is summed in spans of this many members
WORTH_SPLITTING = 1 << 16  # groups are split into spans only if they have more members than this in all
SMALL_GROUP = 32  # and more than this on average, which multigrid's groups do not
# As in kernels/gram.cu and combine.cu.
GRAM_SIDE, GRAM_ROWS, GRAM_ADDED = 16, 32, 8
COMBINE_TILE, COMBINE_BLOCK = 10, 128
GRAM_SPAN = 4096  # the most rows in one float32 sum
GRAM_BLOCKS = 1024  # enough to fill the largest GPU
GRAM_TEAMS = 8
TILE_ADDERS = 1024  # as in kernels/projection.cu


class CudaBlocks(BlockOperations):
    def row_sums(self, graph: Graph) -> Array:
        out = cupy.empty(graph.size, graph.weights.dtype)
        return _product("multiply", graph.arrays, None, out)

    def multiply(self, graph: Graph, block: Array) -> Array:
        out = cupy.empty((graph.size, *block.shape[1:]), block.dtype)
        return _product("multiply", graph.arrays, block, out)

    def group_sums(self, groups: Groups, values: Array) -> Array:
        n, count, starts, members = len(groups.members), groups.count, groups.starts, groups.members
        if n > WORTH_SPLITTING and n > SMALL_GROUP * count:  # or one block would have most of the work
            spans = count + -(-n // GROUP_SPAN)
            cuts, starts = cupy.empty(spans + 1, np.int64), cupy.empty(count + 1, np.int64)
            members, sums = cupy.empty(spans, np.int32), cupy.empty((spans, *values.shape[1:]), values.dtype)
            split = kernels("labels").split_rows
            split.over(spans, groups.starts, count, spans - count, GROUP_SPAN, cuts, starts, members)
            values = _product("multiply", (cuts, groups.members, None), values, sums)
        out = cupy.empty((count, *values.shape[1:]), values.dtype)
        return _product("multiply", (starts, members, None), values, out)

    def laplacian_product(
        self, level: Level, block: Array, values: Array = None, out: Array = None, skip: Flag = None
    ) -> Array:
        values = None if values is None else upload(values, block.dtype)
        return _laplacian(level, block, out, values, None, None, 0, DAMPING, skip)

    def smooth(self, level: Level, block: Array, rhs: Array | None, shift: float) -> Array:
        return _laplacian(level, block, None, None, level.degree, rhs, shift, DAMPING, None)

    def gram(self, left: Array, right: Array, mass: Array, weighted: int) -> Array:
        (p, n, b), (q, _, c) = left.shape, right.shape
        module = kernels("gram", Real=left.dtype)
        down, across = p * b // PACK, q * c // PACK
        tiles = -(-down // GRAM_SIDE) * -(-across // GRAM_SIDE)
        teams = min(GRAM_TEAMS, THREADS // (min(down, GRAM_SIDE) * min(across, GRAM_SIDE)))
        span = min(GRAM_SPAN, GRAM_ROWS * max(2, -(-n * tiles // (GRAM_BLOCKS * GRAM_ROWS))))
        spans, out = -(-n // span), cupy.empty((p * b, q * c), np.float64)
        parts = cupy.empty((spans * teams, out.size), left.dtype)
        sides = left, b // PACK, down, right, c // PACK, across
        most = per_launch(span * p * b * q * c / tiles, left.dtype)
        arguments = *sides, n, mass, weighted, span, teams, parts
        module.gram_parts.in_parts(most, spans * tiles, THREADS, *arguments)
        module.add_parts(out.size // GRAM_ADDED, THREADS, parts, len(parts), out.size, out)
        return out

    def combine(self, stack: Array, coefficients: Array, out: Array, skip: Flag = None) -> None:
        (p, n, b), (q, _, c) = stack.shape, out.shape
        tiles = -(-q * c // (PACK * COMBINE_TILE))
        rows = COMBINE_BLOCK * 8 // stack.itemsize
        overlap = stack.data.ptr < out.data.ptr + out.nbytes and out.data.ptr < stack.data.ptr + stack.nbytes
        target = cupy.empty_like(out) if overlap and tiles > 1 else out
        factors = stack, b // PACK, p * b // PACK, n, upload(coefficients, float)
        most = per_launch(rows * p * b * q * c / tiles, stack.dtype)
        kernel, result = kernels("combine", Real=stack.dtype).combine, (target, c // PACK, q * c // PACK)
        kernel.in_parts(most, -(-n // rows) * tiles, COMBINE_BLOCK, *factors, *result, skip)
        if target is not out:
            out[...] = target

    def ritz(self, width: int, locked: int) -> Ritz:
        if steps_on_host(width):
            return HostRitz(width, locked)
        return KernelRitz(width, locked) if width <= NARROW else SolverRitz(width, locked)

    def lobpcg_blocks(self, width: int) -> int:
        return 3 if width <= NARROW else 5

    def project(self, level: Level, stack: Array, values: Array | None, skip: Flag = None) -> Array:
        width = stack.shape[2]
        gram = (self._fused if width <= NARROW else super().project)(level, stack, values, skip)
        return gram.get() if steps_on_host(width) else gram

    def _fused(self, level: Level, stack: Array, values: Array | None, skip: Flag) -> Array:
        """`project` in one pass over the graph, which stores neither R nor L Z."""
        _, n, b = stack.shape
        module, packs = kernels("projection", Real=stack.dtype), b // PACK
        gram = cupy.empty((3 * b, 5 * b))
        lanes = lanes_of(level.graph.entries / n, n * packs)
        tiles = (19 * packs + 3) * packs // 2  # the PACK × PACK tiles of the Gram matrix that are needed
        batch = THREADS // lanes // packs
        # Twice `most_blocks` makes whole waves, whether a multiprocessor holds two blocks or three.
        span = batch * min(GRAM_SPAN // batch, -(-n // (2 * batch * most_blocks())))
        spans, teams = -(-n // span), THREADS // tiles
        parts = cupy.empty((spans * teams, tiles, PACK, PACK), stack.dtype)
        values = None if values is None else upload(values, stack.dtype)
        blocks = n, packs, lanes, stack, level.mass, values
        module.project_spans(spans, THREADS, *level.graph.arrays, *blocks, span, tiles, parts, skip)
        module.add_tiles(tiles, TILE_ADDERS, parts, len(parts), packs, gram, skip)
        return gram

    def leading_columns(self, block: Array, count: int, unit_rows: bool) -> tuple[Array, Array]:
        n, count = len(block), min(count, block.shape[1])
        columns, squared = cupy.empty((n, count), np.float32), cupy.empty(n, np.float32)
        kernel = kernels("columns", Real=block.dtype).leading_columns
        kernel.over(n * ROW_LANES, block, *block.shape, count, unit_rows, columns, squared)
        return columns, squared

    def noise(self, shape: tuple[int, ...], seed: int, dtype: DTypeLike) -> Array:
        out = cupy.empty(shape, dtype)
        kernels("columns", Real=out.dtype).noise.over(out.size, out.size, seed, out)
        return out


def lanes_of(length: float, tasks: int) -> int:
    """How many lanes share each task of a product whose rows have this mean length."""
    return lanes_for(length, LANE_ENTRIES if tasks > BUSY_THREADS else 2)


def _laplacian(level: Level, block: Array, out: Array | None, *rest: Any) -> Array:
    out = cupy.empty_like(block) if out is None else out
    return _product("laplacian", level.graph.arrays, block, out, level.mass, *rest)


def _product(name: str, matrix: tuple[Array, ...], block: Array | None, out: Array, *rest: Any) -> Array:
    n, width = len(out), math.prod(out.shape[1:])
    pack = PACK if block is not None and width % PACK == 0 and block.data.ptr % 16 == 0 else 1
    tasks = n * width // pack
    lanes = lanes_of(len(matrix[1]) / max(n, 1), tasks)
    kernel = getattr(kernels(name, Real=out.dtype, PACK=pack), name)
    kernel.over(tasks * lanes, *matrix, n, width // pack, lanes, block, out, *rest)
    return out
