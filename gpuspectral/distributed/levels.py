"""The multigrid of eigen/multigrid.py across parts.

Each part merges its own nodes where it lives, and the borders are contracted to match. Once a level is small
enough it is gathered, and one device has the rest of the hierarchy.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from distributed import Future

from ..backends.interface import Array, Backend, Graph, Groups, Level
from ..backends.interface.blocks import DAMPING
from ..eigen.multigrid import coarser
from ..eigen.pencil import cast
from ..sparse.pieces import Pieces
from .borders import Border, Side, all_sides, distinct_edges, gathered, outward_weight
from .coarse import coarse_problem
from .graph import Nodes, Parts, part_level
from .tasks import Spread, Tasks, in_order, numbers

# A node with less weight at home than this share of what it has across the border joins no other. Its
# neighbours at home may be those of another cluster, and merging with them would hide that cut.
AT_HOME = 0.25
STALLED = 0.8  # a level that keeps more than this share of the nodes is the last


class Slab(NamedTuple):
    """One part of one level."""

    level: Level  # with the part's own edges, and the whole graph's masses
    rim: Array  # the nodes that have edges across the border
    reach: Graph  # from each of those to its edges in the border


class Shape(NamedTuple):
    size: int
    entries: int
    degree: float  # summed, the border included
    mass: float


@dataclass(frozen=True)
class Rung:
    """A level that stays in its parts."""

    slabs: Spread
    groups: Spread  # which form the next level
    parents: Spread  # the border, with each node replaced by its group
    entries: int


class Finest(NamedTuple):
    slabs: Spread
    masses: Spread  # apart, for tasks that need not load the graph


@dataclass(frozen=True)
class Hierarchy:
    rungs: list[Rung]  # none if the graph is small enough as it is
    finest: Finest
    routes: Spread  # the parts that each part borders on
    unit: float  # a typical degree over mass
    coarse: Future  # the gathered level


def build_hierarchy(
    tasks: Tasks, parts: Parts, pieces: Pieces, laplacian: str, width: int, most: float
) -> Hierarchy:
    """Down to at `most` so many nodes. The parts' graphs are used up, or Dask would spill them twice."""
    borders, rungs = parts.borders, []
    begun = tasks.each(
        _finest,
        parts.graphs,
        parts.nodes,
        borders,
        pieces.labels,
        laplacian=laplacian,
        lightest=parts.lightest,
    )
    slabs, columns, shapes, masses, routes = tasks.unzip(begun, 5)
    finest = Finest(slabs, masses)
    del begun
    parts.graphs.clear()
    shapes, routes = tasks.collect([shapes, routes])
    size, entries, degree, mass = np.sum(in_order(shapes), axis=0).tolist()
    unit = degree / mass if laplacian == "unnormalized" else 1.0
    while size > most:
        levels, groups, parents, ends = tasks.unzip(tasks.each(_merge, slabs, borders, width=width), 4)
        rungs.append(Rung(slabs, groups, parents, int(entries)))
        far = tasks.deliver(ends, borders, routes)
        joined = tasks.each(_join, numbers(levels), levels, groups, columns, borders, ends, far)
        slabs, columns, shapes, borders = tasks.unzip(joined, 4)
        before, shapes = size, tasks.collect(shapes)
        size, entries, _, _ = np.sum(in_order(shapes), axis=0).tolist()
        if size > STALLED * before:
            break
    sizes = {part: shape.size for part, shape in shapes.items()}
    graph = gathered(tasks, borders, sizes, *tasks.unzip(tasks.each(_ungrouped, slabs), 2))
    coarse = tasks.one(coarse_problem, graph, columns, pieces=pieces.number, unit=unit)
    return Hierarchy(rungs, finest, routes, unit, coarse)


def climb(
    backend: Backend,
    slab: Slab,
    groups: Groups,
    block: Array,
    far: Spread,
    side: Array | None,
    shift: float,
    steps: int,
) -> Array:
    """Copy each group's row to its members, and smooth the steps away, across the border too.

    The backend's Jacobi step knows only the part's own edges, so the rim's is completed afterwards.
    """
    level, rim, reach = slab
    block = backend.take_rows(block, groups.labels)
    if far:
        pull, outward = (
            backend.multiply(reach, backend.xp.concatenate(in_order(far))),
            backend.row_sums(reach),
        )
        diagonal = level.degree[rim] + float(shift) * level.mass[rim]
    for _ in range(steps):
        before, block = block[rim], backend.smooth(level, block, side, shift)
        if far:
            force = diagonal[:, None] * (block[rim] - before) + DAMPING * (pull - outward[:, None] * before)
            block[rim] = before + force / (diagonal + outward)[:, None]
    return block


def for_one_task(backend: Backend, slab: Slab, dtype: np.dtype) -> Slab:
    """A backend may keep tables for as long as a level lives, and Dask could neither count nor spill them."""
    reach = slab.reach.with_weights(slab.reach.weights.astype(dtype))
    return Slab(replace(cast(backend, slab.level, dtype)), slab.rim, reach)


def _slab(
    backend: Backend, level: Level, border: Border, pieces: Array
) -> tuple[Slab, tuple[Array, Array], Shape]:
    ends, weights = all_sides(backend, border)
    groups = backend.group(ends, level.graph.size)
    rim = backend.xp.flatnonzero(backend.xp.diff(groups.starts))
    reach = Graph(
        backend.xp.concatenate([groups.starts[rim], groups.starts[-1:]]),
        groups.members,
        weights[groups.members],
    )
    degree = float(level.degree.sum(dtype=float) + weights.sum(dtype=float))
    shape = Shape(
        level.graph.size, level.graph.entries + len(ends), degree, float(level.mass.sum(dtype=float))
    )
    return Slab(level, rim, reach), (level.mass, pieces), shape


def _finest(
    backend: Backend,
    graph: Graph,
    nodes: Nodes,
    border: Border,
    pieces: Array,
    laplacian: str,
    lightest: float,
) -> tuple[Slab, tuple[Array, Array], Shape, Array, list[int]]:
    level = part_level(backend, graph, nodes, border, laplacian, lightest)
    return *_slab(backend, level, border, pieces), level.mass, list(border)


def _merge(backend: Backend, slab: Slab, border: Border, width: int) -> tuple[Level, Groups, Border, Spread]:
    """The next level and its groups, and for each end of the border its group and what `in_series` asks."""
    xp, fine = backend.xp, slab.level
    outward = outward_weight(backend, border, fine.graph.size)
    level, groups = coarser(backend, fine, 2 * width, free=fine.degree >= AT_HOME * outward)
    members, volume = xp.diff(groups.starts), backend.group_sums(groups, fine.degree + outward)
    cut = xp.where(members > 1, level.degree + backend.group_sums(groups, outward), volume)
    parents = {other: Side(groups.labels[side.nodes], None) for other, side in border.items()}
    ends = {other: (own, cut[own], volume[own], members[own]) for other, (own, *_) in parents.items()}
    return level, groups, parents, ends


def _join(
    backend: Backend,
    part: int,
    level: Level,
    groups: Groups,
    columns: tuple[Array, Array],
    border: Border,
    near: Spread,
    far: Spread,
) -> tuple[Slab, tuple[Array, Array], Shape, Border]:
    coarse = {}
    for other, side in border.items():
        first, merged = distinct_edges(backend, near[other][0], far[other][0], part < other)
        ends = zip(near[other][1:], far[other][1:], strict=True)
        cut, volume, members = (backend.xp.concatenate([ours[first], theirs[first]]) for ours, theirs in ends)
        weights = _in_series(backend, backend.group_sums(merged, side.weights), cut, volume, members)
        coarse[other] = Side(near[other][0][first], weights)
    return *_slab(backend, level, coarse, columns[1][groups.members[groups.starts[:-1]]]), coarse


def _in_series(backend: Backend, weights: Array, cut: Array, volume: Array, members: Array) -> Array:
    """Of edges from the first half of some groups to the second half."""
    xp, count = backend.xp, len(weights)
    heads = xp.arange(count, 2 * count, dtype=np.int32)
    graph = Graph(xp.minimum(xp.arange(2 * count + 1), count), heads, weights)
    starts = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(members)])
    return backend.in_series(graph, cut, volume, Groups(None, None, starts))


def _ungrouped(backend: Backend, slab: Slab) -> tuple[Array, Graph]:
    return backend.xp.arange(slab.level.graph.size, dtype=np.int32), slab.level.graph
