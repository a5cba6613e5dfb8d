"""The three Laplacians (von Luxburg, 2007). All are the pencil (D − W, M), with M = D or M = I."""

import numpy as np

from ..backends.interface import Array, Backend, Graph, Level


def pencil_level(
    backend: Backend,
    graph: Graph,
    laplacian: str,
    counts: Array | None = None,
    loops: Array | None = None,
    connected: bool = False,
) -> Level:
    """`counts` is how many points each node stands for, and `loops` the weight among a node's own points."""
    xp, degree = backend.xp, backend.row_sums(graph)
    if laplacian == "unnormalized":
        return Level(graph, degree, xp.ones_like(degree) if counts is None else counts.astype(degree.dtype))
    mass = degree if loops is None else degree + loops.astype(degree.dtype)
    # An isolated node's eigenvector is its indicator whatever its mass, so any positive one will do. Looking
    # for such a node makes the host wait, so a connected graph skips it.
    if not (connected and graph.entries) and float(mass.min()) == 0:
        mass = xp.where(mass > 0, mass, float(mass.mean()) or 1.0).astype(degree.dtype)
    return Level(graph, degree, mass)


def laplacian_graph(backend: Backend, level: Level, laplacian: str) -> Graph:
    """L itself if "unnormalized", M⁻¹L if "random_walk", and M^(−½) L M^(−½) if "symmetric"."""
    xp, graph = backend.xp, level.graph
    nodes = xp.arange(graph.size, dtype=np.int32)
    rows, columns = xp.concatenate([backend.entry_rows(graph), nodes]), xp.concatenate([graph.indices, nodes])
    values = xp.concatenate([-graph.weights, level.degree])
    if laplacian == "random_walk":
        values /= level.mass[rows]
    elif laplacian == "symmetric":
        root = xp.sqrt(level.mass)
        values /= root[rows] * root[columns]
    return backend.assemble(rows, columns, values, graph.size)
