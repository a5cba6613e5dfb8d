"""Comparisons of the multigrid hierarchy, its cycle, and the steps of LOBPCG."""

import numpy as np

from gpuspectral.backends import Backend
from gpuspectral.backends.interface import Array, Graph, Level
from gpuspectral.backends.interface.multigrid import WHOLE, Modes
from gpuspectral.backends.interface.ritz import Goal

from .blocks import SHIFT
from .pair import Pair, close, require

MODES = 3
SHORT_ROW = 32  # entries; in a longer one the backends may choose other parents
SHARE_ROUNDINGS = 4 / WHOLE * 2**23  # a share on the edge may be rounded either way


def compare_hierarchy(
    pair: Pair, graph: Graph, width: int, dtype: type = np.float32, coarsest: int = 20
) -> None:
    """For a float32 graph of fewer components than `coarsest`, whose coarse weights do not tie."""
    random = np.random.default_rng(0)
    mass = random.uniform(0.5, 2, graph.size).astype(np.float32)
    rhs: np.ndarray = random.uniform(-1, 1, (graph.size, width)).astype(dtype)
    found, again, expected = (
        _hierarchy(backend, graph, mass, rhs, coarsest)
        for backend in (pair.backend, pair.backend, pair.reference)
    )
    close("hierarchy, repeated", again, found, roundings=0)
    close("hierarchy, levels", found[:4], expected[:4])
    constant, cycled = found[-2:]
    require(constant == 1, "interpolation does not keep a constant")
    inner = rhs.T.astype(float) @ cycled
    close("cycle, symmetry", inner.astype(dtype), inner.T.astype(dtype))
    if np.diff(graph.indptr).max() <= SHORT_ROW:
        for name, ours, theirs in zip(
            ("carry_up", "interpolate", "cycle"), found[4:], expected[4:], strict=True
        ):
            close(name, ours.astype(np.float32), theirs.astype(np.float32), roundings=SHARE_ROUNDINGS)


def _hierarchy(backend: Backend, graph: Graph, mass: np.ndarray, rhs: np.ndarray, coarsest: int) -> tuple:
    random, place, (n, width) = np.random.default_rng(1), backend.from_host, rhs.shape
    with backend.active():
        coarsening = backend.coarsen(_level(backend, graph, mass), 2, coarsest)
        hierarchy, last = coarsening.hierarchy, coarsening.hierarchy.sizes[-1]
        carried = backend.carry_up(coarsening, place(random.random((last, width), np.float32)), SHIFT)
        constant, block = backend.xp.empty((n, width), np.float32), place(rhs.copy())
        backend.interpolate(hierarchy, backend.xp.ones_like(carried), constant)
        shapes = min(MODES, last), (last, min(MODES, last))
        modes = Modes(*(place(random.random(shape).astype(rhs.dtype)) for shape in shapes))
        backend.cycle(hierarchy, modes, block, SHIFT, block)
        arrays = coarsening.weights, coarsening.mass, carried, constant, block
        return hierarchy.sizes, hierarchy.entries, *(_on_host(backend, each) for each in arrays)


def compare_iterations(
    pair: Pair, graph: Graph, width: int, dtype: type = np.float32, steps: int = 3
) -> None:
    """LOBPCG from noise with no preconditioner, on a connected graph. Vectors may differ in sign."""
    found, again, expected = (
        _iterations(backend, graph, width, dtype, steps)
        for backend in (pair.backend, pair.backend, pair.reference)
    )
    close("iterations, repeated", again, found, roundings=0)
    close("project", found[0], expected[0])
    close("Ritz values and errors", found[1], expected[1], roundings=5e3)
    close("orthonormality of X and P", found[2], expected[2], roundings=5e3)


def _iterations(backend: Backend, graph: Graph, width: int, dtype: type, steps: int) -> tuple:
    random, n = np.random.default_rng(0), graph.size
    mass: np.ndarray = random.uniform(0.5, 2, n).astype(dtype)
    goal = Goal(width - 1, 0.0, 1.0, 1e-20)
    blocks: np.ndarray = random.uniform(-1, 1, (backend.lobpcg_blocks(width), n, width)).astype(dtype)
    with backend.active():
        level, stack = _level(backend, graph, mass), backend.from_host(blocks)
        residual, values = stack[min(3, len(stack) - 1)], np.linspace(0, 1, width)
        if len(stack) > 3:
            backend.laplacian_product(level, stack[0], values, residual)
        gram: np.ndarray = _on_host(backend, backend.project(level, stack, values)).astype(dtype)
        gram[:width, -width:] = 0

        ritz, progress = backend.ritz(width, 1), []
        stack[:2], stack[0, :, 0] = 0, 1
        for step in range(steps):
            if step:
                stack[2] = backend.laplacian_product(level, stack[0], ritz.values, residual).copy()
                ritz.update(backend.project(level, stack, ritz.values), goal)
            else:
                ritz.resume(dtype)
                ritz.restart(backend.project(level, stack, None), goal)
            backend.combine(stack[:3], ritz.coefficients, stack[:2])
            seen = ritz.look()
            progress.append([*seen.values, seen.rank / width, seen.iterations, seen.error])
        overlap = backend.to_host(backend.gram(stack[:2], stack[:2], level.mass, 2))
    return gram, np.array(progress, dtype), overlap.astype(dtype)


def _level(backend: Backend, graph: Graph, mass: np.ndarray) -> Level:
    placed = Graph(*map(backend.from_host, (graph.indptr, graph.indices, graph.weights.astype(mass.dtype))))
    return Level(placed, backend.row_sums(placed), backend.from_host(mass))


def _on_host(backend: Backend, array: Array) -> np.ndarray:
    return np.array(array if isinstance(array, np.ndarray) else backend.to_host(array))
